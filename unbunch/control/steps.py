"""Works out what a report comes to: a question for the model, or the reason that there is none."""

from dataclasses import dataclass

from unbunch.control.clocks import EventsClock, WallClock
from unbunch.control.decisions import Reason, Reported, Wait
from unbunch.control.events import EVENT_TYPES, StopEvent
from unbunch.control.hold_checks import CHECKED_HOLD_S, Stay, departure_error_s
from unbunch.control.orders import Hold, place_hold
from unbunch.control.runs import Match, RunRegistry, TrackedRun
from unbunch.core.forecast import earliest_s, end_position, rested_s, wait_kind
from unbunch.core.gaps import observe_spacing
from unbunch.core.network_index import utc_offset_s
from unbunch.core.observation import Observation
from unbunch.core.observing import advice_target, observe, told_wait
from unbunch.core.tables import BREAK, DEPARTURE, LOOKAHEAD_S, NONE, READY, WAITS
from unbunch.network.model import Trip

FleetClock = WallClock | EventsClock


@dataclass(slots=True)
class Step:
    """What an event came to: an observation to be answered, or the reason that there is none."""

    event: StopEvent
    now_s: float
    route_id: str
    stop_id: str
    stop_sequence: int
    run: int = NONE
    """The one that was reported on, and the one that is advised."""
    advised_run: int = NONE
    next_trip_id: str | None = None
    observation: Observation | None = None
    reason: Reason = Reason.POLICY
    stay: Stay | None = None
    reported: Reported | None = None
    history: bool = False
    """The bus has since reported from further on."""
    wait: Wait | None = None
    """At a stop where the bus is not advised."""
    provisional: bool = False
    """The bus has yet to come to that stop."""
    hold: Hold | None = None

    @property
    def followed(self) -> bool | None:
        return self.stay.passed if self.stay and self.stay.hold_s >= CHECKED_HOLD_S else None


def question_step(
    registry: RunRegistry, clock: FleetClock, event: StopEvent, tracked: TrackedRun, spacing: bool
) -> Step:
    """What is to be decided for a bus, where it last reported."""
    fleet = registry.fleet
    if registry.commands and (ordered := ordered_step(registry, clock, event, tracked)):
        return ordered
    index, asked = advice_target(fleet, tracked.index)
    if asked == NONE:
        return _unadvised(registry, clock, event, tracked)

    advised, obs = registry.tracked_runs[index], Observation()
    advised.run.clock_offset_s = utc_offset_s(registry.schedule.zone, event.time)
    observe(fleet, index, asked, event.time, obs)
    if spacing:
        observe_spacing(fleet, index, obs)
    step = _step(registry, clock, event, advised.trip, asked)
    step.run, step.advised_run, step.observation = tracked.index, index, obs
    if advised is not tracked:
        step.next_trip_id = advised.trip.id
    return step


def ordered_step(
    registry: RunRegistry, clock: FleetClock, event: StopEvent, tracked: TrackedRun
) -> Step | None:
    """For a bus that a dispatcher holds, or has taken off its trip."""
    if command := registry.commands.held.get(event.vehicle_id):
        list_next_run(registry, tracked, event.time)
    if registry.is_uncovered(tracked):
        step = _step(registry, clock, event, tracked.trip, tracked.run.position)
        step.reason = Reason.REASSIGNED
    elif hold := command and place_hold(registry, command, event.time):
        step = _step(registry, clock, event, hold.tracked.trip, hold.position)
        step.hold, step.provisional = hold, hold.position > hold.tracked.run.position
        step.next_trip_id = None if hold.tracked is tracked else hold.tracked.trip.id
    else:
        return None
    step.run = tracked.index
    return step


