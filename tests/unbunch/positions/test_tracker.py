"""Deriving stop events. Stops are 400 m and a scheduled minute apart, and times are past eight."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.networks import (
    EIGHT,
    line_network,
    loop_network,
    network_of,
    pattern,
    trips_of,
    two_way_network,
)
from tests.service.realtime.feed import bus, message, read_feed
from unbunch.control.controller import Controller
from unbunch.control.decisions import Status
from unbunch.control.schedule import Schedule
from unbunch.positions import tracker
from unbunch.positions.tracker import Tracker

LINE, TWO_WAY = Schedule(line_network()), Schedule(two_way_network())
OUT_AND_BACK = [0, 1, 2, 3, 2, 1, 0]
LOOP = Schedule(network_of([pattern(OUT_AND_BACK, loop=True)], trips_of(0, 4, headway_s=360)))


class Listener:
    def __init__(self, schedule=LINE):
        self.schedule, self.tracker = schedule, Tracker()
        self.events, self.outcomes = [], Counter()

    def poll(self, after_s, *buses):
        reports = read_feed(message(after_s, *buses)).reports
        events, outcomes = self.tracker.derive(self.schedule, reports, EIGHT + after_s)
        self.events += events
        self.outcomes += outcomes
        return [(e.type, e.stop_sequence - 1, round(e.time - EIGHT)) for e in events]

    def hear(self, *buses):
        """Each report in a poll of its own. Gives each event's type, position and time."""
        return [event for each in buses for event in self.poll(each.timestamp - EIGHT, each)]

    def decisions(self):
        return Controller(self.schedule.network, "welfare").handle(self.events)

    def departures(self):
        return [event.stop_sequence - 1 for event in self.events if event.type == "departure"]


def test_stopped_at_is_one_arrival_and_a_category_of_occupancy_is_no_load():
    heard = Listener()
    first = bus(0, at=2, occupancy_status="STANDING_ROOM_ONLY")
    assert heard.hear(first, bus(30, at=2)) == [("arrival", 2, 0)]
    assert heard.events[0].load is None


def test_stops_passed_between_reports_get_departures_by_distance():
    events = Listener().hear(bus(0, to=2, x=1.5), bus(100, at=4, x=4))
    assert events == [("departure", 2, 20), ("departure", 3, 60), ("arrival", 4, 100)]


def test_without_coordinates_a_bus_in_transit_is_half_way():
    assert Listener().hear(bus(0, to=2), bus(60, to=3)) == [("departure", 2, 30)]


@pytest.mark.parametrize(("speed", "left_s"), [(8.0, 0), (None, 0), (0.0, 60)])
def test_only_a_bus_that_stood_is_taken_to_have_waited(speed, left_s):
    events = Listener().hear(bus(0, at=2, x=2, speed=speed), bus(90, to=3, x=2.5))
    assert events[-1] == ("departure", 2, left_s)


def test_two_reports_from_one_spot_show_standing_in_a_feed_without_speeds():
    events = Listener().hear(bus(0, at=2, x=2), bus(20, at=2, x=2), bus(90, to=3, x=2.5))
    assert events[-1] == ("departure", 2, 60)


def test_repeated_late_backward_and_leaping_reports_change_nothing():
    heard = Listener()
    heard.hear(bus(60, at=5))
    assert heard.poll(60, bus(60, at=5), bus(60, at=6), bus(30, at=7)) == []
    assert heard.hear(bus(70, at=4), bus(80, at=19), bus(90, to=2**32 - 2)) == []
    assert heard.hear(bus(120, at=6)) == [("departure", 5, 60), ("arrival", 6, 120)]
    assert heard.outcomes == {"used": 2, "repeated": 3, "unplaced": 3}


def test_a_mirror_that_lags_does_not_make_old_reports_new():
    heard = Listener()
    heard.hear(bus(0, at=1), bus(300, at=5))
    assert heard.hear(bus(0, at=1), bus(300, at=5)) == []


def test_a_wrong_first_place_is_given_up_after_five_minutes():
    heard = Listener()
    heard.hear(bus(0, at=2), bus(200, at=12))
    assert heard.hear(bus(400, at=1), bus(510, at=2)) == [("arrival", 2, 510)]
    assert heard.events[-1].event_id != heard.events[0].event_id


def test_nothing_is_interpolated_across_a_long_silence():
    assert Listener().hear(bus(0, to=1), bus(1000, at=15)) == [("arrival", 15, 1000)]


