"""A run's events as rows of TIDES stop visits, and of the decision log."""

from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from service.http.answers import local_time
from service.journal.runs import Answered
from unbunch.control.decisions import Reason, Reported

VISIT_COLUMNS = (
    "service_date",
    "trip_id_performed",
    "trip_stop_sequence",
    "scheduled_stop_sequence",
    "trip_id_scheduled",
    "vehicle_id",
    "stop_id",
    "actual_arrival_time",
    "actual_departure_time",
    "departure_load",
)
DECISION_COLUMNS = (
    "entry",
    "stored_at",
    "event_type",
    "event_time",
    "vehicle_id",
    "route_id",
    "trip_id",
    "service_date",
    "stop_id",
    "stop_sequence",
    "status",
    "reason",
    "provisional",
    "advised_hold_s",
    "actual_hold_s",
    "depart_at",
    "departed_at",
    "shadow_hold_s",
    "shadow_reason",
    "proposal_s",
    "calibrated_s",
    "forward_headway_s",
    "backward_headway_s",
    "model",
    "detail",
)
STOOD_DOWN = (Reason.VEHICLE_OUT, Reason.TRIP_CANCELLED)


@dataclass(slots=True)
class _Visit:
    at: Reported
    arrival_s: float | None = None
    ready_s: float | None = None
    departure_s: float | None = None
    load: float | None = None
    held: bool = False


def visit_rows(run: list[Answered], zone: ZoneInfo) -> Iterator[tuple[object, ...]]:
    """A time that was not reported stays empty. Advice never stands in for one."""
    vehicle_id = run[0].event.vehicle_id
    visits = _visits([each for each in run if each.decision.reason not in STOOD_DOWN])
    for order, (sequence, visit) in enumerate(sorted(visits.items()), 1):
        at, arrival_s, departure_s = visit.at, visit.arrival_s, visit.departure_s
        if departure_s is None and not visit.held:
            departure_s = visit.ready_s
        if arrival_s is None and departure_s is None:
            arrival_s = visit.ready_s
        parts = at.trip_id, at.start_s, vehicle_id
        performed = "_".join(str(part) for part in parts if part is not None)
        times = [_time(None if s is None else round(s), zone) for s in (arrival_s, departure_s)]
        load = None if visit.load is None else round(visit.load)
        run_name = at.service_date, performed, order, sequence, at.trip_id
        yield *run_name, vehicle_id, at.stop_id, *times, load


def decision_rows(run: list[Answered], zone: ZoneInfo) -> Iterator[tuple[object, ...]]:
    visits = _visits(run)
    for mark, event, told in run:
        visit = None if told.stop_sequence is None else visits.get(told.stop_sequence)
        departure_s = visit.departure_s if visit else None
        # The moment that this advice counts its hold from.
        ready_s = event.time if event.type == "ready" else None
        if told.depart_at is not None and not told.provisional:
            ready_s = told.depart_at - told.hold_s
        actual_s = None if departure_s is None or ready_s is None else max(departure_s - ready_s, 0)
        yield (
            mark.number,
            _time(mark.stored_s, zone),
            event.type,
            _time(event.time, zone),
            event.vehicle_id,
            told.route_id,
            told.reported.trip_id if told.reported else event.trip_id,
            told.reported.service_date if told.reported else event.service_date,
            told.stop_id,
            told.stop_sequence,
            told.status,
            told.reason,
            told.provisional,
            told.hold_s,
            actual_s,
            _time(told.depart_at, zone),
            _time(departure_s, zone),
            told.shadow_hold_s,
            told.shadow_reason,
            told.proposal_s,
            told.calibrated_s,
            told.forward_headway_s,
            told.backward_headway_s,
            told.model,
            told.detail,
        )


def _visits(run: list[Answered]) -> dict[int, _Visit]:
    """By `stop_sequence`. Of several reports, the first arrival and the last of the rest count."""
    visits: dict[int, _Visit] = {}
    for _, event, told in sorted(run, key=lambda each: each.event.time):
        if (at := told.reported) is None:
            continue
        visit = visits.setdefault(at.stop_sequence, _Visit(at))
        if event.type == "departure":
            visit.departure_s = event.time
        elif event.type == "ready":
            visit.ready_s = event.time
            visit.held |= told.depart_at is not None and told.depart_at > event.time
        elif visit.arrival_s is None:
            visit.arrival_s = event.time
        if event.type != "arrival" and event.load is not None and event.load >= 0:
            visit.load = event.load
    return visits


def _time(time_s: float | None, zone: ZoneInfo) -> str | None:
    return None if time_s is None else local_time(time_s, zone)
