"""Feeds that the reference allows, or that agencies publish anyway, give a plain feed's events.

Buses keep to the timetable unless they are said to be late: a stop a minute, five minutes apart.
"""

import math
from collections import Counter

import pytest

from tests.networks import EIGHT, line_network, loop_network, network_of, pattern, trips_of
from tests.reports import STEADY
from tests.service.realtime.feed import bus
from tests.unbunch.positions.test_tracker import LINE, LOOP, TWO_WAY, Listener
from unbunch.control.controller import Controller
from unbunch.control.schedule import Schedule

NO_STOP = {"to": None, "at": None, "stop_id": None}
START_DATE = "20260602"


def drive(odd, trips=3, late_s=0, polls=range(0, 1500, 20), heard=None):
    """`odd(trip, x)` gives what is odd about a report, from `x` stops along."""
    heard = heard or Listener()
    for now_s in polls:
        buses = []
        for trip in range(trips):
            if 0 <= (x := (now_s - late_s - 300 * trip) / 60) <= 12:
                stop = {"at": int(x)} if x == int(x) else {"to": math.ceil(x)}
                usual = {"name": f"b{trip}", "trip": f"T{trip}", "x": x, **stop}
                buses.append(bus(now_s, **usual | {"stop_id": f"S{math.ceil(x)}"} | odd(trip, x)))
        # Entities are numbered by their place in the message, which is never the same for long.
        heard.poll(now_s, *buses[:: 1 if now_s % 40 else -1])
    return heard


def left(heard):
    """When each trip, as the controller names it, left each stop."""
    answers = zip(heard.events, heard.decisions(), strict=True)
    found = [
        ((d.reported.trip_id, d.reported.stop_sequence - 1), round(e.time - EIGHT))
        for e, d in answers
        if e.type == "departure"
    ]
    assert len(found) == len(dict(found))
    return dict(found)


def timetable(trips=3, late_s=0):
    return {(f"T{t}", at): 300 * t + 60 * at + late_s for t in range(trips) for at in range(12)}


def forward_gaps_s(heard):
    return {
        round(d.forward_headway_s) for d in heard.decisions() if d.forward_headway_s is not None
    }


def stuck_at(position, stopped=True):
    stop = {"at": position} if stopped else {"to": position}
    return NO_STOP | stop | {"stop_id": f"S{position}"}


STUCK = {
    "stopped at a stop": lambda x: stuck_at(2) if x > 2 else {},
    "on the way to one": lambda x: stuck_at(2, stopped=False) if x > 2 else {},
    "with no stop_id": lambda x: stuck_at(2) | {"stop_id": None} if x > 2 else {},
    "at the first stop": lambda x: stuck_at(0),
    "for a while": lambda x: stuck_at(2) if 2 < x < 7 else {},
    "and then lagging": lambda x: stuck_at(max(int(x) - 3, 2)) if x > 2 else {},
    "after going back to the first stop": lambda x: stuck_at(0) if x > 4 else {},
}


@pytest.mark.parametrize("odd", STUCK.values(), ids=STUCK)
def test_coordinates_are_believed_when_the_sequence_sticks(odd):
    heard = drive(lambda trip, x: odd(x) if trip == 1 else {})
    assert left(heard) == pytest.approx(timetable(), abs=20)


@pytest.mark.parametrize("position", [0, 2, 19])
def test_a_bus_first_heard_with_a_stuck_sequence_is_placed_by_its_coordinates(position):
    heard = drive(lambda *_: stuck_at(position), trips=1, polls=range(390, 700, 20))
    assert left(heard) == {("T0", at): 60 * at for at in range(7, 12)}
    assert not [event for event in heard.events if event.stop_sequence <= 7]


def test_a_stuck_sequence_is_noticed_in_reports_that_come_every_second():
    heard = drive(lambda _, x: stuck_at(1) if x > 1 else {}, trips=1, polls=range(290))
    assert heard.departures() == [0, 1, 2, 3, 4]


