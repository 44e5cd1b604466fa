"""Describes a fleet as GTFS-Realtime TripUpdates: its buses' trips, and the cancelled ones.

It is written for what consumers do, where that is narrower than the reference. OpenTripPlanner
drops a trip whose times run backwards once a delay is carried over stops that are left out, so
every coming stop is listed, with both its times. It takes neither UNSCHEDULED nor DUPLICATED.
"""

from datetime import date, timedelta

from google.transit import gtfs_realtime_pb2 as pb

from service.agency import AgencyNames
from service.slices import Steps
from unbunch.control.controller import Controller
from unbunch.control.schedule import Schedule, start_seconds
from unbunch.control.view.records import Prediction, RunView
from unbunch.core.tables import DAY_S, NONE
from unbunch.dispatch.commands import RunName
from unbunch.network.calendar import day_start_s, gtfs_time
from unbunch.network.model import Trip

CANCELLED_KEPT_S = 3600.0
"""After its scheduled end, for riders who think that it is only late."""


def header(timestamp_s: int) -> bytes:
    """Protobuf messages merge when joined, so this and the entities make one feed."""
    fields = {"gtfs_realtime_version": "2.0", "incrementality": "FULL_DATASET"}
    return bytes(pb.FeedMessage(header=fields | {"timestamp": timestamp_s}).SerializeToString())


def entities(fleet: Controller, now_s: int, agency: AgencyNames) -> Steps[bytes]:
    """One for each run. Of two buses that are on one run, the last to report stands for it."""
    ranks: dict[str, tuple[bool, float]] = {}
    found: dict[str, bytes] = {}
    for vehicle_id in fleet.view().vehicle_ids():
        for prediction in fleet.view().predictions(vehicle_id):
            message = pb.FeedMessage()
            _describe(message.entity.add(), fleet.schedule, prediction, now_s, agency)
            id_, rank = message.entity[0].id, (prediction.position != NONE, prediction.reported_s)
            if id_ not in ranks or ranks[id_] < rank:
                ranks[id_], found[id_] = rank, message.SerializePartialToString()
        yield
    for diverted in fleet.view().diverted():
        if (id_ := _entity_id(*diverted.name)) not in found:
            found[id_] = _only_skipped(fleet.schedule, diverted)
        yield
    for run in sorted(fleet.commands.cancelled, key=repr):
        if trip := _cancelled(fleet.schedule, run, now_s, agency):
            message = pb.FeedMessage(
                entity=[{"id": _entity_id(*run), "trip_update": {"trip": trip}}]
            )
            found[_entity_id(*run)] = message.SerializePartialToString()
        yield
    return b"".join(found.values())


def _entity_id(trip_id: str | None, day: date | None, start_time: str | None) -> str:
    return f"{day} {start_time or '-'} {trip_id}"


def _describe(
    entity: pb.FeedEntity,
    schedule: Schedule,
    prediction: Prediction,
    now_s: int,
    agency: AgencyNames,
) -> None:
    update, trip = entity.trip_update, prediction.run.trip
    name, added = _run_name(schedule, prediction, agency)
    entity.id = _entity_id(*name)
    update.trip.CopyFrom(_descriptor(schedule, trip, name))
    if added:
        update.trip.schedule_relationship = pb.TripDescriptor.ADDED
    update.vehicle.id = prediction.vehicle_id
    if label := agency.labels.get(prediction.vehicle_id):
        update.vehicle.label = label
    update.timestamp = min(int(prediction.reported_s), now_s)

    stops, pattern = schedule.network.stops, schedule.network.patterns[trip.pattern].stops
    sequences, add = schedule.timing(trip).stop_sequence, update.stop_time_update.add
    for call, times_s in zip(prediction.calls, _whole_seconds(prediction), strict=True):
        stop = add(stop_sequence=sequences[call.position], stop_id=stops[pattern[call.position]].id)
        if call.served:
            stop.arrival.time, stop.departure.time = times_s
        else:
            stop.schedule_relationship = stop.SKIPPED


