"""Reads which trips a GTFS-Realtime message cancels or adds, and finds them in the timetable."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from google.transit import gtfs_realtime_pb2 as pb

from unbunch.control.schedule import Schedule, run_near
from unbunch.core.tables import DAY_S
from unbunch.dispatch.commands import RunName
from unbunch.network.calendar import day_start_s
from unbunch.positions.messages import (
    EXTRA,
    MAX_ENTITIES,
    NOT_RUNNING,
    TripName,
    read_id,
    read_time_s,
    trip_name,
)
from unbunch.positions.reports import PositionReport

CAUSES = ("not_in_network", "no_such_run", "no_time", "other_day")
"""For which a cancellation is dropped."""
HORIZON_S = 2 * DAY_S
SAME_START_S = 120.0
"""With a `start_time` further from the trip's, an added run that borrowed its id is meant."""


@dataclass(frozen=True, slots=True)
class TripChanges:
    time_s: float | None
    cancelled: list[tuple[str, TripName]] = field(default_factory=list)
    """Each with its entity's id."""
    added: dict[str, TripName] = field(default_factory=dict)
    """By an extra run's own `trip_id`: its route, or the trip that it copies."""
    deleted: set[str] = field(default_factory=set)
    """The ids of those `cancelled` that riders are not to be shown."""


def read_changes(message: pb.FeedMessage, before: TripChanges | None = None) -> TripChanges:
    """From trip updates and vehicle positions alike. A DIFFERENTIAL message amends `before`."""
    changes = TripChanges(read_time_s(message.header.timestamp))
    for entity in message.entity:
        update = entity.trip_update
        trip = update.trip if entity.HasField("trip_update") else entity.vehicle.trip
        relationship = trip.schedule_relationship
        if not relationship or entity.is_deleted:
            continue
        if relationship in NOT_RUNNING:
            changes.cancelled.append((entity.id, trip_name(trip)))
            if relationship == trip.DELETED:
                changes.deleted.add(entity.id)
        elif relationship in EXTRA and entity.HasField("trip_update"):
            name = trip_name(trip)
            if own_id := read_id(update.trip_properties.trip_id) or name.trip_id:
                changes.added[own_id] = name
    if before and message.header.incrementality == pb.FeedHeader.DIFFERENTIAL:
        amended = {entity.id for entity in message.entity}
        changes.cancelled.extend(each for each in before.cancelled if each[0] not in amended)
        del changes.cancelled[MAX_ENTITIES:]
        listed = {id_ for id_, _ in changes.cancelled}
        changes.deleted.update(listed & before.deleted - amended)
    return changes


def with_added_trips(
    reports: list[PositionReport], added: dict[str, TripName], schedule: Schedule
) -> list[PositionReport]:
    """A position need give only an extra run's own id, which its trip update explains."""

    def explained(report: PositionReport) -> PositionReport:
        name = added.get(report.trip_id or "")
        if name is None or report.trip_id in schedule.trips:
            return report
        return replace(
            report,
            trip_id=name.trip_id,
            route_id=report.route_id or name.route_id,
            direction_id=name.direction_id if report.direction_id is None else report.direction_id,
            extra=True,
        )

    return list(map(explained, reports)) if added else reports


def cancelled_runs(
    names: Iterable[TripName], schedule: Schedule, feed_s: float | None, now_s: float | None
) -> tuple[set[RunName], Counter[str]]:
    """The runs, and by cause the names that are dropped."""
    runs, dropped = set(), Counter[str]()
    for name in names:
        found = find_run(name, schedule, feed_s or now_s, now_s or feed_s)
        if isinstance(found, str):
            dropped[found] += 1
        else:
            runs.add(found)
    return runs, dropped


def find_run(
    name: TripName, schedule: Schedule, feed_s: float | None, now_s: float | None
) -> RunName | str:
    """A missing date goes by the feed's time, or a frozen feed would cancel a trip every day."""
    if name.start_date:
        trip = schedule.trip_on(name.trip_id, name.start_date)
    else:
        trip = schedule.trip_at(name.trip_id, feed_s or 0.0)
    if trip is None and (name.trip_id or name.route_id not in schedule.route_patterns):
        return "not_in_network"
    start_s = trip.start_s if trip and not trip.frequencies else name.start_s
    if start_s is None:
        return "no_such_run"
    day = name.start_date or (None if feed_s is None else schedule.nearest_date(feed_s, start_s))
    if day is None:
        return "no_time"
    if now_s and abs(day_start_s(day, schedule.network.timezone) + start_s - now_s) > HORIZON_S:
        return "other_day"
    trip = trip or schedule.trip_starting(name.route_id or "", name.direction_id, start_s, day)
    apart_s = 0.0 if name.start_s is None else (name.start_s - start_s) % DAY_S
    if trip is None or SAME_START_S < apart_s < DAY_S - SAME_START_S:
        return "no_such_run"
    return run_near(trip, day, start_s) or "no_such_run"