def test_the_sequence_is_believed_when_the_coordinates_stick():
    heard = drive(lambda _, x: {"x": min(x, 3)})
    assert left(heard) == pytest.approx(timetable(), abs=20)


@pytest.mark.parametrize(
    ("schedule", "xs"), [(LINE, [3, 2.5, 2, 1.5, 1, 0.5]), (LOOP, [2.5, 2, 1.5, 1, 0.5])]
)
def test_a_late_bus_that_names_its_first_stop_while_coming_in_has_not_left_it(schedule, xs):
    heard = Listener(schedule)
    heard.hear(*(bus(30 * n, to=0, x=x) for n, x in enumerate(xs)))
    assert heard.hear(bus(200, at=0, x=0)) == [("arrival", 0, 200)]
    assert len(heard.events) == 1


SHARED = {
    "a label": lambda trip: {"label": "1 Downtown"},
    "an id": lambda trip: {"id": "0"},
    "an id, with labels of their own": lambda trip: {"id": "0", "label": f"L{trip}"},
    "a label, with plates of their own": lambda trip: {"label": "1", "license_plate": f"P{trip}"},
    "an id, but for one": lambda trip: {"id": "0" if trip else "own"},
    "a very long id": lambda trip: {"id": "x" * 256},
}


@pytest.mark.parametrize("coordinates", [True, False])
@pytest.mark.parametrize("vehicle", SHARED.values(), ids=SHARED)
def test_buses_stay_apart_though_they_share(vehicle, coordinates):
    heard = drive(lambda trip, x: {"vehicle": vehicle(trip), "x": x if coordinates else None})
    assert left(heard) == pytest.approx(timetable(), abs=0 if coordinates else 10)
    # The first bus is renamed when the second appears, and must not then lead itself.
    assert min(forward_gaps_s(heard)) > 200
    controller = Controller(LINE.network, "welfare")
    controller.handle(heard.events)
    assert len(controller.state.registry.buses) == 3
    assert max(map(len, controller.state.registry.buses)) <= 256


def test_a_shared_name_says_what_tells_its_buses_apart():
    by_trip = drive(lambda *_: {"vehicle": {"label": "1"}}, trips=2)
    assert {e.vehicle_id for e in by_trip.events} == {"1", "1 (trip T0)", "1 (trip T1)"}
    by_label = drive(lambda trip, _: {"vehicle": {"id": "0", "label": f"L{trip}"}}, trips=2)
    assert {e.vehicle_id for e in by_label.events} == {"0", "0 (L0)", "0 (L1)"}


def test_buses_that_take_turns_under_one_id_are_told_apart():
    heard = Listener()
    for n in range(40):
        now_s, trip = 610 + 10 * n, 2 * (n % 2)
        heard.poll(now_s, bus(now_s, "0", f"T{trip}", x=(now_s - 300 * trip) / 60))
    passed = {(e.vehicle_id, e.stop_id) for e in heard.events if e.type == "departure"}
    assert {("0 (trip T0)", f"S{at}") for at in range(12, 16)} <= passed
    assert {("0 (trip T2)", f"S{at}") for at in range(2, 6)} <= passed


def test_a_bus_that_is_listed_twice_or_has_one_bad_fix_keeps_its_name():
    heard = Listener(TWO_WAY)
    heard.hear(bus(540, at=9, x=9))
    for now_s in (600, 630):
        heard.poll(now_s, bus(540, at=9, x=9), bus(now_s, trip="U0", at=0, x=10))
    heard.hear(bus(640, trip="U1", x=1), bus(650, trip="U1", at=0, x=10))
    assert {event.vehicle_id for event in heard.events} == {"a"}


