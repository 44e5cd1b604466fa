"""A fleet's state, as a fold over events and the decisions that they were given.

A step is `admit`, `apply` and `record`. Only `record` needs the decision, so a journal of events
and decisions rebuilds the state without any model.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from unbunch.control.assignment import assign_run, is_history
from unbunch.control.clocks import JUMP_S, LONG_JUMP_S, MAX_QUORUM, EventsClock, WallClock
from unbunch.control.connections import IsShadowed, list_met_runs, onward_runs, review_waits
from unbunch.control.decisions import Decision, Reason, Reported, Wait, lapsed, withheld
from unbunch.control.events import EVENT_TYPES, KINDS, StopEvent
from unbunch.control.hold_checks import CHECKED_HOLD_S, RecentHolds, Stay, departure_error_s
from unbunch.control.matching import Unusable, match_event
from unbunch.control.orders import Hold, end_past_commands, follow_report, forget_advice, place_hold
from unbunch.control.regularity import Regularity
from unbunch.control.retries import FirstAnswers
from unbunch.control.ridership_estimate import RidershipEstimate
from unbunch.control.runs import KEEP_S, STEP_S, Match, RunRegistry, TrackedRun
from unbunch.control.schedule import Schedule
from unbunch.core.forecast import earliest_s, end_position, rested_s, wait_kind
from unbunch.core.gaps import observe_spacing
from unbunch.core.links import set_holding
from unbunch.core.network_index import utc_offset_s
from unbunch.core.observation import Observation
from unbunch.core.observing import advice_target, observe, told_wait
from unbunch.core.revision import mark_waiting, next_revision
from unbunch.core.tables import (
    BREAK,
    DAY_S,
    DEPARTURE,
    LOOKAHEAD_S,
    NEVER,
    NONE,
    READY,
    WAITS,
)
from unbunch.core.tracking import record_advice, record_report
from unbunch.dispatch.commands import UNDO, Command
from unbunch.network.model import Trip

MAX_VEHICLES = 20_000
MAX_LINE_RUNS = 2000
"""On one route and direction, the last hour's and the next half-hour's included."""
LATEST_S = 1e10
"""In the year 2286. A larger time is in milliseconds."""
_OFF_FOR_THE_LINE = frozenset({Reason.PAUSED, Reason.SHADOW, Reason.OUTSIDE_HOURS})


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


class FleetState:
    def __init__(
        self,
        schedule: Schedule,
        wall: bool,
        ridership: bool = False,
        spacing: bool = False,
    ) -> None:
        """`ridership` and `spacing` are estimates that cost time, and that few models read."""
        self._spacing = spacing
        self.registry = RunRegistry(schedule)
        self.commands = self.registry.commands
        self.ridership = RidershipEstimate(self.registry) if ridership else None
        self.clock = WallClock() if wall else EventsClock()
        self.answers = FirstAnswers()
        self.regularity = Regularity()
        self.recent_holds = RecentHolds()
        self.set_aside: dict[str, StopEvent] = {}
        """By vehicle: its latest report, if a command kept that from being tracked."""
        self.expired_at_s = -NEVER

    @property
    def _schedule(self) -> Schedule:
        return self.registry.schedule

    def admit(self, event: StopEvent, wall_s: float | None) -> Match:
        """Raises Unusable for an event that must be rejected. Only time passes here."""
        if wall_s is not None:
            self.clock.now_s = wall_s
        now_s, registry = self.clock.now_s, self.registry
        if (
            now_s is not None
            and abs(now_s - self.expired_at_s) >= STEP_S
            and registry.expire(now_s)
        ):
            self.set_aside = {
                id_: kept for id_, kept in self.set_aside.items() if abs(kept.time - now_s) < KEEP_S
            }
            end_past_commands(registry, now_s)
            self.expired_at_s = now_s
        if not 0 <= event.time < LATEST_S:
            raise Unusable(Reason.TIME_FAR_FROM_CLOCK, "its time is not in POSIX seconds")
        # Before the match, which would build the timetable of a wrong date.
        if isinstance(clock := self.clock, WallClock) and (objection := clock.objection(event)):
            raise Unusable(Reason.TIME_FAR_FROM_CLOCK, objection)
        match = match_event(registry, event)
        if event.vehicle_id not in registry.buses and len(registry.buses) >= MAX_VEHICLES:
            raise Unusable(Reason.FLEET_FULL, f"the limit of {MAX_VEHICLES:,} vehicles is reached")
        line = self._schedule.line_of[match.trip.pattern]
        if match.tracked is None and len(registry.by_line[line]) >= MAX_LINE_RUNS:
            raise Unusable(Reason.FLEET_FULL, f"the line has its limit of {MAX_LINE_RUNS:,} runs")
        if isinstance(clock, EventsClock):
            vouched = now_s is not None and self._bears_out_jump(event, match, now_s)
            if objection := clock.objection(event, vouched, self._count_buses):
                raise Unusable(Reason.TIME_FAR_FROM_CLOCK, objection)
        # Only now, or a bus with a wrong clock could end them.
        return match_event(registry, event) if self.end_commands(clock.now_s) else match

    def apply(self, event: StopEvent, match: Match, is_shadowed: IsShadowed | None = None) -> Step:
        """With no `is_shadowed`, the bus's waits for feeders are left as they are."""
        if event.vehicle_id in self.commands.vehicles_out:
            return self._set_aside(event, match, Reason.VEHICLE_OUT)
        extra = match.tracked.extra if match.tracked else match.extra_start_s is not None
        if not extra and self.registry.is_cancelled(match.scheduled):
            return self._set_aside(event, match, Reason.TRIP_CANCELLED)
        stay = self._stay(event, match) if event.type == "departure" else None
        step = self._track(event, match, is_shadowed)
        if not step.history:
            step.stay = stay
            self.set_aside.pop(event.vehicle_id, None)
            if stay:
                self.recent_holds.count(
                    self._schedule.route_of[match.trip.pattern], event.time, stay
                )
        step.reported = self._reported(match)
        return step

    def obey(self, command: Command, lift: bool = False) -> list[TrackedRun]:
        """A bus that a command brings back is put where it has since reported from.

        With `lift`, the command stands and is ended. Gives the runs that it may have changed.
        """
        changed = self.registry.obey(command, lift)
        type_ = UNDO.get(command.type) if lift else command.type
        if type_ == "reinstate_trip":
            for event in list(self.set_aside.values()):
                if event.trip_id in (command.trip_id, None):
                    self._take_back(event)
        elif type_ == "return_vehicle" and command.vehicle_id in self.set_aside:
            self._take_back(self.set_aside[command.vehicle_id])
        return changed

    def end_commands(self, now_s: float | None) -> bool:
        """Those whose `until` has come. Gives whether there were any."""
        if now_s is None or now_s < self.commands.next_end_s:
            return False
        ended = self.commands.ended(now_s)
        for command in ended:
            self.obey(command, lift=True)
        return bool(ended)

    def outdated(
        self, changed: Iterable[TrackedRun], vehicle_id: str | None, now_s: float
    ) -> Iterator[Step]:
        """After a command, the buses whose advice must be for another stop, or by another hand.

        `vehicle_id` is one that needs new advice in any case. Record each before taking the next.
        """
        registry = self.registry
        held = (
            each.current for id_ in self.commands.held if (each := registry.buses.get(id_ or ""))
        )
        for tracked in dict.fromkeys((*changed, *held)):
            id_, run = tracked.vehicle_id or "", tracked.run
            bus = registry.buses.get(id_)
            if not bus or bus.current is not tracked or not (told := bus.advice) or run.closed:
                continue
            if id_ in self.set_aside or not registry.is_on(tracked, id_):
                continue
            self._list_next_run(tracked, now_s)
            step = self._question(_repeated(tracked, now_s), tracked)
            asked = step.observation is not None or step.hold is not None
            now = step.stop_sequence, step.next_trip_id, asked
            was = told.stop_sequence, told.next_trip_id, told.ready_at is not None
            if now != was or id_ == vehicle_id:
                forget_advice(registry, tracked)
                yield self._ask_again(tracked, now_s)

    def changed_waits(self, reporter: int, now_s: float, is_shadowed: IsShadowed) -> Iterator[Step]:
        """The buses whose wait for a feeder a run's report has changed, or with NONE a command.

        Record each before taking the next.
        """
        registry = self.registry
        runs = (
            [each for each in registry.tracked_runs.values() if each.run.connects]
            if reporter == NONE
            else onward_runs(registry, registry.tracked_runs[reporter])
        )
        for onward in runs:
            on = review_waits(registry, onward, now_s, is_shadowed)
            bus = registry.buses.get(on.vehicle_id or "") if on else None
            if bus and bus.current is on:
                yield self._ask_again(bus.current, now_s)

    def _ask_again(self, tracked: TrackedRun, now_s: float) -> Step:
        step = self._question(_repeated(tracked, now_s), tracked)
        about = self.registry.tracked_runs[tracked.run.next] if step.next_trip_id else tracked
        (position,) = self._schedule.positions(about.trip, None, step.stop_sequence)
        step.reported = self._reported(Match(about.scheduled, about.trip, position, about))
        return step

    def _set_aside(self, event: StopEvent, match: Match, reason: Reason) -> Step:
        kept = self.set_aside.get(event.vehicle_id)
        if event.time >= kept.time if kept else len(self.set_aside) < MAX_VEHICLES:
            self.set_aside[event.vehicle_id] = event
        return self._skip(event, match, reason)

    def _take_back(self, event: StopEvent) -> None:
        del self.set_aside[event.vehicle_id]
        try:
            step = self.apply(event, match_event(self.registry, event))
        except Unusable:
            return
        if (bus := self.registry.buses.get(event.vehicle_id)) and bus.advice:
            if event.vehicle_id in self.set_aside:  # Another command still stands.
                bus.advice = withheld(bus.advice, step.reason)
            else:
                run = bus.current.run
                bus.advice = lapsed(replace(bus.advice, wait=wait_of(run.wait, run.ready_s)))

    def record(self, step: Step, decision: Decision) -> None:
        if step.observation:
            self._record_advice(step.advised_run, step.observation, decision)
        bus = self.registry.buses.get(step.event.vehicle_id)
        if bus and not step.history:
            bus.advice = replace(decision, revised=None) if decision.revised else decision

    def revisions(self, pattern: int, reporter: int, now_s: float) -> Iterator[Step]:
        """After a run's report, or with NONE a command. Record each before taking the next."""
        registry = self.registry
        if not mark_waiting(registry.fleet, pattern, reporter, now_s):
            return
        while (
            index := next_revision(registry.fleet, pattern, now_s, obs := Observation())
        ) != NONE:
            tracked = registry.tracked_runs[index]
            on = registry.tracked_runs[tracked.run.previous] if obs.provisional else tracked
            bus = registry.buses.get(on.vehicle_id or "")
            if bus and bus.current is on:
                if self._spacing:
                    observe_spacing(registry.fleet, index, obs)
                yield self._revision(on, tracked, obs)

    def replay_revisions(self, given: Iterable[Decision], now_s: float) -> None:
        """Record those that `revisions` does not find again, under another timetable or limits."""
        for decision in given:
            bus = self.registry.buses.get(decision.vehicle_id or "")
            if not bus or bus.advice is decision:
                continue
            if decision.forward_target_s is None:  # The model had no say in it.
                bus.advice = decision
                self._ordered(_repeated(bus.current, now_s), bus.current)
                continue
            on, obs, fleet = bus.current, Observation(), self.registry.fleet
            if self.registry.is_on(on, decision.vehicle_id or ""):
                index, position = (
                    advice_target(fleet, on.index)
                    if decision.provisional
                    else (on.index, on.run.position)
                )
                if position in (NONE, on.run.last_position if index == on.index else NONE):
                    continue
                observe(fleet, index, position, now_s, obs)
                revision = self._revision(on, self.registry.tracked_runs[index], obs)
                if revision.stop_id == decision.stop_id:
                    self.record(revision, decision)

    def _revision(self, on: TrackedRun, tracked: TrackedRun, obs: Observation) -> Step:
        """For the bus that is `on` a run, about that run or its next."""
        step = self._step(_repeated(on, obs.now_s), tracked.trip, obs.position)
        step.run, step.advised_run, step.observation = on.index, tracked.index, obs
        step.next_trip_id = None if on is tracked else tracked.trip.id
        step.reported = self._reported(
            Match(tracked.scheduled, tracked.trip, obs.position, tracked)
        )
        return step

    def _record_advice(self, index: int, obs: Observation, decision: Decision) -> None:
        if tracked := self.registry.tracked_runs.get(index):
            depart_at_s = obs.ready_s if decision.depart_at is None else decision.depart_at
            hold_s = decision.shadow_hold_s or decision.hold_s
            begun = obs.revising and obs.advised_s > 0  # Such a hold stays issued, if it was.
            if decision.shadow_hold_s and not begun:
                tracked.unissued |= {obs.position}
            elif tracked.unissued and decision.hold_s:
                tracked.unissued -= {obs.position}
            if decision.reason not in _OFF_FOR_THE_LINE:
                self.registry.fleet.lines[obs.line].holding = True
            elif not self.commands.is_vehicle_paused(decision.vehicle_id):
                self.stop_holding(self.registry.fleet.runs[index].pattern)
            record_advice(self.registry.fleet, index, obs, depart_at_s, hold_s)

    def stop_holding(self, pattern: int) -> None:
        """The buses of a pattern's line are not told their holds, so the forecast expects none."""
        fleet = self.registry.fleet
        set_holding(fleet, fleet.lines[self._schedule.line_of[pattern]], pattern, False)

    def _reported(self, match: Match) -> Reported:
        network, trip, day = self._schedule.network, match.trip, match.scheduled.day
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

    def _stay(self, event: StopEvent, match: Match) -> Stay | None:
        bus = self.registry.buses.get(event.vehicle_id)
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

    def _track(self, event: StopEvent, match: Match, is_shadowed: IsShadowed | None) -> Step:
        registry, position, kind = self.registry, match.position, KINDS[event.type]
        fleet, stale = registry.fleet, self.clock.is_stale(event.time)
        counts = _count(event.load), _count(event.waiting)
        if is_history(registry, event, match, stale):
            if match.tracked and match.tracked.vehicle_id == event.vehicle_id:
                record_report(fleet, match.tracked.index, position, kind, event.time, *counts)
            ended = position == len(self._schedule.timing(match.trip).stop_sequence) - 1
            step = self._skip(event, match, Reason.LAST_STOP if ended else Reason.OUT_OF_ORDER)
            step.history = True
            return step

        tracked, deadline_s = assign_run(registry, event, match, stale)
        run, before = tracked.run, tracked.run.position
        for line in self._schedule.watched_lines[run.line]:
            registry.list_scheduled(line, event.time)
        if not record_report(fleet, tracked.index, position, kind, event.time, *counts):
            step = self._skip(event, match, Reason.OUT_OF_ORDER)
            step.history = True
            return step
        run.deadline_s = min(run.deadline_s, deadline_s)
        registry.buses[event.vehicle_id].time_s = event.time
        if self.ridership:
            self.ridership.note_passage(
                run, position if before == NONE else min(before + 1, position)
            )
        if self.commands:
            follow_report(registry, tracked)
        if stale:
            return self._skip(event, match, Reason.STALE)
        if fleet.limits[run.line].terminal_dispatch or run.connects:
            self._list_next_run(tracked, event.time)
        if run.connects and is_shadowed:
            list_met_runs(registry, tracked, event.time)
            for each in filter(None, (tracked, registry.tracked_runs.get(run.next))):
                review_waits(registry, each, event.time, is_shadowed)
        step = self._question(event, tracked)
        if (obs := step.observation) is None or step.next_trip_id is not None:
            return step
        # A forecast headway is counted only for a feed that gives nothing better.
        if obs.position > tracked.measured and (position > before or obs.position == position):
            tracked.measured = obs.position
            self.regularity.count(step.route_id, obs)
        return step

    def _question(self, event: StopEvent, tracked: TrackedRun) -> Step:
        """What is to be decided for a bus, where it last reported."""
        registry, fleet = self.registry, self.registry.fleet
        if self.commands and (ordered := self._ordered(event, tracked)):
            return ordered
        index, asked = advice_target(fleet, tracked.index)
        if asked == NONE:
            return self._unadvised(event, tracked)

        advised, obs = registry.tracked_runs[index], Observation()
        advised.run.clock_offset_s = utc_offset_s(self._schedule.zone, event.time)
        observe(fleet, index, asked, event.time, obs)
        if self._spacing:
            observe_spacing(fleet, index, obs)
        step = self._step(event, advised.trip, asked)
        step.run, step.advised_run, step.observation = tracked.index, index, obs
        if advised is not tracked:
            step.next_trip_id = advised.trip.id
        return step

    def _ordered(self, event: StopEvent, tracked: TrackedRun) -> Step | None:
        """For a bus that a dispatcher holds, or has taken off its trip."""
        if command := self.commands.held.get(event.vehicle_id):
            self._list_next_run(tracked, event.time)
        if self.registry.is_uncovered(tracked):
            step = self._step(event, tracked.trip, tracked.run.position)
            step.reason = Reason.REASSIGNED
        elif hold := command and place_hold(self.registry, command, event.time):
            step = self._step(event, hold.tracked.trip, hold.position)
            step.hold, step.provisional = hold, hold.position > hold.tracked.run.position
            step.next_trip_id = None if hold.tracked is tracked else hold.tracked.trip.id
        else:
            return None
        step.run = tracked.index
        return step

    def _unadvised(self, event: StopEvent, tracked: TrackedRun) -> Step:
        """With no control stop to ask about, a bus is told of its wait: here, or the next."""
        fleet, run = self.registry.fleet, tracked.run
        index, position = told_wait(fleet, tracked.index)
        about = self.registry.tracked_runs[index]
        position = max(position, about.run.position)
        step = self._step(event, about.trip, position)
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

    def _list_next_run(self, tracked: TrackedRun, time_s: float) -> None:
        """It may be on another line, whose runs and common lines its advice needs."""
        if tracked.run.next_start_s <= time_s + LOOKAHEAD_S:
            onward = self.registry.blocks.after(tracked.scheduled)
            pattern = onward.day.plan.timetable.pattern[onward.run]
            for line in self._schedule.watched_lines[self._schedule.line_of[pattern]]:
                self.registry.list_scheduled(line, time_s)

    def _count_buses(self, from_s: float, until_s: float) -> int:
        heard = (1 for bus in self.registry.buses.values() if from_s <= bus.time_s <= until_s)
        return sum(islice(heard, 2 * MAX_QUORUM))

    def _bears_out_jump(self, event: StopEvent, match: Match, now_s: float) -> bool:
        """Whether a jump in time has support: the timetable's, or that of the bus's last report."""
        jump_s, buses = event.time - now_s, self.registry.buses
        if not buses or not JUMP_S < jump_s <= LONG_JUMP_S:
            return not buses
        bus = buses.get(event.vehicle_id)
        if bus and (len(buses) == 1 or abs(event.time - bus.time_s) <= JUMP_S):
            return True
        if match.guessed or event.service_date not in (None, match.scheduled.day.date):
            return False
        if bus and bus.current.trip is match.trip and match.position > bus.current.run.position:
            return False  # The same trip, exactly a day on.
        offset_s = self._schedule.timing(match.trip).departure_s[match.position]
        if abs(event.time - match.scheduled.start_s - offset_s) > JUMP_S:
            return False
        # A clock that is wrong by whole days fits the timetable too, so service must have ended.
        return jump_s < DAY_S - 2 * JUMP_S or not self._schedule.runs_under_way(now_s + JUMP_S)

    def _step(self, event: StopEvent, trip: Trip, position: int) -> Step:
        return Step(event, self.clock.now_s or event.time, *self._names(trip, position))

    def _names(self, trip: Trip, position: int) -> tuple[str, str, int]:
        """The route, the stop and the `stop_sequence`."""
        schedule = self.registry.schedule
        network = schedule.network
        return (
            schedule.route_of[trip.pattern],
            network.stops[network.patterns[trip.pattern].stops[position]].id,
            network.timings[trip.timing].stop_sequence[position],
        )

    def _skip(self, event: StopEvent, match: Match, reason: Reason) -> Step:
        step = self._step(event, match.trip, match.position)
        step.reason = reason
        return step


def _repeated(tracked: TrackedRun, now_s: float) -> StopEvent:
    """A bus is advised anew as if it had sent its latest report again."""
    return StopEvent(EVENT_TYPES[tracked.run.kind], now_s, tracked.vehicle_id or "")


def wait_of(wait: int, until: float) -> Wait | None:
    return Wait(name, until) if (name := WAITS[wait]) else None


def _count(reported: float | None) -> float:
    return reported if reported is not None and 0 <= reported < math.inf else NONE
