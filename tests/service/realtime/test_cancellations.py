"""Trips that an agency's feeds cancel, and what a dispatcher can do about them."""

import asyncio
from contextlib import closing

import pytest
from google.transit import gtfs_realtime_pb2 as pb

from service import snapshots
from service.holding import HoldingService
from service.journal.sqlite import SqliteJournal
from service.realtime.poller import Poller, TripsPoller
from tests.networks import DAY, EIGHT, line_network, loop_network
from tests.reports import report
from tests.service.realtime.feed import bus, cancel, feed_server, message
from tests.service.realtime.test_poller import poll
from unbunch import Command
from unbunch.control import command_checks
from unbunch.policies import load_policy


class Agency:
    """A service at eight o'clock, and the feed that it polls."""

    def __init__(self, feed, network=None, poller=TripsPoller, journal=None):
        network, self.feed, self.now_s = network or line_network(), feed, EIGHT
        policy = load_policy("welfare", network)
        self.service = HoldingService(network, policy, "wall", lambda: self.now_s, journal=journal)
        self.poller = poller(self.service, feed.url)

    def publish(self, *entities, after_s=0):
        self.feed.body = message(after_s, *entities)
        return self.poll()

    def poll(self):
        poll(self.poller)
        return sorted(run[0] for run in self.service.live.state.commands.cancelled)

    def dispatch(self, type_, trip_id):
        standing = self.service.command(Command(type_, trip_id=trip_id), None, "Ann")
        return [(each.type, each.source, each.overrules) for each in standing]

    def dropped(self, cause):
        labels = {"item": "cancellation", "cause": cause}
        return self.service.metrics.registry.get_sample_value("unbunch_feed_dropped_total", labels)


@pytest.fixture(scope="module")
def server():
    with feed_server() as server:
        yield server


@pytest.fixture
def feed(server):
    server.status = 200
    return server


@pytest.fixture
def agency(feed):
    return Agency(feed)


@pytest.mark.parametrize(
    "name",
    [
        {"trip_id": "T1"},
        {"trip_id": "T1", "start_date": "20260602", "start_time": "08:05:00"},
        {"trip_id": "T1", "schedule_relationship": "DELETED"},
        {"route_id": "R", "direction_id": 0, "start_time": "08:05:00", "start_date": "20260602"},
        {"modified_trip": {"affected_trip_id": "T1"}},
    ],
)
def test_a_cancelled_trip_is_no_follower_until_the_feed_withdraws_that(agency, name):
    def gap_behind_s(position):
        agency.now_s = EIGHT + 60 * position
        return agency.service.handle([report(0, position)], None)[0].backward_headway_s

    assert agency.publish(cancel(**name)) == ["T1"]
    assert agency.service.live.state.commands.standing() == [
        Command("cancel_trip", None, "T1", DAY, source="trip_updates")
    ]
    assert gap_behind_s(0) == 600
    assert agency.publish(after_s=30) == []
    assert gap_behind_s(1) == pytest.approx(300, abs=1)


def test_a_run_of_a_frequency_trip_is_cancelled_by_its_start_time(feed):
    agency = Agency(feed, loop_network(frequencies=True))
    agency.publish(cancel(trip_id="F", start_time="08:10:20"), cancel(trip_id="F"))
    assert agency.service.live.state.commands.cancelled == {("F", DAY, "08:10:00")}
    assert agency.dropped("no_such_run") == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ({"trip_id": "X", "route_id": "R", "start_time": "08:05:00"}, "not_in_network"),
        ({"route_id": "R"}, "no_such_run"),
        ({"route_id": "R", "start_time": "08:06:00"}, "no_such_run"),
        ({"trip_id": "T9", "start_time": "08:05:00"}, "no_such_run"),
        ({"trip_id": "T1", "start_date": "20260620"}, "other_day"),
    ],
)
def test_a_cancellation_that_fits_no_run_of_these_days_is_counted_once(agency, name, cause):
    assert agency.publish(cancel(**name), cancel(trip_id="T2")) == agency.poll() == ["T2"]
    assert agency.dropped(cause) == 1


def test_a_dispatcher_keeps_a_trip_running_whatever_the_feed_then_says(agency):
    agency.publish(cancel(trip_id="T1"))
    assert agency.dispatch("reinstate_trip", "T1") == [("reinstate_trip", None, "trip_updates")]
    agency.now_s += 200
    assert agency.poll() == agency.publish() == agency.publish(cancel(trip_id="T1")) == []
    agency.dispatch("cancel_trip", "T1")
    assert agency.dispatch("reinstate_trip", "T1") == [("reinstate_trip", None, "trip_updates")]