def test_a_bus_gets_its_name_back_once_it_has_been_alone_for_fifteen_minutes():
    heard = Listener()
    heard.poll(0, bus(0, "7", at=0, x=0), bus(0, "7", "T5", at=9, x=9))
    heard.hear(*(bus(60 * at, "7", at=at, x=at) for at in range(1, 19)))
    assert [heard.events[n].vehicle_id for n in (5, -1)] == ["7 (trip T0)", "7"]
    assert left(heard) == {("T0", at): 60 * at for at in range(18)}


def detour(trip, x):
    """Two stops are added after the third, so the later ones are numbered two higher."""
    modified = {"modifications_id": "m", "affected_trip_id": f"T{trip}"}
    numbered = NO_STOP | {"to": math.ceil(x) + 2 * (x > 2)}
    return numbered | {"trip": {"modified_trip": modified}}


@pytest.mark.parametrize(
    "odd",
    [
        detour,
        lambda trip, x: detour(trip, x) | {"stop_id": f"S{math.ceil(x)}"},
        lambda trip, x: (
            detour(trip, x)
            | {"trip": {"trip_id": f"T{trip}", "schedule_relationship": "REPLACEMENT"}}
        ),
    ],
    ids=["by coordinates", "with stop ids", "as a replacement"],
)
def test_a_detour_is_its_trip_though_its_stops_are_numbered_afresh(odd):
    assert left(drive(odd)) == timetable()


EXTRA = {
    "ADDED, with a later trip's id": {"trip_id": "T2", "start_time": "08:05:00"},
    "ADDED, with its id and start": {"trip_id": "T2", "start_time": "08:10:00"},
    "ADDED, with the id of the trip that is due": {"trip_id": "T1"},
    "DUPLICATED": {"trip_id": "copy", "route_id": "R", "start_time": "08:05:00"},
    "NEW": {"trip_id": "new", "route_id": "R", "direction_id": 0},
}


@pytest.mark.parametrize("stop", [{}, NO_STOP], ids=["with stops", "by coordinates"])
@pytest.mark.parametrize("kind", EXTRA)
def test_an_extra_run_is_followed_and_takes_no_trips_place(kind, stop):
    """It runs exactly when T1 should, and T1 does not appear."""
    name = EXTRA[kind] | {"schedule_relationship": kind.partition(",")[0]}
    heard = drive(lambda trip, _: stop | {"trip": name} if trip == 1 else {})
    own = [e for e in heard.events if e.vehicle_id == "b1" and e.type == "departure"]
    assert [round(event.time - EIGHT) for event in own][-11:] == list(range(360, 1020, 60))
    controller = Controller(LINE.network, "welfare")
    controller.handle(heard.events)
    runs = controller.state.registry.tracked_runs.values()
    scheduled = {run.trip.id: run.vehicle_id for run in runs if not run.extra}
    assert [scheduled[trip] for trip in ("T0", "T1", "T2")] == ["b0", None, "b2"]
    assert [run.vehicle_id for run in runs if run.extra] == ["b1"]


@pytest.mark.parametrize(
    "more",
    [{"direction_id": 0, "start_date": START_DATE}, {}, {"trip_id": "unknown"}],
    ids=["in full", "with no date or direction", "with a junk id"],
)
def test_late_buses_that_give_a_start_time_keep_their_own_trips(more):
    def odd(trip, _):
        return {"trip": {"route_id": "R", "start_time": f"8:{5 * trip:02}:00"} | more}

    assert left(drive(odd, late_s=200, polls=range(0, 1600, 20))) == timetable(late_s=200)


def test_a_start_time_may_pass_midnight_or_name_a_run_of_a_frequency_trip():
    name = {"route_id": "R", "direction_id": 0, "start_date": "20260601"}
    night = Listener(Schedule(line_network(start_s=32 * 3600.0)))
    night.hear(bus(560, trip=name | {"start_time": "32:05:00"}, at=1))
    assert (night.events[0].trip_id, night.events[0].service_date.day) == ("T1", 1)
    loop = Listener(Schedule(loop_network(frequencies=True)))
    loop.hear(bus(560, trip={"route_id": "R", "start_time": "08:05:00"}, at=1))
    assert (loop.events[0].trip_id, loop.events[0].start_time) == ("F", "08:05:00")


