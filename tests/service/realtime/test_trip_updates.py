"""The TripUpdates feed keeps the reference's rules, fits its static feed, and tells the truth."""

import asyncio
import csv
from collections import defaultdict
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from google.transit import gtfs_realtime_pb2 as pb

from service import slices
from service.http.keys import read_keys
from service.http.middleware import Access
from service.realtime import routes
from service.realtime.poller import Poller
from service.realtime.routes import TripUpdatesFeeds
from tests.feeds import stop_times, write_feed
from tests.networks import EIGHT, corridor_network, two_way_network, with_wait
from tests.reports import STEADY, report, timetable_events
from tests.service.calls import command
from tests.service.realtime.feed import bus, cancel, message
from unbunch import Command, import_gtfs
from unbunch.control.events import FeedHints
from unbunch.dispatch.limits_file import STREET

PATH = "/v1/gtfs-rt/trip-updates"
TRIP = pb.TripDescriptor
CHICAGO = ZoneInfo("America/Chicago")


def fetch(http, **query):
    response = http.get(PATH, params=query)
    assert (response.status_code, response.headers["content-type"]) == (
        200,
        "application/x-protobuf",
    )
    return pb.FeedMessage.FromString(response.content)


def updates(http, **query):
    return {e.trip_update.trip.trip_id: e.trip_update for e in fetch(http, **query).entity}


def times(update):
    """By position, the departure or else the arrival, in seconds past eight."""
    return {
        stop.stop_sequence - 1: (stop.departure.time or stop.arrival.time) - EIGHT
        for stop in update.stop_time_update
    }


@pytest.fixture
def serve(start, real_time):
    """The model always asks for 40 s. `report` moves the real time to its last event's."""

    def serve(clock="wall", network=None, model=STEADY, **settings):
        real_time.now = EIGHT
        http = start(model, clock, network=network or corridor_network(), **settings)

        def send(*events, simulation_id=None):
            real_time.now = events[-1].time
            return http.service.handle(events, simulation_id)

        http.report = send
        return http

    return serve


def seconds(text):
    hours, minutes, seconds = map(int, text.split(":"))
    return 3600 * hours + 60 * minutes + seconds


