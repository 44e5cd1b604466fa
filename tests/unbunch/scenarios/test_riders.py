from dataclasses import replace

import numpy as np
import pytest

from tests.networks import START_S, hub_network, line_network
from unbunch.network.model import Frequency, Operations, Trip
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def leads_s(network, headway_s):
    """How long before a departure each rider comes to a line's first stop."""
    riders = draw_day(prepare_scenario(network), 1).riders
    return (START_S - riders.start_s) % headway_s


def share_just_before(leads_s):
    return np.mean((leads_s >= 60) & (leads_s < 300))


@pytest.mark.parametrize(("minutes", "timed"), [(10, 0), (15, 0.233), (20, 0.667), (30, 0.9)])
def test_the_longer_the_gap_the_more_riders_come_just_before_the_bus(minutes, timed):
    network = line_network(stops=2, trips=20, headway_s=60.0 * minutes, riders=300.0)
    expected = timed + (1 - timed) * 4 / minutes
    assert share_just_before(leads_s(network, 60 * minutes)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("exact_times", "timed"), [(False, 0), (True, 0.9)])
def test_riders_cannot_time_a_trip_that_has_only_a_headway(exact_times, timed):
    window = Frequency(START_S, START_S + 20 * 1800, 1800.0, exact_times)
    trips = (Trip("F", 0, 0, 0, 0.0, frequencies=(window,)),)
    network = replace(line_network(stops=2, riders=300.0), trips=trips)
    expected = timed + (1 - timed) * 4 / 30
    assert share_just_before(leads_s(network, 1800)) == pytest.approx(expected, abs=0.02)


def test_drained_riders_come_ten_minutes_before_the_last_bus_even_by_the_timetable():
    scenario = prepare_scenario(line_network(stops=2, trips=3, headway_s=1800.0, riders=100.0))
    riders = draw_day(scenario, 1, Conditions(drained=True)).riders
    assert riders.start_s.max() == START_S + 2 * 1800 - 600


@pytest.mark.parametrize(("drained", "share"), [(False, 0.3), (True, 0.3 * 3 / 4)])
def test_three_in_ten_riders_who_alight_at_a_timed_transfer_go_on_by_it(drained, share):
    network = hub_network(riders=3000.0, operations=Operations(transfer_share=0.0))
    riders, plain = (
        draw_day(prepare_scenario(each), 1, Conditions(drained=drained)).riders
        for each in (network, replace(network, timed_transfers=()))
    )
    first, second = slice(riders.count), slice(riders.count, None)
    assert np.array_equal(riders.start_s[first], plain.start_s)
    fed, changes = plain.destination == 5, riders.next_leg[first] >= 0
    assert (changes[fed].mean(), changes[~fed].sum()) == pytest.approx((share, 0), abs=0.025)
    assert (set(riders.origin[second]), set(riders.walk_s[second])) == ({5}, {20})
    assert set(riders.destination[second]) == {6, 7, 8, 9, 10}
