"""The example requests of `/docs`, made from the served timetable. None changes the live fleet."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from service.answers import local_time
from service.http.bodies import Body, CommandBody, EventBatch, ObservationBatch
from service.http.dry_run import try_events
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision, Status
from unbunch.control.events import StopEvent
from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.network.calendar import calendars_on
from unbunch.scenarios.scenario import simulated_date

PATTERNS_TRIED = 20
TIMES_OF_DAY = (0.5, 0.25, 0.75)
"""As shares of a pattern's trips, since a route may be held only at some hours."""
GAP_SHARE, EARLY_SHARE = 0.2, 0.4
"""Of the scheduled headway: how closely the example's bus follows its leader, and how early."""
DRY_RUN = (
    "`dry_run` has an empty fleet answer this, and the live fleet is left alone. "
    "Leave it out of real requests."
)
OBSERVATION = {
    "forward_headway_s": 95,
    "backward_headway_s": 410,
    "forward_target_s": 270,
    "backward_target_s": 270,
    "load": 41,
    "capacity": 70,
    "arrival_rate": 0.02,
    "day_fraction": 0.3,
}


class Examples(NamedTuple):
    requests: dict[type[Body], dict[str, dict[str, Any]]]
    """OpenAPI's example objects, by title."""
    answer: list[Decision]
    """To the first example of events."""


def make_examples(live: Controller, today: date) -> Examples:
    """They are of `today`, unless no trip runs on it."""
    schedule = live.schedule
    day = today if calendars_on(live.network, today) else simulated_date(live.network)
    events, answer = _best_pair(live, day)
    bus = events[-1]
    trip = schedule.trip_on(bus.trip_id, day) or live.network.trips[0]
    route_id = schedule.route_of[trip.pattern]
    line = {"route_id": route_id, "direction_id": live.network.patterns[trip.pattern].direction_id}
    run = {"trip_id": trip.id, "service_date": str(day), "start_time": bus.start_time}
    by_trip = [
        _event(each, schedule, trip_id=each.trip_id, start_time=each.start_time)
        | {"stop_sequence": each.stop_sequence}
        for each in events
    ]
    by_route = [_event(each, schedule, **line) for each in events]
    requests: dict[type[Body], dict[str, dict[str, Any]]] = {
        EventBatch: {
            "A late bus leaves, and the next is close behind it": _dry(events=by_trip),
            "The same, where only route and stop are known": _dry(events=by_route),
        },
        ObservationBatch: {
            "A bus close behind its leader": {"value": {"observations": [OBSERVATION]}}
        },
        CommandBody: {
            "Pause a route": _dry(type="pause", route_id=route_id),
            "Resume everything": _dry(type="resume"),
            "Cancel a trip": _dry(type="cancel_trip", **run),
            "Take a vehicle out": _dry(type="remove_vehicle", vehicle_id=bus.vehicle_id),
        },
    }
    return Examples(requests, answer)


def _best_pair(live: Controller, day: date) -> tuple[list[StopEvent], list[Decision]]:
    """The first whose second bus is held under the served model and rules, or else advised."""
    tried = []
    for events in _bunched_pairs(live.schedule, day):
        answer = try_events(live, events)
        if answer[-1].hold_s > 0:
            return events, answer
        tried.append((events, answer))
    return max(tried, key=lambda each: each[1][-1].status is Status.ADVISED)


def _bunched_pairs(schedule: Schedule, date_: date) -> Iterator[list[StopEvent]]:
    """On the busiest patterns that have a control stop, and then on those that have none."""
    day = schedule.service_day(date_)
    runs = day.plan.by_pattern
    controls = {pattern: _control_positions(schedule, pattern) for pattern in runs}
    ranked = sorted(runs, key=lambda pattern: (not controls[pattern], -len(runs[pattern])))
    for pattern in ranked[:PATTERNS_TRIED]:
        positions = controls[pattern] or [0]
        position = positions[len(positions) // 2]
        for share in TIMES_OF_DAY:
            first = int(share * (len(runs[pattern]) - 1))
            *ahead, bus = (
                _ready(schedule, ScheduledRun(day, run), position, f"example-{number}")
                for number, run in enumerate(runs[pattern][first : first + 2], 1)
            )
            # With only one trip in the day, the bus has no leader.
            yield _bunched(ahead[0], bus, at_terminal=position == 0) if ahead else [bus]


def _control_positions(schedule: Schedule, pattern: int) -> list[int]:
    """But for stops that are served twice, which a `stop_id` alone does not name."""
    route_id, last = schedule.route_of[pattern], len(schedule.network.patterns[pattern].stops) - 1
    return [
        position
        for stop_id, (position, *again) in schedule.stop_positions[pattern].items()
        if not again and position < last and (route_id, stop_id) in schedule.control_stops
    ]


def _ready(schedule: Schedule, run: ScheduledRun, position: int, vehicle_id: str) -> StopEvent:
    """On time."""
    network = schedule.network
    trip = network.trips[run.trip]
    timing = schedule.timing(trip)
    return StopEvent(
        "ready",
        round(run.start_s + timing.departure_s[position]),
        vehicle_id,
        trip.id,
        start_time=schedule.run_name(run)[2],
        stop_id=network.stops[network.patterns[trip.pattern].stops[position]].id,
        stop_sequence=timing.stop_sequence[position],
    )


def _bunched(leader: StopEvent, bus: StopEvent, at_terminal: bool) -> list[StopEvent]:
    """The leader is late, and on the road the bus is early too."""
    headway_s = bus.time - leader.time
    ready_s = bus.time - (0.0 if at_terminal else EARLY_SHARE * headway_s)
    left = replace(leader, type="departure", time=round(ready_s - GAP_SHARE * headway_s))
    return [left, replace(bus, time=round(ready_s))]


def _event(event: StopEvent, schedule: Schedule, **run: object) -> dict[str, object]:
    time = local_time(event.time, schedule.zone)
    return _given(
        type=event.type, time=time, vehicle_id=event.vehicle_id, **run, stop_id=event.stop_id
    )


def _dry(**body: object) -> dict[str, Any]:
    return {"description": DRY_RUN, "value": _given(dry_run=True, **body)}


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