def _only_skipped(schedule: Schedule, run: RunView) -> bytes:
    """For a run with no forecast: its bus is not yet known, or has turned short and left it."""
    stops, pattern = schedule.network.stops, schedule.network.patterns[run.trip.pattern].stops
    sequences = schedule.timing(run.trip).stop_sequence
    update = pb.TripUpdate(trip=_descriptor(schedule, run.trip, run.name))
    for at in run.skipped:
        named = {"stop_sequence": sequences[at], "stop_id": stops[pattern[at]].id}
        update.stop_time_update.add(**named, schedule_relationship="SKIPPED")
    message = pb.FeedMessage(entity=[{"id": _entity_id(*run.name), "trip_update": update}])
    return bytes(message.SerializePartialToString())


def _whole_seconds(prediction: Prediction) -> list[tuple[int, int]]:
    """Times must rise from stop to stop. Those on each side of the bus's stop give way to it."""
    times_s = [
        (round(call.shown_arrival_s), round(call.shown_departure_s)) for call in prediction.calls
    ]
    here = max(prediction.position - prediction.calls[0].position, 0)
    for n in range(here - 1, -1, -1):
        left_s = min(times_s[n][1], times_s[n + 1][0] - 1)
        times_s[n] = left_s, left_s
    for n in range(here + 1, len(times_s)):
        if times_s[n][0] < (soonest_s := times_s[n - 1][1] + 1):
            times_s[n] = soonest_s, max(times_s[n][1], soonest_s)
    return times_s


def _run_name(
    schedule: Schedule, prediction: Prediction, agency: AgencyNames
) -> tuple[RunName, bool]:
    """As the agency's own feed names it, if it does. Also whether it is not in the timetable."""
    run, added = prediction.run, prediction.run.extra and prediction.run.timetabled
    if run.timetabled and not added:
        return run.name, False
    trip_id, day = run.trip.id, run.service_date
    given = agency.extra_runs.get(prediction.vehicle_id) if run.extra else None
    own_s = given.start_s if given else start_seconds(run.start_time)
    start_s = run.start_s - run.origin_s if own_s is None else own_s
    if start_s < 0:
        day, start_s = day - timedelta(1), start_s + DAY_S
    if given and given.trip_id and given.trip_id not in schedule.trips:
        trip_id, added = given.trip_id, True
    elif added:
        trip_id = f"{trip_id}-extra-{gtfs_time(start_s)}"
    return (trip_id, day, gtfs_time(start_s)), added


def _descriptor(schedule: Schedule, trip: Trip, name: RunName) -> pb.TripDescriptor:
    """A run by headway gets no `schedule_relationship`, which the reference allows."""
    trip_id, day, start_time = name
    by_headway = any(not window.exact_times for window in trip.frequencies)
    return pb.TripDescriptor(
        trip_id=trip_id,
        route_id=schedule.route_of[trip.pattern],
        direction_id=schedule.direction_of(trip),
        start_date=f"{day:%Y%m%d}",
        start_time=start_time,
        schedule_relationship=None if by_headway else "SCHEDULED",
    )


def _cancelled(
    schedule: Schedule, run: RunName, now_s: int, agency: AgencyNames
) -> pb.TripDescriptor | None:
    trip_id, day, start_time = run
    if day is None or (trip := schedule.trip_on(trip_id, day)) is None:
        return None
    start_s = start_seconds(start_time) if trip.frequencies else trip.start_s
    if start_s is None:  # It has become a frequency trip since.
        return None
    start_s += day_start_s(day, schedule.network.timezone)
    if start_s + schedule.timing(trip).arrival_s[-1] + CANCELLED_KEPT_S < now_s:
        return None
    found = _descriptor(schedule, trip, (trip_id, day, start_time if trip.frequencies else None))
    hidden = any(run in runs for runs in agency.deleted.values())
    found.schedule_relationship = found.DELETED if hidden else found.CANCELED
    return found
