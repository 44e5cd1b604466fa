"""Later reports disprove earlier ones. The bus on T0 is `x` stops along, at a stop a minute."""

import math

import pytest

from tests.networks import EIGHT, line_network, loop_network
from tests.service.realtime.feed import bus, message, read_feed
from unbunch.control.schedule import Schedule
from unbunch.positions.hindsight import follow_archived
from unbunch.positions.matching import TripMatcher
from unbunch.positions.tracker import Tracker

LINE = Schedule(line_network(stops=12))
PUNCTUAL = {after_s: after_s / 60 for after_s in range(0, 661, 30)}


def reports(places, stated, trip=lambda after_s: "T0"):
    buses = [
        bus(after_s, trip=trip(after_s), x=x, to=math.ceil(x) if stated else None)
        for after_s, x in sorted(places.items())
    ]
    return read_feed(message(0, *buses)).reports


def departures(places, stated):
    passages, _ = follow_archived(list(map(TripMatcher(LINE).of, reports(places, stated))))
    return [(p.position, round(p.time_s - EIGHT)) for p in passages if p.kind == "departure"]


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    "strays",
    [{150: 5.5}, {150: 5.5, 180: 5.6}, {150: 3.45}, {30: 3.5}, {510: 11}, {270: 1.5}, {60: 0}],
    ids=["ahead", "two ahead", "just ahead", "second", "at the end", "behind", "at the start"],
)
def test_stray_positions_move_no_departure(strays, stated):
    assert departures(PUNCTUAL | strays, stated) == [(stop, 60 * stop) for stop in range(11)]


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("parked", [0.5, 1.5])
def test_a_bus_that_parks_beyond_its_first_stop_leaves_when_it_has_come_back(parked, stated):
    early = {-200: 0, -170: parked / 2} | dict.fromkeys(range(-140, 60, 30), parked)
    late = {after_s + 120: x for after_s, x in PUNCTUAL.items()}
    found = departures(early | {60: parked / 2, 90: 0} | late, stated)
    assert found == [(stop, 120 + 60 * stop) for stop in range(11)]


@pytest.mark.parametrize("turned", [2, 6])
def test_a_bus_that_is_turned_back_has_served_the_stops_that_it_passed(turned):
    out = {after_s: x for after_s, x in PUNCTUAL.items() if x <= turned}
    back = {120 * turned - after_s: x for after_s, x in out.items()} | {120 * turned + 30: 0}
    assert departures(out | back, False) == [(stop, 60 * stop) for stop in range(turned)]


def test_an_archive_with_nothing_to_disprove_gives_the_live_feeds_events():
    heard, tracker = reports({t: (t / 200) ** 2 for t in range(0, 661, 20)}, False), Tracker()
    live = [event for each in heard for event in tracker.derive(LINE, [each], each.time_s)[0]]
    passages, _ = follow_archived(list(map(TripMatcher(LINE).of, heard)))
    assert len(live) > 10
    assert [(p.kind, p.position + 1, p.time_s) for p in passages] == [
        (event.type, event.stop_sequence, event.time) for event in live
    ]


def test_a_run_by_frequency_keeps_its_first_start_time_until_its_next_lap():
    loop, tracker = Schedule(loop_network(stops=12, frequencies=True)), Tracker()

    def trip(after_s):
        start = "08:00:00" if after_s < 200 else "08:00:13" if after_s < 900 else "08:15:00"
        return {"trip_id": "F", "start_time": start}

    heard = reports(PUNCTUAL | {900: 0, 930: 0.5}, True, trip)
    events = [event for each in heard for event in tracker.derive(loop, [each], each.time_s)[0]]
    assert {event.start_time for event in events if event.time < EIGHT + 700} == {"08:00:00"}
    assert events[-1].start_time == "08:15:00"