class StaticFeed:
    """Read from the GTFS files, apart from the importer."""

    def __init__(self, folder):
        def rows(name):
            return list(csv.DictReader((folder / f"{name}.txt").read_text().splitlines()))

        self.trips = {row["trip_id"]: row for row in rows("trips")}
        self.windows = {row["trip_id"]: row for row in rows("frequencies")}
        self.stops = defaultdict(dict)
        for row in rows("stop_times"):
            self.stops[row["trip_id"]][int(row["stop_sequence"])] = row

    def check(self, feed):
        header = feed.header
        assert feed.IsInitialized()
        assert (header.gtfs_realtime_version, header.HasField("incrementality")) == ("2.0", True)
        assert header.incrementality == header.FULL_DATASET
        runs = [self._check_trip(entity.trip_update, header.timestamp) for entity in feed.entity]
        assert len(set(runs)) == len({entity.id for entity in feed.entity}) == len(feed.entity)
        assert not any(entity.HasField("is_deleted") for entity in feed.entity)
        return runs

    def _check_trip(self, update, now_s):
        trip, row = update.trip, self.trips[update.trip.trip_id]
        assert (trip.route_id, str(trip.direction_id)) == (row["route_id"], row["direction_id"])
        noon = datetime.strptime(trip.start_date + "12", "%Y%m%d%H").replace(tzinfo=CHICAGO)
        assert noon.weekday() < 5
        first_s = seconds(self.stops[trip.trip_id][10]["departure_time"])
        start_s = seconds(trip.start_time) if trip.HasField("start_time") else first_s
        window = self.windows.get(trip.trip_id)
        assert trip.HasField("start_time") if window else start_s == first_s
        if window and window["exact_times"] == "1":
            assert (start_s - seconds(window["start_time"])) % int(window["headway_secs"]) == 0
        run = trip.trip_id, trip.start_date, start_s
        if trip.schedule_relationship == TRIP.CANCELED:
            assert not update.stop_time_update
            return run
        by_headway = bool(window) and window["exact_times"] == "0"
        assert trip.schedule_relationship == TRIP.SCHEDULED
        assert trip.HasField("schedule_relationship") != by_headway
        assert update.vehicle.id
        assert 0 < update.timestamp <= now_s
        origin_s = (noon - timedelta(hours=12)).timestamp() + start_s - first_s
        self._check_stops(update, origin_s, now_s)
        return run

    def _check_stops(self, update, origin_s, now_s):
        stops, rows, spans = update.stop_time_update, self.stops[update.trip.trip_id], []
        for stop in stops:
            row = rows[stop.stop_sequence]
            assert stop.stop_id == row["stop_id"]
            assert stop.schedule_relationship == stop.SCHEDULED
            events = stop.arrival, stop.departure
            assert not any(event.HasField("delay") for event in events)
            assert events[0].time <= events[-1].time
            assert abs(events[1].time - origin_s - seconds(row["departure_time"])) < 600
            assert events[0].time
            spans.append((events[0].time, events[-1].time))
        assert [stop.stop_sequence for stop in stops] == list(rows)[-len(stops) :]
        assert all(a[1] < b[0] for a, b in pairwise(spans))
        assert max(spans[-1][1], origin_s + seconds(rows[max(rows)]["arrival_time"])) >= now_s - 1


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    """Blocks that turn round, a trip past midnight that calls twice at B, and both kinds of
    frequency trip. Sequences count in tens, and two stops share a minute.
    """
    out = {f"o{n}": f"A 23:{n}0, B 23:{n}2, C 23:{n}2, D 23:{n}8" for n in range(1, 4)}
    back = {
        f"i{n}": f"D 23:{n + 2}0, C 23:{n + 2}2/23:{n + 2}5, A 23:{n + 2}9" for n in range(1, 4)
    }
    others = {
        "night": "A 24:05, B 24:07, C 24:10, B 24:14, A 24:16",
        "exact": "A 00:00, B 00:02, C 00:06",
        "loose": "C 00:00, B 00:04, A 00:06",
    }
    header, *rows = stop_times(**out, **back, **others).splitlines()
    trips = [f"r1,week,{id_},{int(id_ in back)},b{id_[1]}" for id_ in out | back]
    trips += ["r1,week,night,0,", "r2,week,exact,0,", "r2,week,loose,1,"]
    return write_feed(
        tmp_path_factory.mktemp("gtfs"),
        routes="route_id,route_short_name,route_type\nr1,1,3\nr2,2,3",
        trips="\n".join(["route_id,service_id,trip_id,direction_id,block_id", *trips]),
        stop_times="\n".join([header, *(row + "0" for row in rows)]),
        frequencies="trip_id,start_time,end_time,headway_secs,exact_times\n"
        "exact,23:00:00,24:10:00,600,1\nloose,23:00:00,24:10:00,600,0",
    )


@pytest.mark.parametrize(("clock", "limits"), [("wall", STREET), ("events", None)])
def test_every_feed_of_an_evening_keeps_the_rules_and_fits_the_static_feed(
    serve, static, clock, limits
):
    network, rules = import_gtfs(static), StaticFeed(static)
    http, day = serve(clock, network, limits=limits), date(2024, 6, 4)
    command(http, "cancel_trip", trip_id="i3", service_date=str(day))
    command(http, "cancel_trip", trip_id="exact", service_date=str(day), start_time="23:30:00")
    feeds, ids, advised = [], defaultdict(set), 0
    for event in timetable_events(network, day, ("arrival", "departure"), noise_s=25):
        (decision,) = http.report(event)
        feeds.append(feed := fetch(http))
        for run, entity in zip(rules.check(feed), feed.entity, strict=True):
            ids[run].add(entity.id)
        if decision.hold_s and decision.depart_at > feed.header.timestamp:
            shown = {
                (e.trip_update.vehicle.id, stop.stop_sequence, stop.departure.time)
                for e in feed.entity
                for stop in e.trip_update.stop_time_update
            }
            assert (event.vehicle_id, decision.stop_sequence, round(decision.depart_at)) in shown
            advised += 1
    assert advised > 20
    assert len(ids) == 7 + 7 + 7
    assert {start_date for _, start_date, _ in ids} == {"20240604"}
    assert all(len(own) == 1 for own in ids.values())
    assert all(a.header.timestamp <= b.header.timestamp for a, b in pairwise(feeds))


