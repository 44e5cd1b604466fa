"""The registry of runs: which ones the fleet's tables hold, and which bus is on each."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import date
from math import nan

from unbunch.control.decisions import Decision
from unbunch.control.schedule import DAY_S, Schedule, ScheduledRun, ServiceDay
from unbunch.core.headways import FORGET_S, LOOKAHEAD_S, POSTDATED_S
from unbunch.core.network_index import empty_fleet, run_records
from unbunch.core.tables import NEVER, NONE, Run, Visit
from unbunch.core.tracking import list_run, unlist_run
from unbunch.dispatch.commands import ActiveCommands, Command
from unbunch.network.model import Trip

KEEP_S = FORGET_S + POSTDATED_S
"""After this long without a report, a run or a bus can change no decision."""
STEP_S = 300.0
"""Scheduled runs are put up, and old ones taken down, in steps of this long."""

NO_VISIT = Visit(nan, nan, nan, nan, False, nan)


@dataclass(slots=True, eq=False)
class TrackedRun:
    """A run in the fleet's tables."""

    index: int
    run: Run
    scheduled: ScheduledRun
    trip: Trip
    extra: bool
    """It is not in the timetable, and only borrows the slot's running times and targets."""
    shift_s: float
    """From the slot's times to its own."""
    vehicle_id: str | None = None
    guessed: bool = False
    """Its bus did not name it, and was matched to it by where it was."""
    start_time: str | None = None
    """As its bus's events give it."""
    measured: int = NONE
    """The last position whose headway was counted."""
    holds_s: dict[int, float] = field(default_factory=dict)
    """What it has been told to hold, by position."""


@dataclass(slots=True)
class Bus:
    current: TrackedRun
    previous: TrackedRun | None
    time_s: float
    advice: Decision | None = None
    """The answer to its latest report."""


