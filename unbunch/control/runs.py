"""The registry of runs: which ones the fleet's tables hold, and which bus is on each."""

from array import array
from collections import defaultdict, deque
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from datetime import date

import msgspec

from unbunch.control.blocks import Blocks, plan_blocks
from unbunch.control.decisions import Decision
from unbunch.control.diversions import Turn, closed_positions, join_position, planned_turns
from unbunch.control.packing import untracked
from unbunch.control.schedule import Schedule, ScheduledRun, ServiceDay
from unbunch.core.forecast import end_position, is_finished
from unbunch.core.headways import POSTDATED_S
from unbunch.core.listing import list_run, unlist_run
from unbunch.core.network_index import empty_fleet
from unbunch.core.run_records import run_records
from unbunch.core.tables import DAY_S, DEPARTURE, FORGET_S, LOOKAHEAD_S, NEVER, NONE, Run, Visits
from unbunch.dispatch.commands import ActiveCommands, Command
from unbunch.network.model import Trip
from unbunch.network.timetable import NO_RUN

KEEP_S = FORGET_S + POSTDATED_S
"""After this long without a report, a run or a bus can change no decision."""
TRACKED_S = 1800.0
"""A bus counts as tracked for this long after its last report."""
STEP_S = 300.0
"""Scheduled runs are added, and old ones removed, in steps of this long."""
EXPIRED_AT_ONCE = 300
"""So that no one event waits for all of a large fleet's old runs to be removed."""

new_run = untracked(Run)
"""A search of a large fleet's runs for cycles would hold up its answers."""


class TrackedRun(msgspec.Struct, eq=False, gc=False):
    """A run in the fleet's tables."""

    index: int
    run: Run
    scheduled: ScheduledRun
    trip: Trip
    extra: bool
    """It is not in the timetable, and only borrows the scheduled run's times and targets."""
    shift_s: float
    """From the scheduled run's times to its own."""
    vehicle_id: str | None = None
    guessed: bool = False
    """Its bus did not name it, and was matched to it by where it was."""
    start_time: str | None = None
    """As its bus's events give it."""
    measured: int = NONE
    """The last position whose headway was counted."""
    unissued: frozenset[int] = frozenset()
    """The positions whose holds shadow mode kept from its driver."""


@dataclass(slots=True)
class TrackedBus:
    current: TrackedRun
    previous: TrackedRun | None
    time_s: float
    advice: Decision | None = None
    """The answer to its latest report."""


@dataclass(slots=True)
class Match:
    scheduled: ScheduledRun
    trip: Trip
    position: int
    tracked: TrackedRun | None = None
    """None: the bus needs a run added for it."""
    guessed: bool = False
    extra_start_s: float | None = None
    rolled_over: bool = False
    """The event named the last stop of the run before."""


