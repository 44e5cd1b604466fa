"""Describes a fleet as GTFS-Realtime TripUpdates: trips under way, advice and cancellations.

Advice is read only from `Controller.advice`, which is what a driver is told. So what a pause or
shadow mode keeps from the driver is kept from riders too.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

from google.transit import gtfs_realtime_pb2 as pb

from service.slices import Steps
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.runs import TrackedRun
from unbunch.control.schedule import Schedule, start_seconds
from unbunch.core.forecast import LOSSY, UNSEEN_STOPS, is_lost, walk
from unbunch.core.tables import DAY_S, DEPARTURE, NONE, Fleet, Line, Run
from unbunch.dispatch.commands import RunName
from unbunch.network.calendar import day_start_s, gtfs_time

CANCELLED_KEPT_S = 3600.0
"""After its scheduled end, for riders who think that it is only late."""

Fields = dict[str, Any]


class _Stop(NamedTuple):
    position: int
    arrival_s: int | None
    departure_s: int | None


class _Advice(NamedTuple):
    position: int
    depart_at_s: float


def header(timestamp_s: int) -> bytes:
    """Protobuf messages merge when joined, so this and the entities make one feed."""
    fields = {"gtfs_realtime_version": "2.0", "incrementality": "FULL_DATASET"}
    return bytes(pb.FeedMessage(header=fields | {"timestamp": timestamp_s}).SerializeToString())


def entities(fleet: Controller, now_s: int) -> Steps[bytes]:
    """One for each run. Of two buses that are on one run, the last to report stands for it."""
    found: dict[str, tuple[float, bytes]] = {}
    for vehicle_id in list(fleet.state.registry.buses):
        for id_, update in _bus_updates(fleet, vehicle_id, now_s):
            if id_ not in found or found[id_][0] < update["timestamp"]:
                found[id_] = update["timestamp"], _entity(id_, update)
        yield
    for run in sorted(fleet.commands.cancelled, key=repr):
        if trip := _cancelled(fleet.schedule, run, now_s):
            found[_entity_id(*run)] = now_s, _entity(_entity_id(*run), {"trip": trip})
        yield
    return b"".join(entity for _, entity in found.values())


def _entity(id_: str, update: Fields) -> bytes:
    message = pb.FeedMessage(entity=[{"id": id_, "trip_update": update}])
    return bytes(message.SerializePartialToString())


def _entity_id(trip_id: str | None, day: date | None, start_time: str | None) -> str:
    return f"{day} {start_time or '-'} {trip_id}"


def _bus_updates(fleet: Controller, vehicle_id: str, now_s: int) -> Iterator[tuple[str, Fields]]:
    """Its trip, and its next if it has been told when to start that."""
    registry = fleet.state.registry
    bus = registry.buses.get(vehicle_id)
    if not bus or not registry.is_on(bus.current, vehicle_id):
        return
    tracked, run = bus.current, bus.current.run
    if run.position == NONE or run.closed:
        return
    decision = fleet.advice(vehicle_id)
    if decision and decision.status is not Status.ADVISED:
        decision = None
    advice = _advice_for(fleet.schedule, tracked, decision) if decision else None
    line = registry.fleet.lines[run.line]
    reported: Fields = {"vehicle": {"id": vehicle_id}, "timestamp": min(int(bus.time_s), now_s)}
    every_stop = not _has_times(tracked)
    stops = _stops(registry.fleet, run, advice, now_s)
    if stops:
        shown = stops if every_stop else _needed(stops, run, line, advice)
        yield _update(fleet.schedule, tracked, shown, reported)

    onward = registry.tracked_runs.get(run.next)
    if decision and onward and decision.next_trip_id == onward.trip.id:
        start_s = round(decision.depart_at or 0.0)
        if start_s > now_s and onward.run.position == NONE:
            yield _update(fleet.schedule, onward, [_Stop(0, None, start_s)], reported)


def _advice_for(schedule: Schedule, tracked: TrackedRun, decision: Decision) -> _Advice | None:
    if decision.depart_at is None or decision.stop_sequence is None or decision.next_trip_id:
        return None
    position = bisect_left(schedule.timing(tracked.trip).stop_sequence, decision.stop_sequence)
    return _Advice(position, decision.depart_at)


def _stops(fleet: Fleet, run: Run, advice: _Advice | None, now_s: int) -> list[_Stop]:
    """The stops that riders could still be waiting at. A silent bus has none."""
    here, span = run.position, slice(run.first_visit, run.first_visit + run.last_position + 1)
    visits = fleet.visits
    scheduled_s = visits.scheduled_s[span]
    if here == run.last_position:
        early = run.timetabled and scheduled_s[here] > now_s
        return [_Stop(here, round(run.turn_s), None)] if early else []
    left_s = run.reported_s if run.kind == DEPARTURE else run.ready_s
    if advice and advice.position == here and run.kind != DEPARTURE:
        left_s = advice.depart_at_s
    # Left out, a stop that the bus has passed early would be shown at its scheduled time.
    stops = [
        _Stop(at, None, round(passed_s))
        for at, passed_s in enumerate(visits.left_s[span][:here])
        if run.timetabled and scheduled_s[at] > now_s and run.first_report_s <= passed_s
    ]
    stops.append(_Stop(here, None, round(left_s)))
    if is_lost(fleet, run, now_s):
        return []
    for at, _, _, _, arrival_s, left_s in list(walk(fleet, run, now_s))[1:]:
        stops.append(
            _Stop(at, round(arrival_s), None if at == run.last_position else round(left_s))
        )
    return _in_order(stops, advice.position if advice and advice.depart_at_s > now_s else here)


def _unreached(run: Run, line: Line) -> int:
    """The first stop that the bus cannot have passed unheard, as the controller reckons it."""
    unseen = UNSEEN_STOPS if line.loss > LOSSY else 0
    return min(run.position + 1 + unseen, run.last_position)


def _in_order(stops: list[_Stop], fixed: int) -> list[_Stop]:
    """Times must rise from stop to stop. Those around one position's departure give way to it."""
    index = next((n for n, stop in enumerate(stops) if stop.position >= fixed), 0)
    for n in range(index - 1, -1, -1):
        (position, arrival_s, departure_s), after = stops[n], stops[n + 1]
        latest_s = (after.arrival_s or after.departure_s or 0) - 1
        if departure_s and departure_s > latest_s:
            stops[n] = _Stop(position, arrival_s and min(arrival_s, latest_s), latest_s)
    for n in range(index + 1, len(stops)):
        position, arrival_s, departure_s = stops[n]
        earliest_s = (stops[n - 1].departure_s or 0) + 1
        if arrival_s and arrival_s < earliest_s:
            stops[n] = _Stop(position, earliest_s, departure_s and max(departure_s, earliest_s))
    return stops