@pytest.mark.parametrize("clock", ["wall", "events"])
def test_every_trip_under_way_is_there_with_its_latest_advice(serve, clock):
    http = serve(clock)
    assert fetch(http).header.timestamp > 0
    assert updates(http) == {}
    http.report(report(0, 5, 60), report(1, 1))
    # T0 is a minute late at S5. Each is told to hold for 40 s.
    first, second = (times(updates(http)[trip]) for trip in ("T0", "T1"))
    assert (list(first), list(second)) == (list(range(5, 20)), list(range(1, 20)))
    assert (first[5], second[1]) == (400, 400)
    (told,) = http.report(report(1, 1, 40, "departure"))
    assert (told.stop_id, told.hold_s) == ("S2", 40)
    shown = times(updates(http)["T1"])
    assert (shown[1], shown[2]) == (400, round(told.depart_at - EIGHT))


@pytest.mark.parametrize("kind", ["ready", "departure"])
@pytest.mark.parametrize(
    "withhold", [("pause", "R"), ("pause", None), ("start_shadow", "R"), "--shadow"], ids=str
)
def test_advice_that_is_withheld_gives_the_feed_of_a_service_that_never_holds(
    serve, withhold, kind
):
    never, http = serve(model="none"), serve(shadow=withhold == "--shadow")
    for each in (never, http):
        each.report(report(0, 1, type=kind))
    if withhold != "--shadow":
        assert updates(http) != updates(never)
        http.service.command(Command(*withhold), None, None)
    assert updates(http) == updates(never)
    for each in (never, http):
        each.report(report(0, 2, type=kind))
    assert updates(http) == updates(never)


def test_a_cancelled_trip_is_there_until_it_is_reinstated_or_long_over(serve, real_time):
    http = serve()
    http.report(report(0, 1))
    for trip in ("T0", "T5"):
        command(http, "cancel_trip", trip_id=trip)
    found = updates(http)
    assert {update.trip.schedule_relationship for update in found.values()} == {TRIP.CANCELED}
    assert [update.trip.start_date for update in found.values()] == ["20260602"] * 2
    command(http, "reinstate_trip", trip_id="T0")
    assert updates(http)["T0"].trip.schedule_relationship == TRIP.SCHEDULED
    real_time.now = EIGHT + 1500 + 19 * 60 + 3601
    assert updates(http) == {}


def test_a_bus_that_is_overdue_is_still_to_come_until_it_is_given_up(serve, real_time):
    http = serve()
    http.report(report(0, 1), report(1, 0, -240))
    command(http, "remove_vehicle", vehicle_id="b1")
    real_time.now = EIGHT + 400
    (update,) = updates(http).values()
    assert (update.trip.trip_id, 400 <= times(update)[2] < 430) == ("T0", True)
    real_time.now = EIGHT + 800
    assert updates(http) == {}


def test_where_stops_often_go_unreported_a_bus_is_not_taken_to_be_held_up(serve, real_time):
    http = serve(model="none")
    http.report(*(report(0, at) for at in range(0, 15, 3)))
    real_time.now = EIGHT + 14 * 60 + 30
    # It would be 150 s late if it had yet to come to stop 13.
    assert times(updates(http)["T0"])[19] == pytest.approx(60 * 19, abs=45)


def test_stops_that_were_passed_early_stay_until_the_timetable_is_behind_them(serve):
    http = serve(model="none")
    http.report(*(report(0, at, -30 * at, "departure") for at in range(2, 7)))
    assert list(times(updates(http)["T0"]).items())[2:7] == [(at, 30 * at) for at in range(2, 7)]


def test_the_start_of_the_next_trip_is_as_advised_or_else_as_forecast(serve):
    http = serve(network=two_way_network(), limits=STREET)
    (told,) = http.report(report(0, 9, 200, "departure"))
    assert told.next_trip_id == "U0"
    assert times(updates(http)["U0"])[0] == round(told.depart_at - EIGHT)
    command(http, "pause")
    # It is due in at 800, and its driver's break is 180 s.
    assert times(updates(http)["U0"])[0] == pytest.approx(980, abs=2)


def test_an_extra_run_is_added_and_two_buses_on_one_trip_are_one_update(serve):
    http = serve()
    extra = report(0, 1, 100, vehicle_id="x", trip_id=None, route_id="R", hints=FeedHints(True))
    http.report(report(0, 1), report(0, 1, 20, vehicle_id="second"), extra)
    usual, copy = (entity.trip_update for entity in fetch(http).entity)
    assert (usual.trip.trip_id, usual.vehicle.id) == ("T0", "second")
    named = copy.trip.trip_id, copy.trip.start_date, copy.trip.start_time
    assert named == ("T0-extra-08:01:40", "20260602", "08:01:40")
    assert (copy.trip.route_id, copy.trip.schedule_relationship) == ("R", TRIP.ADDED)