def test_a_feed_never_lifts_a_dispatchers_cancellation(agency):
    agency.publish(cancel(trip_id="T1"))
    agency.dispatch("cancel_trip", "T1")
    agency.dispatch("cancel_trip", "T2")
    agency.publish(cancel(trip_id="T2"))
    assert agency.publish() == ["T1", "T2"]


def test_a_dispatcher_who_undoes_their_own_cancellation_overrules_nothing(agency):
    agency.dispatch("cancel_trip", "T1")
    assert agency.dispatch("reinstate_trip", "T1") == []
    assert agency.publish(cancel(trip_id="T1")) == ["T1"]


@pytest.mark.parametrize(
    ("status", "body"),
    [(500, b""), (200, b""), (200, b"<html>"), (200, message(-30)), (200, message(9, bus(9)))],
    ids=["an error", "no content", "a web page", "an older message", "another kind of feed"],
)
def test_a_cancellation_outlasts(agency, feed, status, body):
    agency.publish(cancel(trip_id="T1"))
    feed.status, feed.body = status, body
    assert agency.poll() == ["T1"]


def test_a_frozen_feed_is_a_warning_and_does_not_cancel_tomorrows_trip(agency):
    agency.publish(cancel(trip_id="T1"))
    agency.now_s += 86_400
    agency.poll()
    assert agency.service.live.state.commands.cancelled == {("T1", DAY, None)}
    assert agency.poller.warnings() == ["the GTFS-Realtime trips feed: it is more than 90 s old"]


def test_a_differential_feed_withdraws_only_what_it_deletes(agency, feed):
    agency.publish(cancel(trip_id="T1"), cancel(trip_id="T2"))
    deleted = pb.FeedEntity(id=cancel(trip_id="T1").id, is_deleted=True)
    amendment = pb.FeedMessage.FromString(message(10, deleted))
    amendment.header.incrementality = pb.FeedHeader.DIFFERENTIAL
    feed.body = amendment.SerializeToString()
    assert agency.poll() == ["T2"]


@pytest.mark.parametrize("snapshot", [True, False])
def test_after_a_restart_the_feeds_cancellations_are_still_its_own(feed, tmp_path, snapshot):
    with closing(SqliteJournal(tmp_path / "state.db")) as journal:
        agency = Agency(feed, journal=journal)
        agency.publish(*(cancel(trip_id=trip) for trip in ("T1", "T2", "T3")))
        agency.dispatch("reinstate_trip", "T3")
        agency.dispatch("cancel_trip", "T4")
        if snapshot:
            asyncio.run(snapshots.save(agency.service.fleet_store))
    with closing(SqliteJournal(tmp_path / "state.db")) as journal:
        agency = Agency(feed, journal=journal)
        assert agency.publish(cancel(trip_id="T2"), cancel(trip_id="T3")) == ["T2", "T4"]


def test_a_feed_that_cancels_everything_leaves_a_dispatcher_room(agency, monkeypatch):
    monkeypatch.setattr(command_checks, "MAX_STANDING", 2)
    assert agency.publish(*(cancel(trip_id=f"T{n}") for n in range(3))) == ["T0", "T1"]
    assert agency.dropped("refused") == 1
    assert len(agency.dispatch("cancel_trip", "T5")) == 3


def test_the_feed_of_positions_may_cancel_trips_too(feed):
    agency = Agency(feed, poller=Poller)
    parked = bus(0, trip={"trip_id": "T1", "schedule_relationship": "CANCELED"}, at=0)
    assert agency.publish(parked, cancel(trip_id="T2")) == ["T1", "T2"]
    assert agency.publish(bus(10, trip="T1", at=0), after_s=10) == []
    assert agency.service.live.advice("a").status == "advised"


def test_a_duplicated_run_is_found_through_its_trip_update(agency):
    copied = {"trip_id": "T9", "schedule_relationship": "DUPLICATED"}
    update = {"trip": copied, "trip_properties": {"trip_id": "copy", "start_time": "08:00:00"}}
    agency.publish(pb.FeedEntity(id="e", trip_update=update))
    with feed_server() as positions:
        positions.body = message(0, bus(0, trip=copied | {"trip_id": "copy"}, at=1))
        poll(Poller(agency.service, positions.url, trips=agency.poller))
    assert agency.service.live.state.registry.buses["a"].current.extra
