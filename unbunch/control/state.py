"""A fleet's state, as a fold over events and the decisions that they were given.

A step is `admit`, `apply` and `record`. Only `record` needs the decision, so a journal of events
and decisions rebuilds the state without any model.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from unbunch.control.assignment import assign_run, is_history
from unbunch.control.clocks import JUMP_S, LONG_JUMP_S, MAX_QUORUM, EventsClock, WallClock
from unbunch.control.connections import IsShadowed, list_met_runs, onward_runs, review_waits
from unbunch.control.decisions import Decision, Reason, lapsed, withheld
from unbunch.control.events import KINDS, StopEvent
from unbunch.control.hold_checks import RecentHolds
from unbunch.control.matching import Unusable, match_event
from unbunch.control.orders import end_past_commands, follow_report, forget_advice
from unbunch.control.regularity import Regularity
from unbunch.control.retries import FirstAnswers
from unbunch.control.ridership_estimate import RidershipEstimate
from unbunch.control.runs import KEEP_S, STEP_S, Match, RunRegistry, TrackedRun
from unbunch.control.schedule import Schedule
from unbunch.control.steps import (
    Step,
    list_next_run,
    ordered_step,
    question_step,
    repeated_event,
    reported_at,
    revision_step,
    skipped_step,
    stay_before,
    wait_of,
)
from unbunch.core.gaps import observe_spacing
from unbunch.core.links import set_holding
from unbunch.core.observation import Observation
from unbunch.core.observing import advice_target, observe
from unbunch.core.revision import mark_waiting, next_revision
from unbunch.core.tables import (
    DAY_S,
    NEVER,
    NONE,
)
from unbunch.core.tracking import record_advice, record_report
from unbunch.dispatch.commands import UNDO, Command

MAX_VEHICLES = 20_000
MAX_LINE_RUNS = 2000
"""On one route and direction, the last hour's and the next half-hour's included."""
LATEST_S = 1e10
"""In the year 2286. A larger time is in milliseconds."""
_OFF_FOR_THE_LINE = frozenset({Reason.PAUSED, Reason.SHADOW, Reason.OUTSIDE_HOURS})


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
        stay = stay_before(self.registry, event, match) if event.type == "departure" else None
        step = self._track(event, match, is_shadowed)
        if not step.history:
            step.stay = stay
            self.set_aside.pop(event.vehicle_id, None)
            if stay:
                self.recent_holds.count(
                    self._schedule.route_of[match.trip.pattern], event.time, stay
                )
        step.reported = reported_at(self.registry, match)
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
            list_next_run(self.registry, tracked, now_s)
            step = question_step(
                self.registry, self.clock, repeated_event(tracked, now_s), tracked, self._spacing
            )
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
        step = question_step(
            self.registry, self.clock, repeated_event(tracked, now_s), tracked, self._spacing
        )
        about = self.registry.tracked_runs[tracked.run.next] if step.next_trip_id else tracked
        (position,) = self._schedule.positions(about.trip, None, step.stop_sequence)
        step.reported = reported_at(
            self.registry, Match(about.scheduled, about.trip, position, about)
        )
        return step

    def _set_aside(self, event: StopEvent, match: Match, reason: Reason) -> Step:
        kept = self.set_aside.get(event.vehicle_id)
        if event.time >= kept.time if kept else len(self.set_aside) < MAX_VEHICLES:
            self.set_aside[event.vehicle_id] = event
        return skipped_step(self.registry, self.clock, event, match, reason)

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
                yield revision_step(self.registry, self.clock, on, tracked, obs)

    def replay_revisions(self, given: Iterable[Decision], now_s: float) -> None:
        """Record those that `revisions` does not find again, under another timetable or limits."""
        for decision in given:
            bus = self.registry.buses.get(decision.vehicle_id or "")
            if not bus or bus.advice is decision:
                continue
            if decision.forward_target_s is None:  # The model had no say in it.
                bus.advice = decision
                ordered_step(
                    self.registry, self.clock, repeated_event(bus.current, now_s), bus.current
                )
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
                revision = revision_step(
                    self.registry, self.clock, on, self.registry.tracked_runs[index], obs
                )
                if revision.stop_id == decision.stop_id:
                    self.record(revision, decision)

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

    def _track(self, event: StopEvent, match: Match, is_shadowed: IsShadowed | None) -> Step:
        registry, position, kind = self.registry, match.position, KINDS[event.type]
        fleet, stale = registry.fleet, self.clock.is_stale(event.time)
        counts = _count(event.load), _count(event.waiting)
        if is_history(registry, event, match, stale):
            if match.tracked and match.tracked.vehicle_id == event.vehicle_id:
                record_report(fleet, match.tracked.index, position, kind, event.time, *counts)
            ended = position == len(self._schedule.timing(match.trip).stop_sequence) - 1
            reason = Reason.LAST_STOP if ended else Reason.OUT_OF_ORDER
            step = skipped_step(self.registry, self.clock, event, match, reason)
            step.history = True
            return step

        tracked, deadline_s = assign_run(registry, event, match, stale)
        run, before = tracked.run, tracked.run.position
        for line in self._schedule.watched_lines[run.line]:
            registry.list_scheduled(line, event.time)
        if not record_report(fleet, tracked.index, position, kind, event.time, *counts):
            step = skipped_step(self.registry, self.clock, event, match, Reason.OUT_OF_ORDER)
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
            return skipped_step(self.registry, self.clock, event, match, Reason.STALE)
        if fleet.limits[run.line].terminal_dispatch or run.connects:
            list_next_run(self.registry, tracked, event.time)
        if run.connects and is_shadowed:
            list_met_runs(registry, tracked, event.time)
            for each in filter(None, (tracked, registry.tracked_runs.get(run.next))):
                review_waits(registry, each, event.time, is_shadowed)
        step = question_step(self.registry, self.clock, event, tracked, self._spacing)
        if (obs := step.observation) is None or step.next_trip_id is not None:
            return step
        # A forecast headway is counted only for a feed that gives nothing better.
        if obs.position > tracked.measured and (position > before or obs.position == position):
            tracked.measured = obs.position
            self.regularity.count(step.route_id, obs)
        return step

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


def _count(reported: float | None) -> float:
    return reported if reported is not None and 0 <= reported < math.inf else NONE
