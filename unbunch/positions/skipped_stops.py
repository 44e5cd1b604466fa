"""Reads which stops a GTFS-Realtime message skips or detours round, and finds them on the trips."""

from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from google.transit import gtfs_realtime_pb2 as pb

from unbunch.control.schedule import Schedule
from unbunch.dispatch.commands import RunName
from unbunch.network.model import Trip
from unbunch.positions.messages import (
    MAX_ENTITIES,
    TripName,
    read_date,
    read_id,
    read_start_s,
    trip_name,
)
from unbunch.positions.trip_changes import find_run

NEAR_S = 2 * 3600.0
"""A detour may be announced for a week. It is obeyed for the runs that are on within this."""
_SKIPPED = pb.TripUpdate.StopTimeUpdate.SKIPPED
_IN_TIMETABLE = (pb.TripDescriptor.SCHEDULED, pb.TripDescriptor.UNSCHEDULED)


class StopName(NamedTuple):
    stop_id: str | None
    stop_sequence: int | None


class Skips(NamedTuple):
    """What one entity says of one run."""

    entity_id: str
    trip: TripName
    spans: list[tuple[StopName, StopName]]
    """The first and the last stop of each."""
    served: frozenset[str] = frozenset()
    """Stops that a detour puts back."""
    first_listed: StopName | None = None


class SkippedStops(NamedTuple):
    trip: Trip
    positions: set[int]
    listed_from: int
    """A trip update leaves out the stops that are behind its bus, skipped or not."""


def read_skips(message: pb.FeedMessage, before: Iterable[Skips] = ()) -> list[Skips]:
    """A DIFFERENTIAL message amends `before`."""
    found = [
        skips for entity in message.entity if not entity.is_deleted for skips in _updated(entity)
    ]
    detours = (each for entity in message.entity for each in _detoured(entity))
    found += islice(detours, MAX_ENTITIES)
    if message.header.incrementality == pb.FeedHeader.DIFFERENTIAL:
        amended = {entity.id for entity in message.entity}
        found += islice((each for each in before if each.entity_id not in amended), MAX_ENTITIES)
    return found


def _updated(entity: pb.FeedEntity) -> Iterator[Skips]:
    trip, stops = entity.trip_update.trip, entity.trip_update.stop_time_update
    if stops and trip.schedule_relationship in _IN_TIMETABLE:
        renumbered = trip.HasField("modified_trip")
        skipped = [_name(s, renumbered) for s in stops if s.schedule_relationship == _SKIPPED]
        spans = [(each, each) for each in skipped]
        yield Skips(entity.id, trip_name(trip), spans, first_listed=_name(stops[0], renumbered))


def _detoured(entity: pb.FeedEntity) -> Iterator[Skips]:
    """See https://gtfs.org/realtime/feed-entities/trip-modifications/."""
    if entity.is_deleted or not entity.HasField("trip_modifications"):
        return
    detour = entity.trip_modifications
    spans = [
        (_name(each.start_stop_selector), _name(each.end_stop_selector))
        for each in detour.modifications
        if each.HasField("end_stop_selector")  # Or it only adds stops.
    ]
    served = frozenset(s.stop_id for each in detour.modifications for s in each.replacement_stops)
    trip_ids = [read_id(id_) for group in detour.selected_trips for id_ in group.trip_ids]
    starts_s = [read_start_s(each) for each in detour.start_times] or [None]
    days = filter(None, map(read_date, detour.service_dates))
    for day, trip_id, start_s in product(sorted(days), trip_ids, starts_s):
        yield Skips(entity.id, TripName(trip_id, None, None, start_s, day), spans, served)


def _name(stop: pb.StopSelector, renumbered: bool = False) -> StopName:
    numbered = stop.HasField("stop_sequence") and not renumbered
    return StopName(read_id(stop.stop_id), stop.stop_sequence if numbered else None)


def skipped_stops(
    listed: Iterable[Skips], schedule: Schedule, feed_s: float | None, now_s: float | None
) -> dict[RunName, SkippedStops]:
    """What fits no run, or no stop of its run, is passed over."""
    found: dict[RunName, SkippedStops] = {}
    for skips in listed:
        name = find_run(skips.trip, schedule, feed_s or now_s, now_s or feed_s)
        if isinstance(name, str) or not (run := schedule.run_named(name)):
            continue
        at_s, trip = now_s or feed_s or run.start_s, schedule.network.trips[run.trip]
        if not run.start_s - NEAR_S <= at_s <= run.end_s + NEAR_S:
            continue
        stops, positions = schedule.network.patterns[trip.pattern].stops, set[int]()
        for first, last in skips.spans:
            if (start := _position(schedule, trip, first)) is not None:
                end = _position(schedule, trip, last, start)
                positions.update(range(start, start if end is None else end + 1))
        positions = {
            at for at in positions if schedule.network.stops[stops[at]].id not in skips.served
        }
        listed_from = (skips.first_listed and _position(schedule, trip, skips.first_listed)) or 0
        if other := found.get(name):
            positions, listed_from = (
                positions | other.positions,
                max(listed_from, other.listed_from),
            )
        found[name] = SkippedStops(trip, positions, listed_from)
    return found


def _position(schedule: Schedule, trip: Trip, stop: StopName, first: int = 0) -> int | None:
    """Where the id and the sequence disagree, the id is believed."""
    positions = schedule.positions(trip, *stop) or schedule.positions(trip, stop.stop_id, None)
    return next((at for at in positions if at >= first), None)