def _needed(stops: list[_Stop], run: Run, line: Line, advice: _Advice | None) -> list[_Stop]:
    """Apps carry a delay on to later stops, so those between the next and the last are left out."""
    until, wanted = _unreached(run, line), (advice.position if advice else NONE, run.last_position)
    return [stop for stop in stops if stop.position <= until or stop.position in wanted]


def _has_times(tracked: TrackedRun) -> bool:
    """False for a run that goes by headway, which riders are promised no times for."""
    return bool(tracked.scheduled.day.plan.timetable.timetabled[tracked.scheduled.run])


def _update(
    schedule: Schedule, tracked: TrackedRun, stops: list[_Stop], reported: Fields
) -> tuple[str, Fields]:
    trip, network = tracked.trip, schedule.network
    stop_indices, timing = network.patterns[trip.pattern].stops, schedule.timing(trip)
    day, start_s = tracked.scheduled.day.date, tracked.run.start_s - tracked.scheduled.day.origin_s
    has_times = _has_times(tracked)
    if not has_times and (own_s := start_seconds(tracked.start_time)) is not None:
        start_s = own_s
    if start_s < 0:
        day, start_s = day - timedelta(1), start_s + DAY_S
    start_time = gtfs_time(start_s)
    id_ = _entity_id(trip.id, day, start_time if trip.frequencies else None)
    update = reported | {"trip": _descriptor(schedule, trip.id, day, start_time)}
    if not has_times:
        update["trip"]["schedule_relationship"] = "UNSCHEDULED"
    elif tracked.extra:
        # The descriptor names the trip that it copies, which is not changed by it.
        own = {"trip_id": f"{trip.id}-extra-{start_time}", "start_time": start_time}
        update["trip_properties"] = own | {"start_date": f"{day:%Y%m%d}"}
        model = _descriptor(schedule, trip.id, tracked.scheduled.day.date, None)
        if trip.frequencies:
            model["start_time"] = schedule.run_name(tracked.scheduled)[2]
        update["trip"] = model | {"schedule_relationship": "DUPLICATED"}
        id_ = _entity_id(own["trip_id"], day, None)
    update["stop_time_update"] = [
        {
            "stop_sequence": timing.stop_sequence[position],
            "stop_id": network.stops[stop_indices[position]].id,
            "arrival": arrival_s and {"time": arrival_s},
            "departure": departure_s and {"time": departure_s},
            "schedule_relationship": "SCHEDULED" if has_times else "UNSCHEDULED",
        }
        for position, arrival_s, departure_s in stops
    ]
    return id_, update


def _descriptor(schedule: Schedule, trip_id: str, day: date, start_time: str | None) -> Fields:
    """Only a frequency trip needs a `start_time`, and a wrong one would spoil any other."""
    trip = schedule.network.trips[schedule.trip_index[trip_id]]
    return {
        "trip_id": trip_id,
        "route_id": schedule.route_of[trip.pattern],
        "direction_id": schedule.direction_of(trip),
        "start_date": f"{day:%Y%m%d}",
        "start_time": start_time if trip.frequencies else None,
        "schedule_relationship": "SCHEDULED",
    }


def _cancelled(schedule: Schedule, run: RunName, now_s: int) -> Fields | None:
    trip_id, day, start_time = run
    if trip_id not in schedule.trip_index or day is None:
        return None
    trip = schedule.network.trips[schedule.trip_index[trip_id]]
    start_s = start_seconds(start_time) if trip.frequencies else trip.start_s
    if start_s is None:  # It has become a frequency trip since.
        return None
    start_s += day_start_s(day, schedule.network.timezone)
    if start_s + schedule.timing(trip).arrival_s[-1] + CANCELLED_KEPT_S < now_s:
        return None
    return _descriptor(schedule, trip_id, day, start_time) | {"schedule_relationship": "CANCELED"}
