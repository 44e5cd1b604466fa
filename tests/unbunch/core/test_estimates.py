"""What the core learns from reports, and the features that it makes of them."""

from dataclasses import replace

import pytest

from tests.networks import EIGHT, corridor_network, line_network
from tests.reports import report, send, timetable_events
from unbunch import Controller
from unbunch.core.features import FORMULAS


def observations(network, events):
    fleet, seen = Controller(network, "none"), []
    fleet.on_observation = lambda _, observation: seen.append(observation)
    fleet.handle(events)
    return seen


def test_a_slow_road_lengthens_predictions():
    network = line_network(trips=40)
    slow = [
        replace(event, time=event.time + 30 * (event.stop_sequence - 1))
        for event in timetable_events(network)
    ]
    fleet = Controller(network, "none")
    fleet.handle(sorted((e for e in slow if e.time < EIGHT + 11_000), key=lambda e: e.time))
    decision = send(fleet, report(37, 0, type="departure"))
    assert decision.depart_at - (EIGHT + 37 * 300) == pytest.approx(90, abs=2)


def test_an_unreported_load_is_the_demands():
    # Six riders share two boarding stops equally.
    (first,) = observations(line_network(stops=3, riders=6.0), [report(0, 0)])
    assert (first.load, first.arrival_rate) == pytest.approx((3, 3 / 300))


def test_riders_who_do_not_fit_are_left_waiting():
    (first,) = observations(line_network(stops=3, riders=200.0), [report(0, 0)])
    assert (first.load, first.waiting) == pytest.approx((70, 30))


def test_reported_loads_rescale_the_demand():
    network = line_network(stops=3, riders=6.0, trips=250, headway_s=200.0)
    events = [replace(e, load=6) for e in timetable_events(network) if e.stop_id == "S0"]
    assert 1.4 < observations(network, events)[-1].arrival_rate / (3 / 200) < 2


CLIPPED_FURTHER_OUT = ("too_early", "late_room", "room_here", "late_price", "early_price")
"""These describe the window of punctuality, which is minutes wide."""


def test_every_feature_is_about_unit_size():
    network = corridor_network()
    for seen in observations(network, timetable_events(network, noise_s=29)):
        large = {name for name in FORMULAS if abs(FORMULAS[name](seen)) > 3}
        assert large <= {"stop_position", *CLIPPED_FURTHER_OUT}
        assert all(abs(FORMULAS[name](seen)) <= 8 for name in CLIPPED_FURTHER_OUT)