def test_runs_keep_the_names_that_the_agency_s_feed_gave_them_and_deleted_ones_stay_so(
    serve, real_time
):
    http, real_time.now = serve(), EIGHT + 160
    own = {"trip_id": "plus", "route_id": "R", "start_time": "08:01:30"}
    added = bus(160, "x", own | {"schedule_relationship": "ADDED"}, at=1, x=1, stop_id="S1")
    hidden = cancel(trip_id="T3", schedule_relationship="DELETED")
    poller = Poller(http.service, "http://127.0.0.1/")

    async def poll():
        await poller.read(message(160, added, hidden, cancel(trip_id="T4")))
        await poller.deliver(fetched=True)

    asyncio.run(poll())
    found = {id_: update.trip for id_, update in updates(http).items()}
    assert {id_: trip.schedule_relationship for id_, trip in found.items()} == {
        "plus": TRIP.ADDED,
        "T3": TRIP.DELETED,
        "T4": TRIP.CANCELED,
    }
    assert found["plus"].start_time == "08:01:30"


@pytest.mark.parametrize("late_s", [280, -180])
def test_times_rise_through_a_timetabled_wait_which_no_bus_is_shown_to_leave_early(serve, late_s):
    http = serve(network=with_wait(corridor_network(), 5, 300), model="none")
    http.report(*(report(0, at, late_s, "departure") for at in (1, 2)))
    stops = updates(http)["T0"].stop_time_update
    assert all(a.departure.time < b.arrival.time for a, b in pairwise(stops))
    assert times(updates(http)["T0"])[5] == pytest.approx(600, abs=10)


def test_head_gives_the_headers_alone(serve):
    http = serve()
    http.report(report(0, 1))
    head, get = http.head(PATH), http.get(PATH)
    assert (head.status_code, head.content, head.headers) == (200, b"", get.headers)


def test_only_new_content_is_sent_again_and_it_has_a_new_timestamp(serve):
    http = serve()
    http.report(report(0, 1))
    since = {"If-Modified-Since": http.get(PATH).headers["Last-Modified"]}
    assert since["If-Modified-Since"] == "Tue, 02 Jun 2026 08:01:00 GMT"
    assert http.get(PATH, headers=since).status_code == 304
    command(http, "pause")
    assert http.get(PATH, headers=since).status_code == 200
    assert fetch(http).header.timestamp == EIGHT + 61


def test_a_simulation_has_a_feed_of_its_own(serve):
    http = serve("events")
    http.report(report(0, 1), simulation_id="s")
    assert (list(updates(http, simulation_id="s")), updates(http)) == (["T0"], {})
    assert http.get(PATH, params={"simulation_id": "other"}).status_code == 404


def test_with_keys_it_needs_a_viewers(start, tmp_path):
    key = "a-viewer-key-of-this-test"
    (tmp_path / "keys").write_text(f'[[keys]]\nname = "app"\nrole = "viewer"\nkey = "{key}"')
    http = start(access=Access(read_keys(tmp_path / "keys")))
    assert http.get(PATH).status_code == 401
    assert http.get(PATH, headers={"Authorization": f"Bearer {key}"}).status_code == 200


def test_a_large_feed_is_built_in_slices_and_reused_but_never_past_a_pause(serve, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_S", 0)
    monkeypatch.setattr(routes, "SMALL_FLEET", 0)
    monkeypatch.setattr(routes, "REUSE_S_EACH", 1e9)
    monkeypatch.setattr(routes, "MAX_REUSE_S", 1e9)
    http = serve()
    http.report(report(0, 6), report(1, 1))
    service, feeds = http.service, TripUpdatesFeeds(http.service)

    def departures(feed):
        entities = pb.FeedMessage.FromString(feed.entities).entity
        return [min(times(entity.trip_update).values()) for entity in entities]

    async def polls():
        building = asyncio.create_task(feeds.current(None))
        await asyncio.sleep(0)
        assert not building.done()
        service.command(Command("pause"), None, None)
        assert departures(paused := await building) == [360, 360]
        http.report(report(1, 2))
        assert await feeds.current(None) is paused
        service.command(Command("cancel_trip", trip_id="T7"), None, None)
        assert b"T7" in (await feeds.current(None)).entities

    asyncio.run(polls())