def test_a_bus_with_a_wrong_clock_is_ignored_until_it_is_right():
    heard = Listener()
    assert heard.poll(0, bus(7200, at=1)) == []
    assert heard.hear(bus(10, at=1)) == [("arrival", 1, 10)]


def test_a_sequence_that_disagrees_with_the_stop_gives_way_to_it():
    events = Listener().hear(*(bus(60 * n, to=n + 7, stop_id=f"S{n}") for n in (1, 2)))
    assert events == [("departure", 1, 90)]


def test_vehicles_of_other_routes_are_only_counted():
    heard = Listener()
    other = bus(0, trip={"trip_id": "X", "route_id": "X"}, at=1)
    assert heard.poll(0, other, bus(0, "b", trip=None, x=1)) == []
    assert (heard.outcomes, len(heard.tracker)) == ({"not_in_network": 2}, 0)


def test_a_trip_change_finishes_the_old_trip():
    heard = Listener(TWO_WAY)
    events = heard.hear(bus(510, to=9, x=8.5), bus(600, trip="U0", at=0, x=10))
    assert events == [("departure", 9, 540), ("arrival", 10, 600), ("arrival", 0, 600)]
    assert [event.trip_id for event in heard.events] == ["T0", "T0", "U0"]


def test_a_short_turn_invents_no_stops():
    events = Listener(TWO_WAY).hear(bus(340, to=6), bus(370, trip="U0", at=4))
    assert events == [("arrival", 4, 370)]


def test_coordinates_alone_give_arrivals_and_departures():
    events = Listener().hear(bus(0, x=1.5), bus(30, x=2), bus(120, x=3.5))
    assert events == [("arrival", 2, 30), ("departure", 2, 30), ("departure", 3, 90)]


def test_jitter_and_a_detour_never_move_a_bus_back():
    heard = Listener()
    heard.hear(bus(0, x=1.5), bus(30, x=2.2), bus(40, x=1.98), bus(50, x=2.2))
    assert heard.hear(bus(80, x=3, north_m=900)) == []
    heard.hear(bus(200, x=4.5))
    assert heard.departures() == [2, 3, 4]
    assert {event.type for event in heard.events} == {"departure"}


def test_an_out_and_back_street_is_followed_out_and_then_back():
    heard = Listener(LOOP)
    heard.hear(*(bus(20 * n, x=3 - abs(9 - n) / 3) for n in range(19)))
    assert heard.departures() == [0, 1, 2, 3, 4, 5]
    assert (heard.events[-1].type, heard.events[-1].stop_sequence) == ("arrival", 7)


def test_a_bus_first_seen_on_the_way_back_is_placed_by_its_movement():
    assert Listener(LOOP).hear(bus(200, x=2.5), bus(260, x=1.5)) == [("departure", 4, 230)]


def test_a_bus_that_logs_on_while_coming_in_waits_for_its_first_stop():
    heard = Listener(TWO_WAY)
    coming = [bus(700 + 60 * n, trip="U0", x=7 + n) for n in range(4)]
    assert heard.hear(*coming) == [("arrival", 0, 880)]


def test_driving_off_to_lay_over_is_no_departure():
    heard = Listener()
    heard.hear(*(bus(-900 + 60 * n, x=x) for n, x in enumerate([0, 1, 2.3, 1, 0])))
    assert heard.departures() == []
    assert heard.hear(bus(0, x=0), bus(30, x=0.5)) == [("departure", 0, 0)]


@pytest.mark.parametrize(("trip", "left"), [("T0", [5]), ("T1", [5, 0, 1])])
def test_a_loop_starts_again_only_on_a_new_trip(trip, left):
    heard = Listener(LOOP)
    heard.hear(bus(270, x=1.5), bus(330, x=0.5))
    heard.hear(bus(390, trip=trip, x=0.5), bus(450, trip=trip, x=1.5))
    assert heard.departures() == left


@pytest.mark.parametrize("start_times", [True, False])
def test_laps_of_a_frequency_trip_are_told_apart(start_times):
    heard = Listener(Schedule(loop_network(frequencies=True)))
    for n in range(30):
        start = {"start_time": f"8:{n // 15 * 15:02}:00"} if start_times else {}
        heard.hear(bus(60 * n, trip={"trip_id": "F"} | start, at=n % 15))
    assert heard.departures() == [*range(15), *range(14)]
    assert heard.events[-1].start_time == ("08:15:00" if start_times else None)
    decisions = heard.decisions()
    assert not any(decision.repeat for decision in decisions)
    assert {d.reason for d in decisions if d.status is not Status.ADVISED} <= {"last_stop"}