class RunRegistry:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.commands = ActiveCommands()
        self.blocks = Blocks()
        self.turns: list[Turn] = []
        self.fleet = empty_fleet(schedule.network_index)
        self.buses: dict[str, TrackedBus] = {}
        self.tracked_runs: dict[int, TrackedRun] = {}
        self.by_line: defaultdict[int, dict[int, TrackedRun]] = defaultdict(dict)
        self._by_scheduled_run: dict[ScheduledRun, list[TrackedRun]] = {}
        self._by_trip: dict[str, list[TrackedRun]] = {}
        self.steps: defaultdict[int, deque[int]] = defaultdict(lambda: deque(maxlen=4))
        """By line, the latest steps of time whose runs were added."""
        self.stand_ins: dict[tuple[int, date], ServiceDay] = {}
        """By line, for dates on which it runs though the calendar gives it no service."""
        self.next_run = 0
        self.vacant: defaultdict[int, list[int]] = defaultdict(list)
        """By length, where the visits of runs that were removed began."""

    def change_limits(self, schedule: Schedule) -> None:
        """`schedule` has the same network, control stops and inferred blocks."""
        tables, self.schedule = schedule.network_index, schedule
        self.fleet = replace(
            self.fleet, limits=tables.limits, spans=tables.spans, pattern_stops=tables.pattern_stops
        )

    def at(self, scheduled: ScheduledRun) -> list[TrackedRun]:
        """More than one where several buses say that they are on the same run."""
        return self._by_scheduled_run.get(scheduled, [])

    def is_on(self, tracked: TrackedRun | None, vehicle_id: str) -> bool:
        return (
            tracked is not None
            and tracked.vehicle_id == vehicle_id
            and tracked.index in self.tracked_runs
        )

    def is_cancelled(self, scheduled: ScheduledRun) -> bool:
        some = any(self.commands.cancelled_by.values())
        return some and self.commands.is_cancelled(self.schedule.run_name(scheduled))

    def is_uncovered(self, tracked: TrackedRun) -> bool:
        uncovered = self.blocks.uncovered
        return bool(uncovered) and not tracked.extra and tracked.scheduled in uncovered

    def is_withdrawn(self, tracked: TrackedRun) -> bool:
        """Whether the run is cancelled, or a dispatcher has taken its bus out or off it."""
        out = tracked.vehicle_id in self.commands.vehicles_out or self.is_uncovered(tracked)
        return out or (not tracked.extra and self.is_cancelled(tracked.scheduled))

    def rename(self, old_id: str, new_id: str) -> None:
        """The bus keeps its runs, or it would follow its former self along the line."""
        if old_id in self.buses and new_id not in self.buses:
            bus = self.buses[new_id] = self.buses.pop(old_id)
            for tracked in (bus.current, bus.previous):
                if tracked and tracked.vehicle_id == old_id:
                    tracked.vehicle_id = new_id

    def line_day(self, line: int, day: date) -> ServiceDay:
        return self.stand_ins.get((line, day)) or self.schedule.service_day(day)

    def list_scheduled(self, line: int, time_s: float) -> None:
        """Add the line's runs that could be followers around this time."""
        step, steps = int(time_s // STEP_S), self.steps[line]
        if step in steps:
            return
        steps.append(step)
        from_s, until_s = step * STEP_S - FORGET_S, (step + 1) * STEP_S + LOOKAHEAD_S
        for date_ in self.schedule.dates_starting(from_s, until_s):
            day = self.line_day(line, date_)
            for scheduled in day.starting(day.plan.by_line.get(line, []), from_s, until_s):
                if scheduled not in self._by_scheduled_run:
                    self.add(scheduled)

    def adopt_day(self, line: int, day: ServiceDay) -> None:
        """A bus shows that the line is running, so expect the rest of its timetable too."""
        if line not in self.line_day(line, day.date).plan.by_line:
            self.stand_ins[line, day.date] = day
            self.steps[line].clear()

    def add(self, scheduled: ScheduledRun, extra_start_s: float | None = None) -> TrackedRun:
        """Add the scheduled run, or an extra one like it."""
        shift_s = 0.0 if extra_start_s is None else extra_start_s - scheduled.start_s
        run, visits = self.records(scheduled, shift_s)
        vacant = self.vacant[len(visits)]
        run.first_visit = vacant.pop() if vacant else len(self.fleet.visits)
        trip = self.schedule.network.trips[scheduled.trip]
        tracked = TrackedRun(
            self.next_run, run, scheduled, trip, extra_start_s is not None, shift_s
        )
        self.enter(tracked, visits)
        self.next_run += 1
        list_run(self.fleet, tracked.index)
        if tracked.extra:
            run.service_start_s -= shift_s
            run.next_start_s = run.later_relief_s = NEVER
            run.connects = run.starts_at_connection = False
            run.last_relief, run.has_duty, run.duty_break_s = NONE, False, 0.0
        else:
            run.closed = run.withdrawn = self.is_withdrawn(tracked)
            self._link(scheduled)
        self.divert(tracked)
        return tracked

    def add_previous(self, tracked: TrackedRun) -> None:
        """The run before it in its block, whose driver may be due a break."""
        before = self.blocks.before(tracked.scheduled)
        breaks = self.fleet.limits[tracked.run.line].min_break_s > 0 or tracked.run.has_duty
        if breaks and not tracked.extra and before.run != NO_RUN and not self.at(before):
            self.add(before)

    def records(self, scheduled: ScheduledRun, shift_s: float) -> tuple[Run, Visits]:
        timetable, origin_s = scheduled.day.plan.timetable, scheduled.day.origin_s + shift_s
        tables = self.schedule.network_index
        run, visits = run_records(tables, timetable, scheduled.run, NONE, origin_s, new_run)
        if shift_s < 0:  # An extra run that goes before the one that it is modelled on.
            visits.last_bus = array("b", [False]) * len(visits)
        return run, visits

    def enter(self, tracked: TrackedRun, visits: Visits) -> None:
        run = tracked.run
        self.fleet.runs[tracked.index], self.tracked_runs[tracked.index] = run, tracked
        self.fleet.visits.put(run.first_visit, visits)
        self.by_line[run.line][tracked.index] = tracked
        self._by_trip.setdefault(tracked.trip.id, []).append(tracked)
        if not tracked.extra:
            self._by_scheduled_run.setdefault(tracked.scheduled, []).append(tracked)

    def obey(self, command: Command, lift: bool = False) -> list[TrackedRun]:
        """Or `lift` one that stands. Gives the runs that it may have changed."""
        concerned = self.concerned(command)
        withdrawn = set(filter(self.is_withdrawn, concerned))
        (self.commands.lift if lift else self.commands.take)(command)
        if command.vehicle_id is not None:
            return self.replan(concerned, withdrawn)
        for tracked in concerned:
            self._settle(tracked, tracked in withdrawn)
        return concerned

    def concerned(self, command: Command) -> list[TrackedRun]:
        """The runs of the vehicle, the stops or the trip that a command names."""
        runs = self.tracked_runs
        if command.vehicle_id is not None:
            own = [each for each in runs.values() if each.vehicle_id == command.vehicle_id]
            onward = (runs[each.run.next] for each in own if each.run.next != NONE)
            return own + [each for each in onward if each.vehicle_id is None]
        if command.trip_id is not None or command.stop_ids is None:
            return list(self._by_trip.get(command.trip_id or "", ()))
        schedule, stop_ids = self.schedule, set(command.stop_ids)
        patterns = {
            pattern
            for pattern, positions in enumerate(schedule.stop_positions)
            if command.route_id in (None, schedule.route_of[pattern])
            and not stop_ids.isdisjoint(positions)
        }
        return [each for each in runs.values() if each.run.pattern in patterns]

    def plan(self) -> None:
        """Work out the blocks and the short turns, and leave the runs as they are."""
        self.turns = planned_turns(self.schedule, self.commands)
        self.blocks = plan_blocks(self.schedule, self.commands, self._is_made)

    def replan(
        self, concerned: Iterable[TrackedRun] = (), withdrawn: Container[TrackedRun] = ()
    ) -> list[TrackedRun]:
        """The same, and bring the runs into line. Of those `concerned`, some were `withdrawn`."""
        before, changed = self.blocks, dict.fromkeys(concerned)
        self.plan()
        differing = self.blocks.differing(before)
        changed |= dict.fromkeys(each for run in differing for each in self.at(run))
        for tracked in changed:
            self._settle(tracked, tracked in withdrawn or tracked.scheduled in before.uncovered)
        for scheduled in differing:
            self._link(scheduled)
        return list(changed)

    def closed_positions(self, tracked: TrackedRun) -> set[int]:
        shift_s = tracked.shift_s if tracked.extra else None
        return closed_positions(self.schedule, self.commands, tracked.scheduled, shift_s)

    def divert(self, tracked: TrackedRun, first_heard_at: int = NONE) -> None:
        """Mark the stops that a run will skip. What it has passed stays as it was."""
        run, skipped, scheduled = tracked.run, self.fleet.visits.skipped, tracked.scheduled
        if not (run.diverted or self.turns or self.commands.closed or self.commands.skipping):
            return
        run.cut_stops, run.joins_at = 0, 0 if run.position == NONE else run.joins_at
        for turn in (each for each in self.turns if tracked.vehicle_id in (None, each.vehicle_id)):
            if (turn.run, turn.extra) == (scheduled, tracked.extra):
                run.cut_stops = run.last_position - turn.position
            elif run.position == NONE and self.blocks.before(scheduled) == turn.run:
                joins_at = join_position(self.schedule, turn, scheduled)
                run.joins_at = 0 if NONE < first_heard_at < joins_at else joins_at
        closed, first = self.closed_positions(tracked), run.first_visit
        for at in range(max(run.position + (run.kind == DEPARTURE), 0), run.last_position + 1):
            skipped[first + at] = at in closed or not run.joins_at <= at <= end_position(run)
        run.diverted = any(skipped[first : first + run.last_position + 1])

    def _settle(self, tracked: TrackedRun, was_withdrawn: bool) -> None:
        """A withdrawn run is nobody's leader or follower, unless it had finished."""
        run, bus = tracked.run, self.buses.get(tracked.vehicle_id or "")
        moved_on = bus is not None and bus.current is not tracked
        if not moved_on:
            self.divert(tracked)
        if self.is_withdrawn(tracked):
            run.closed = True
            run.withdrawn = run.position == NONE or not (moved_on or is_finished(run))
        elif was_withdrawn:
            run.closed, run.withdrawn = moved_on, False

    def _is_made(self, scheduled: ScheduledRun) -> bool:
        """A bus that is assigned another run may go on naming this one until it leaves."""
        for tracked in self.at(scheduled):
            run, assignments = tracked.run, self.commands.assignments_of(tracked.vehicle_id)
            if run.position == NONE or tracked.vehicle_id in self.commands.vehicles_out:
                continue
            given_up = (each.found.gives_up for each in assignments if each.found)
            left = run.position > 0 or run.kind == DEPARTURE
            if left or self.schedule.run_name(scheduled) not in given_up:
                return True
        return False

    def reported_runs(self, lines: Iterable[int]) -> list[TrackedRun]:
        """Those that a bus has reported on."""
        runs = (tracked for line in lines for tracked in self.by_line[line].values())
        return [tracked for tracked in runs if tracked.run.position != NONE]

    def remove(self, tracked: TrackedRun) -> None:
        run = tracked.run
        unlist_run(self.fleet, tracked.index)
        del self.fleet.runs[tracked.index], self.tracked_runs[tracked.index]
        count = run.last_position + 1
        self.fleet.visits.put(run.first_visit, Visits(count))
        self.vacant[count].append(run.first_visit)
        del self.by_line[run.line][tracked.index]
        self._by_trip[tracked.trip.id].remove(tracked)
        if not self._by_trip[tracked.trip.id]:
            del self._by_trip[tracked.trip.id]
        if not tracked.extra:
            self._by_scheduled_run[tracked.scheduled].remove(tracked)
            if not self._by_scheduled_run[tracked.scheduled]:
                del self._by_scheduled_run[tracked.scheduled]
            self._link(tracked.scheduled)

    def withdraw(self, tracked: TrackedRun) -> None:
        """No bus was really on this run, so it is still to come."""
        self.remove(tracked)
        if not tracked.extra and not self.at(tracked.scheduled):
            self.add(tracked.scheduled)
        if self.commands.vehicles_out or self.commands.assigned:
            self.replan()

    def expire(self, now_s: float) -> bool:
        """Forget what is old, and what a wrong clock dated far ahead. False if there is more."""
        from_s, until_s = now_s - KEEP_S, now_s + DAY_S
        removed = 0
        for tracked in list(self.tracked_runs.values()):
            if not from_s <= self._last_matters_s(tracked.run) <= until_s:
                if (removed := removed + 1) > EXPIRED_AT_ONCE:
                    return False
                self.remove(tracked)
        self.buses = {id_: b for id_, b in self.buses.items() if from_s <= b.time_s <= until_s}
        self.stand_ins = {
            key: day for key, day in self.stand_ins.items() if abs(day.origin_s - now_s) < 3 * DAY_S
        }
        self.commands.forget_before(self.schedule.nearest_date(now_s, 3 * DAY_S))
        self.replan()
        for steps in self.steps.values():
            if any(not from_s <= step * STEP_S <= until_s for step in steps):
                steps.clear()
        return True

    def _last_matters_s(self, run: Run) -> float:
        if run.position != NONE:
            return max(run.reported_s, run.ready_s)
        end_s = self.fleet.visits.scheduled_s[run.first_visit + run.last_position]
        if run.previous != NONE:  # Its bus may be very late.
            return max(end_s, self.fleet.runs[run.previous].reported_s)
        return end_s

    def _link(self, scheduled: ScheduledRun) -> None:
        """Join a run to those before and after it in its block."""
        blocks = self.blocks
        for first, then in (
            (blocks.before(scheduled), scheduled),
            (scheduled, blocks.after(scheduled)),
        ):
            before, after = self.at(first), self.at(then)
            for tracked in after:
                tracked.run.previous = _index_among(before)
            for tracked in before:
                tracked.run.next = _index_among(after)
                tracked.run.next_start_s = NEVER if then.run == NO_RUN else then.start_s


def _index_among(runs: list[TrackedRun]) -> int:
    """Of the first, unless its bus has been replaced."""
    return min(runs, key=lambda tracked: tracked.run.withdrawn).index if runs else NONE
