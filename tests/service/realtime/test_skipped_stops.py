"""Stops that an agency's own feed skips or detours round."""

import pytest
from google.transit import gtfs_realtime_pb2 as pb

from service.errors import ApiError
from service.realtime.trip_updates import entities
from service.slices import at_once
from tests.networks import EIGHT, loop_network
from tests.reports import report
from tests.service.realtime.feed import feed_server
from tests.service.realtime.test_cancellations import Agency
from unbunch import Command


@pytest.fixture(scope="module")
def feed():
    with feed_server() as server:
        yield server


def update(trip_id, first, skipped, by="stop_sequence"):
    """It lists the trip's stops from position `first` to 9."""
    stops = [
        {by: at + 1 if by == "stop_sequence" else f"S{at}"}
        | {"schedule_relationship": "SKIPPED" if at in skipped else "SCHEDULED"}
        for at in range(first, 10)
    ]
    return pb.FeedEntity(
        id="u", trip_update={"trip": {"trip_id": trip_id}, "stop_time_update": stops}
    )


def detour(dates=("20260602", "20260603"), **modification):
    modification.setdefault("start_stop_selector", {"stop_id": "S3"})
    changes = {"selected_trips": [{"trip_ids": ["T0", "T1", "X"]}], "service_dates": dates}
    return pb.FeedEntity(id="d", trip_modifications=changes | {"modifications": [modification]})


def published(agency):
    """By `trip_id`, the positions that riders' apps are told are skipped."""
    service = agency.service
    content = at_once(entities(service.live, int(agency.now_s), service.agency))
    found = {
        each.trip.trip_id: [
            s.stop_sequence - 1 for s in each.stop_time_update if s.schedule_relationship
        ]
        for each in (entity.trip_update for entity in pb.FeedMessage.FromString(content).entity)
    }
    return {trip_id: positions for trip_id, positions in found.items() if positions}


def told(agency, position, type="departure"):
    agency.now_s = EIGHT + 60 * position
    return agency.service.handle([report(0, position, type=type)], None)[0]


@pytest.mark.parametrize("by", ["stop_sequence", "stop_id"])
def test_a_skipped_stop_is_closed_to_that_trip_until_the_feed_opens_it(feed, by):
    agency = Agency(feed)
    assert told(agency, 2).stop_id == "S3"
    agency.publish(update("T0", 3, (3, 4), by), after_s=120)
    assert (agency.service.live.advice("b0").stop_id, published(agency)) == ("S5", {"T0": [3, 4]})
    with pytest.raises(ApiError, match="only that can open it"):
        agency.service.command(Command("open_stops", stop_ids=["S3"]), None, "Ann")
    agency.publish(update("T0", 3, (4,), by), after_s=125)
    assert (agency.service.live.advice("b0").stop_id, published(agency)) == ("S3", {"T0": [4]})
    agency.publish(update("T0", 3, (), by), after_s=130)
    assert (published(agency), agency.service.live.commands.standing()) == ({}, [])


def test_a_skipped_stop_that_the_feed_has_left_behind_stays_closed(feed):
    agency = Agency(feed)
    told(agency, 2)
    agency.publish(update("T0", 3, (3, 4)), after_s=120)
    agency.publish(update("T0", 5, ()), after_s=125)
    assert published(agency) == {"T0": [3, 4]}
    agency.publish(after_s=130)
    assert published(agency) == {}


def test_of_two_calls_at_one_stop_only_the_skipped_one_is_closed(feed):
    agency = Agency(feed, loop_network(stops=9))
    agency.publish(update("T1", 0, (9,)))
    told(agency, 0)
    assert published(agency) == {"T1": [9]}


@pytest.mark.parametrize(
    ("entity", "closed"),
    [
        (detour(end_stop_selector={"stop_sequence": 6}), [3, 4, 5]),
        (
            detour(end_stop_selector={"stop_id": "S5"}, replacement_stops=[{"stop_id": "S4"}]),
            [3, 5],
        ),
        (detour(replacement_stops=[{"stop_id": "new"}]), None),
        (detour(end_stop_selector={"stop_id": "S1"}), None),
        (detour(["20260603", "junk"], end_stop_selector={"stop_id": "S5"}), None),
    ],
)
def test_a_detour_closes_the_stops_that_it_replaces_on_its_dates(feed, entity, closed):
    agency = Agency(feed)
    agency.publish(entity)
    told(agency, 0)
    assert published(agency) == ({"T0": closed, "T1": closed} if closed else {})
    assert (told(agency, 3, "ready").reason == "stop_closed") == bool(closed)
    agency.publish(after_s=180)
    assert (published(agency), agency.service.live.commands.standing()) == ({}, [])