def test_a_bus_with_only_a_route_is_followed_there_and_back():
    heard = Listener(TWO_WAY)
    xs = [7.5, 8.5, 9.5, 10, 10, 9.5, 8.5, 7.5]
    heard.hear(*(bus(450 + 60 * n, trip={"route_id": "R"}, x=x) for n, x in enumerate(xs)))
    left = [(e.direction_id, e.stop_id) for e in heard.events if e.type == "departure"]
    assert left == [(0, "S8"), (0, "S9"), (1, "S10"), (1, "S9"), (1, "S8")]
    assert Status.REJECTED not in {decision.status for decision in heard.decisions()}


def test_a_bus_with_an_unknown_trip_moves_to_the_branch_that_it_takes():
    trips = trips_of(0, 3) + trips_of(1, 1, "B")
    heard = Listener(Schedule(network_of([pattern(range(3)), pattern(range(7))], trips)))
    trip = {"trip_id": "added", "route_id": "R"}
    heard.hear(*(bus(60 * n, trip=trip, x=n + 0.5) for n in range(6)))
    assert heard.departures() == [1, 2, 3, 4, 5]
    assert {event.trip_id for event in heard.events} == {None}


def test_vehicles_without_ids_go_by_their_trips_whatever_their_order():
    heard = Listener()
    heard.poll(300, bus(300, vehicle={}, at=5), bus(300, trip="T1", vehicle={}, at=0))
    heard.poll(360, bus(360, trip="T1", vehicle={}, at=1), bus(360, vehicle={}, at=6))
    left = {(e.vehicle_id, e.stop_id) for e in heard.events if e.type == "departure"}
    assert left == {("trip T0", "S5"), ("trip T1", "S0")}


def test_replicas_that_see_different_reports_give_the_same_event_ids():
    one, other = Listener(), Listener()
    one.hear(bus(0, to=1), bus(60, at=2))
    other.hear(bus(10, to=1), bus(70, at=2))
    assert [e.event_id for e in one.events] == [e.event_id for e in other.events]
    other.hear(bus(86400, to=1), bus(86460, at=2))
    assert len({event.event_id for event in other.events}) == 4


def test_a_reload_keeps_a_place_unless_the_stops_have_changed():
    heard = Listener()
    heard.hear(bus(0, to=2))
    heard.schedule = Schedule(line_network(trips=3))
    assert heard.hear(bus(60, to=3)) == [("departure", 2, 30)]
    heard.schedule = Schedule(network_of([pattern(range(5, 10))], trips_of(0, 1)))
    assert heard.hear(bus(120, at=4)) == [("arrival", 4, 120)]
    assert heard.events[-1].stop_id == "S9"


def test_memory_is_bounded_by_the_buses_in_service(monkeypatch):
    monkeypatch.setattr(tracker, "MAX_VEHICLES", 5)
    heard = Listener()
    heard.poll(0, *(bus(0, f"bus{n}", at=1) for n in range(8)))
    assert len(heard.tracker) == 5
    heard.hear(bus(901, at=1))
    assert len(heard.tracker) == 1


def _degenerate():
    """Two stops share a spot, and the timetable allows no time at all."""
    network = two_way_network(stops=5)
    distance_m = (0.0, 400.0, 400.0, 1200.0, 1600.0)
    return replace(
        network,
        stops=(*network.stops[:2], replace(network.stops[1], id="S2"), *network.stops[3:]),
        patterns=(replace(network.patterns[0], distance_m=distance_m), network.patterns[1]),
        timings=(replace(network.timings[0], departure_s=(0.0,) * 5), network.timings[1]),
    )


@given(
    st.sampled_from([TWO_WAY, LOOP, Schedule(_degenerate())]),
    st.lists(
        st.fixed_dictionaries(
            {"trip": st.sampled_from(["T0", "T0", "T1", "U0", {"route_id": "R"}])},
            optional={
                "x": st.floats(-1, 5),
                "at": st.integers(0, 8),
                "stop_id": st.sampled_from(["S0", "S2", "S4", "junk"]),
            },
        ),
        min_size=10,
    ),
)
def test_whatever_a_bus_reports_its_events_are_in_order(schedule, reports):
    heard = Listener(schedule)
    for n, fields in enumerate(reports):
        times_s = [time_s for _, _, time_s in heard.hear(bus(45 * n, **fields))]
        assert all(0 <= time_s <= 45 * n for time_s in times_s)
    assert all(a.time <= b.time for a, b in pairwise(heard.events))
    assert len(heard.decisions()) == len(heard.events)