def test_a_start_time_that_two_branches_share_names_neither():
    branches = [pattern(range(3)), pattern(range(7))]
    heard = Listener(Schedule(network_of(branches, trips_of(0, 1) + trips_of(1, 1, "B"))))
    heard.hear(bus(60, trip={"route_id": "R", "start_time": "08:00:00"}, at=1, stop_id="S1"))
    assert [event.trip_id for event in heard.events] == [None]


@pytest.mark.parametrize(
    ("occupancy", "load"),
    [
        ({"occupancy_percentage": 50}, 35),
        ({"occupancy_percentage": 0}, 0),
        ({"occupancy_percentage": 120}, 84),
        ({"occupancy_percentage": 2**32 - 1}, None),
        ({"occupancy_percentage": 0, "occupancy_status": "NO_DATA_AVAILABLE"}, None),
        ({"occupancy_percentage": 60, "occupancy_status": "FULL"}, 70),
        ({"occupancy_status": "NOT_ACCEPTING_PASSENGERS"}, 70),
        ({"occupancy_status": "EMPTY"}, None),
    ],
)
def test_occupancy_gives_the_load_of_a_bus_that_takes_seventy(occupancy, load):
    heard = Listener()
    heard.hear(bus(0, at=2, **occupancy))
    assert heard.events[0].load == load


@pytest.mark.parametrize(
    ("occupancy", "advice"),
    [
        ({"occupancy_status": "FULL"}, (0, "full_bus")),
        ({"occupancy_percentage": 100}, (0, "full_bus")),
        ({"occupancy_percentage": 80}, (40, None)),
    ],
)
def test_a_full_bus_is_not_held_though_some_riders_should_have_left_it(occupancy, advice):
    heard = drive(lambda *_: occupancy, trips=1)
    decisions = Controller(LINE.network, STEADY).handle(heard.events)
    assert {(d.hold_s, d.adjusted_by) for d in decisions[2:]} == {advice}


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (bus(-1000, "b", at=1), "too_old"),
        (bus(500, "b", at=1), "too_new"),
        (bus(100, "b", "X", at=1), "not_in_network"),
        (bus(30, at=4), "out_of_order"),
        (bus(100), "no_position"),
        (bus(100, x=5, north_m=900), "off_route"),
        (bus(100, "b", x=5), "not_under_way"),
        (bus(100, at=19), "impossible_move"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_dropped_report_is_counted_by_its_cause(report, cause):
    heard = Listener()
    heard.hear(bus(60, at=5))
    assert heard.poll(100, report) == []
    assert heard.tracker.dropped == {cause: 1}


@pytest.mark.parametrize(
    "odd",
    [{}, {"trip": {"route_id": "R"}}, {"vehicle": {"label": "1"}}],
    ids=["by trip", "by route", "under one label"],
)
@pytest.mark.parametrize("late_s", [0, 55, 175])
def test_two_trackers_that_see_different_reports_count_each_passage_once(odd, late_s):
    one, other, controller = Listener(), Listener(), Controller(LINE.network, "welfare")
    counted = Counter()
    for now_s in range(0, 1600, 10):
        heard = one if now_s % 20 else other
        heard.events.clear()
        drive(lambda *_: odd, late_s=late_s, polls=[now_s], heard=heard)
        answers = zip(heard.events, controller.handle(heard.events), strict=True)
        counted.update(e.stop_id for e, d in answers if e.type == "departure" and not d.repeat)
    assert {stop: counted[f"S{stop}"] for stop in range(1, 12)} == dict.fromkeys(range(1, 12), 3)
    assert len(controller.state.registry.buses) == 3
