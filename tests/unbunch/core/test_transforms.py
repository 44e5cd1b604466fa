"""Calibration and the reserve, with the published constants."""

from dataclasses import replace

import pytest

from unbunch.core.observation import Observation
from unbunch.core.transforms import PAPER, PUBLISHED, calibrate_s, reserve_s

EVEN = Observation(
    has_leader=True,
    has_follower=True,
    follower_on_road=True,
    forward_headway_s=300,
    backward_headway_s=300,
    forward_target_s=300,
    backward_target_s=300,
    load=20,
    capacity=80,
    arrival_rate=0.01,
    day_fraction=0.5,
)
LAST = replace(EVEN, follower_on_road=False)


@pytest.mark.parametrize(
    ("changes", "hold_s"),
    [
        ({}, 6),
        ({"forward_headway_s": 280, "backward_headway_s": 340}, 30),
        ({"forward_headway_s": 100}, 48),
        ({"forward_headway_s": 100, "has_leader": False}, 6),
        ({"backward_headway_s": 500, "follower_on_road": False}, 6),
        ({"forward_headway_s": 100, "day_fraction": 0.75}, 6),
    ],
)
def test_more_than_an_eighth_of_a_proposal_needs_uneven_headways(changes, hold_s):
    assert calibrate_s(PAPER, replace(EVEN, **changes), 48) == hold_s
    assert calibrate_s(PUBLISHED["raw"], replace(EVEN, **changes), 48) == 48


@pytest.mark.parametrize(
    ("day_fraction", "paper_s", "parent_s"),
    [(0.14, 0, 0), (0.15, 60, 0), (0.5, 60, 20), (0.74, 60, 20), (0.75, 0, 0)],
)
def test_the_reserve_follows_the_time_of_day(day_fraction, paper_s, parent_s):
    seen = replace(LAST, day_fraction=day_fraction)
    holds_s = [reserve_s(PUBLISHED[name], seen) for name in ("paper", "parent", "raw")]
    assert holds_s == [paper_s, parent_s, 0]


@pytest.mark.parametrize(
    "changes",
    [{"load": 21}, {"has_leader": False}, {"follower_on_road": True}, {"arrival_rate": 0}],
)
def test_each_guard_turns_the_reserve_off(changes):
    assert reserve_s(PAPER, replace(LAST, **changes)) == 0


def test_a_scheduled_follower_can_be_made_to_count():
    assert reserve_s(PUBLISHED["scheduled"], LAST) == 0
    assert reserve_s(PUBLISHED["scheduled"], replace(LAST, has_follower=False)) == 60