class RunRegistry:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.commands = ActiveCommands()
        self.fleet = empty_fleet(schedule.network_index)
        self.buses: dict[str, Bus] = {}
        self.tracked_runs: dict[int, TrackedRun] = {}
        self.runs_on_line: Counter[int] = Counter()
        self._by_scheduled_run: dict[ScheduledRun, list[TrackedRun]] = {}
        self.steps: defaultdict[int, deque[int]] = defaultdict(lambda: deque(maxlen=4))
        """By line, the latest steps of time whose runs were put up."""
        self.stand_ins: dict[tuple[int, date], ServiceDay] = {}
        """By line, for dates on which it runs though the calendar gives it no service."""
        self.next_run = 0
        self.vacant: defaultdict[int, list[int]] = defaultdict(list)
        """By length, where the visits of runs that were taken down began."""

    def at(self, scheduled: ScheduledRun) -> list[TrackedRun]:
        """More than one where several buses say that they are on the same run."""
        return self._by_scheduled_run.get(scheduled, [])

    def holds(self, tracked: TrackedRun | None, vehicle_id: str) -> bool:
        return (
            tracked is not None
            and tracked.vehicle_id == vehicle_id
            and tracked.index in self.tracked_runs
        )

    def is_cancelled(self, scheduled: ScheduledRun) -> bool:
        cancelled = self.commands.cancelled
        return bool(cancelled) and self.schedule.run_name(scheduled) in cancelled

    def is_withdrawn(self, tracked: TrackedRun) -> bool:
        """Whether a dispatcher has cancelled the run, or taken its bus out."""
        out = tracked.vehicle_id in self.commands.vehicles_out
        return out or (not tracked.extra and self.is_cancelled(tracked.scheduled))

    def visits_of(self, run: Run) -> list[Visit]:
        return self.fleet.visits[run.first_visit : run.first_visit + run.last_position + 1]

    def line_day(self, line: int, day: date) -> ServiceDay:
        return self.stand_ins.get((line, day)) or self.schedule.service_day(day)

    def list_scheduled(self, line: int, time_s: float) -> None:
        """Put up the line's runs that could be followers around this time."""
        step, steps = int(time_s // STEP_S), self.steps[line]
        if step in steps:
            return
        steps.append(step)
        from_s, until_s = step * STEP_S - FORGET_S, (step + 1) * STEP_S + LOOKAHEAD_S
        for date_ in self.schedule.dates_starting(from_s, until_s):
            day = self.line_day(line, date_)
            for scheduled in day.starting(day.plan.by_line.get(line, []), from_s, until_s):
                if scheduled not in self._by_scheduled_run:
                    self.post(scheduled)

    def adopt_day(self, line: int, day: ServiceDay) -> None:
        """A bus shows that the line is running, so expect the rest of its timetable too."""
        if line not in self.line_day(line, day.date).plan.by_line:
            self.stand_ins[line, day.date] = day
            self.steps[line].clear()

    def post(self, scheduled: ScheduledRun, extra_start_s: float | None = None) -> TrackedRun:
        """Put up the slot's run, or an extra one like it."""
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
            run.next_start_s = NEVER
        else:
            run.closed = self.is_cancelled(scheduled)
            self._link(scheduled)
            self._link(scheduled.after)
        return tracked

    def records(self, scheduled: ScheduledRun, shift_s: float) -> tuple[Run, list[Visit]]:
        timetable, origin_s = scheduled.day.plan.timetable, scheduled.day.origin_s + shift_s
        return run_records(self.schedule.network_index, timetable, scheduled.run, NONE, origin_s)

    def enter(self, tracked: TrackedRun, visits: list[Visit]) -> None:
        run = tracked.run
        self.fleet.runs[tracked.index], self.tracked_runs[tracked.index] = run, tracked
        self.fleet.visits[run.first_visit : run.first_visit + len(visits)] = visits
        self.runs_on_line[run.line] += 1
        if not tracked.extra:
            self._by_scheduled_run.setdefault(tracked.scheduled, []).append(tracked)

    def obey(self, command: Command) -> None:
        """A closed run is nobody's follower, but still leads at the stops that it served."""
        tracked_runs = [
            tracked
            for tracked in self.tracked_runs.values()
            if command.trip_id == tracked.trip.id
            or (command.vehicle_id is not None and command.vehicle_id == tracked.vehicle_id)
        ]
        before = list(map(self.is_withdrawn, tracked_runs))
        self.commands.take(command)
        for tracked, was_down in zip(tracked_runs, before, strict=True):
            if self.is_withdrawn(tracked):
                tracked.run.closed = True
            elif was_down:
                bus = self.buses.get(tracked.vehicle_id or "")
                tracked.run.closed = bus is not None and bus.current is not tracked

    def take_down(self, tracked: TrackedRun) -> None:
        run = tracked.run
        unlist_run(self.fleet, tracked.index)
        del self.fleet.runs[tracked.index], self.tracked_runs[tracked.index]
        count = run.last_position + 1
        self.fleet.visits[run.first_visit : run.first_visit + count] = [NO_VISIT] * count
        self.vacant[count].append(run.first_visit)
        self.runs_on_line[run.line] -= 1
        if not tracked.extra:
            self._by_scheduled_run[tracked.scheduled].remove(tracked)
            if not self._by_scheduled_run[tracked.scheduled]:
                del self._by_scheduled_run[tracked.scheduled]
            self._link(tracked.scheduled.after)

    def withdraw(self, tracked: TrackedRun) -> None:
        """No bus was really on this run, so it is still to come."""
        self.take_down(tracked)
        if not tracked.extra and not self.at(tracked.scheduled):
            self.post(tracked.scheduled)

    def expire(self, now_s: float) -> None:
        """Forget what is old, and what a wrong clock dated far ahead."""
        from_s, until_s = now_s - KEEP_S, now_s + DAY_S
        for tracked in list(self.tracked_runs.values()):
            if not from_s <= self._last_matters_s(tracked.run) <= until_s:
                self.take_down(tracked)
        self.buses = {id_: b for id_, b in self.buses.items() if from_s <= b.time_s <= until_s}
        self.stand_ins = {
            key: day for key, day in self.stand_ins.items() if abs(day.origin_s - now_s) < 3 * DAY_S
        }
        self.commands.forget_before(self.schedule.nearest_date(now_s, 3 * DAY_S))
        for steps in self.steps.values():
            if any(not from_s <= step * STEP_S <= until_s for step in steps):
                steps.clear()

    def _last_matters_s(self, run: Run) -> float:
        if run.position != NONE:
            return max(run.reported_s, run.ready_s)
        if run.previous != NONE:  # Its bus may be very late.
            return max(run.start_s, self.fleet.runs[run.previous].reported_s)
        return run.start_s

    def _link(self, scheduled: ScheduledRun) -> None:
        if tracked_runs := self.at(scheduled):
            before = self.at(scheduled.before)
            for tracked in tracked_runs:
                tracked.run.previous = before[0].index if before else NONE
