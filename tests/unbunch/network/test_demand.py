"""Journeys, and the riders whom lines share."""

import math
from dataclasses import replace

import pytest

from tests.networks import network_of, pattern, trips_of
from unbunch.network.demand import find_sharing, journey_shares
from unbunch.network.layout import lay_out


def test_a_destinations_pull_falls_with_distance():
    shares = journey_shares(pattern([0, 1, 2]))
    near = 0.5 / (1 + math.exp(-400 / 4000))
    assert shares.ravel() == pytest.approx([0, near, 0.5 - near, 0, 0, 0.5, 0, 0, 0])


def test_nobody_boards_without_pick_up_and_only_a_loop_carries_riders_past_its_start():
    no_pick_up = replace(pattern([0, 1, 2]), pickup=(True, False, True))
    assert journey_shares(no_pick_up).sum(axis=1) == pytest.approx([1, 0, 0])
    assert journey_shares(pattern([0, 1, 2, 0], loop=True))[2, 1] > 0
    assert journey_shares(pattern([0, 1, 2, 0]))[2, 1] == 0


@pytest.mark.parametrize(("start_h", "eligible"), [(8, 2), (22, 1)])
def test_lines_share_riders_only_at_the_hours_when_both_run(start_h, eligible):
    patterns = [pattern([0, 1]), pattern([0, 1], route=1)]
    trips = trips_of(0, 4) + trips_of(1, 4, "Q", start_h * 3600.0)
    network = network_of(patterns, trips, routes=("R", "Q"))
    sharing = find_sharing(network, lay_out(network), [journey_shares(p) for p in patterns])
    assert sharing.eligible[0] == pytest.approx(eligible)