def _unadvised(
    registry: RunRegistry, clock: FleetClock, event: StopEvent, tracked: TrackedRun
) -> Step:
    """With no control stop to ask about, a bus is told of its wait: here, or the next."""
    fleet, run = registry.fleet, tracked.run
    index, position = told_wait(fleet, tracked.index)
    about = registry.tracked_runs[index]
    position = max(position, about.run.position)
    step = _step(registry, clock, event, about.trip, position)
    step.run, step.provisional = tracked.index, position > about.run.position
    step.next_trip_id = None if about is tracked else about.trip.id
    ended = run.position + (run.kind == DEPARTURE) >= end_position(run)
    step.reason = Reason.LAST_STOP if ended else Reason.NOT_CONTROL_STOP
    if not ended and fleet.visits.skipped[about.run.first_visit + position]:
        step.reason = Reason.STOP_CLOSED
    if step.provisional:
        until_s = earliest_s(fleet, about.run, position)
        step.wait = wait_of(wait_kind(fleet, about.run, position), until_s)
        breaks = about is tracked and fleet.visits.break_s[run.first_visit + position] > 0
        if breaks and (free_s := rested_s(fleet, run, position, event.time)) > until_s:
            step.wait = wait_of(BREAK, free_s)
    else:
        step.wait = wait_of(run.wait, run.ready_s)
    return step


def revision_step(
    registry: RunRegistry, clock: FleetClock, on: TrackedRun, tracked: TrackedRun, obs: Observation
) -> Step:
    """For the bus that is `on` a run, about that run or its next."""
    step = _step(registry, clock, repeated_event(on, obs.now_s), tracked.trip, obs.position)
    step.run, step.advised_run, step.observation = on.index, tracked.index, obs
    step.next_trip_id = None if on is tracked else tracked.trip.id
    step.reported = reported_at(
        registry, Match(tracked.scheduled, tracked.trip, obs.position, tracked)
    )
    return step


def skipped_step(
    registry: RunRegistry, clock: FleetClock, event: StopEvent, match: Match, reason: Reason
) -> Step:
    step = _step(registry, clock, event, match.trip, match.position)
    step.reason = reason
    return step


def _step(
    registry: RunRegistry, clock: FleetClock, event: StopEvent, trip: Trip, position: int
) -> Step:
    return Step(event, clock.now_s or event.time, *_names(registry, trip, position))


def _names(registry: RunRegistry, trip: Trip, position: int) -> tuple[str, str, int]:
    """The route, the stop and the `stop_sequence`."""
    schedule = registry.schedule
    network = schedule.network
    return (
        schedule.route_of[trip.pattern],
        network.stops[network.patterns[trip.pattern].stops[position]].id,
        network.timings[trip.timing].stop_sequence[position],
    )


def reported_at(registry: RunRegistry, match: Match) -> Reported:
    network, trip, day = registry.schedule.network, match.trip, match.scheduled.day
    start_s = match.extra_start_s
    if match.tracked and match.tracked.extra:
        start_s = match.tracked.run.start_s
    elif start_s is None and trip.frequencies:
        start_s = match.scheduled.start_s
    return Reported(
        day.date,
        trip.id,
        None if start_s is None else round(start_s - day.origin_s),
        network.stops[network.patterns[trip.pattern].stops[match.position]].id,
        network.timings[trip.timing].stop_sequence[match.position],
    )


def stay_before(registry: RunRegistry, event: StopEvent, match: Match) -> Stay | None:
    bus = registry.buses.get(event.vehicle_id)
    if not bus or bus.current is not match.tracked or not (decision := bus.advice):
        return None
    run, ready_s = bus.current.run, decision.ready_at
    if ready_s is None and decision.depart_at is not None:  # From an older journal.
        ready_s = decision.depart_at - decision.hold_s
    if match.position != run.position or decision.provisional or ready_s is None:
        return None
    if (decision.depart_at or ready_s) < ready_s:  # It was told to leave early.
        return None
    error_s = departure_error_s(event.time, event.interpolated_over_s)
    return Stay(decision.hold_s, event.time - ready_s, error_s, run.kind == READY)


def list_next_run(registry: RunRegistry, tracked: TrackedRun, time_s: float) -> None:
    """It may be on another line, whose runs and common lines its advice needs."""
    if tracked.run.next_start_s <= time_s + LOOKAHEAD_S:
        onward = registry.blocks.after(tracked.scheduled)
        pattern = onward.day.plan.timetable.pattern[onward.run]
        for line in registry.schedule.watched_lines[registry.schedule.line_of[pattern]]:
            registry.list_scheduled(line, time_s)


def repeated_event(tracked: TrackedRun, now_s: float) -> StopEvent:
    """A bus is advised anew as if it had sent its latest report again."""
    return StopEvent(EVENT_TYPES[tracked.run.kind], now_s, tracked.vehicle_id or "")


def wait_of(wait: int, until: float) -> Wait | None:
    return Wait(name, until) if (name := WAITS[wait]) else None
