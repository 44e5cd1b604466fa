"""The run board: which runs the fleet's tables hold, and which bus is on each."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import date
from math import nan

from unbunch.control.decisions import Decision
from unbunch.control.schedule import DAY_S, Schedule, ServiceDay, Slot
from unbunch.core.chart import empty_fleet, scheduled_run
from unbunch.core.headways import FORGET_S, LOOKAHEAD_S, POSTDATED_S
from unbunch.core.roster import list_run, unlist_run
from unbunch.core.tables import NEVER, NONE, Run, Visit
from unbunch.dispatch.commands import Command, Orders
from unbunch.network.model import Trip

KEEP_S = FORGET_S + POSTDATED_S
"""After this long without a report, a run or a bus can change no decision."""
STEP_S = 300.0
"""Scheduled runs are put up, and old ones taken down, in steps of this long."""

NO_VISIT = Visit(nan, nan, nan, nan, False, nan)


@dataclass(slots=True, eq=False)
class Posting:
    """A run in the fleet's tables."""

    index: int
    run: Run
    slot: Slot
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
    current: Posting
    previous: Posting | None
    time_s: float
    advice: Decision | None = None
    """The answer to its latest report."""


class Board:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.orders = Orders()
        self.fleet = empty_fleet(schedule.chart)
        self.buses: dict[str, Bus] = {}
        self.postings: dict[int, Posting] = {}
        self.runs_on_line: Counter[int] = Counter()
        self._by_slot: dict[Slot, list[Posting]] = {}
        self.steps: defaultdict[int, deque[int]] = defaultdict(lambda: deque(maxlen=4))
        """By line, the latest steps of time whose runs were put up."""
        self.stand_ins: dict[tuple[int, date], ServiceDay] = {}
        """By line, for dates on which it runs though the calendar gives it no service."""
        self.next_run = 0
        self.vacant: defaultdict[int, list[int]] = defaultdict(list)
        """By length, where the visits of runs that were taken down began."""

    def at(self, slot: Slot) -> list[Posting]:
        """More than one where several buses say that they are on the same run."""
        return self._by_slot.get(slot, [])

    def holds(self, posting: Posting | None, vehicle_id: str) -> bool:
        return (
            posting is not None
            and posting.vehicle_id == vehicle_id
            and posting.index in self.postings
        )

    def is_cancelled(self, slot: Slot) -> bool:
        cancelled = self.orders.cancelled
        return bool(cancelled) and self.schedule.run_name(slot) in cancelled

    def stood_down(self, posting: Posting) -> bool:
        """Whether a dispatcher has cancelled the run, or taken its bus out."""
        out = posting.vehicle_id in self.orders.vehicles_out
        return out or (not posting.extra and self.is_cancelled(posting.slot))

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
            for slot in day.starting(day.plan.by_line.get(line, []), from_s, until_s):
                if slot not in self._by_slot:
                    self.post(slot)

    def adopt_day(self, line: int, day: ServiceDay) -> None:
        """A bus shows that the line is running, so expect the rest of its timetable too."""
        if line not in self.line_day(line, day.date).plan.by_line:
            self.stand_ins[line, day.date] = day
            self.steps[line].clear()

    def post(self, slot: Slot, extra_start_s: float | None = None) -> Posting:
        """Put up the slot's run, or an extra one like it."""
        shift_s = 0.0 if extra_start_s is None else extra_start_s - slot.start_s
        run, visits = self.scheduled(slot, shift_s)
        vacant = self.vacant[len(visits)]
        run.first_visit = vacant.pop() if vacant else len(self.fleet.visits)
        trip = self.schedule.network.trips[slot.trip]
        posting = Posting(self.next_run, run, slot, trip, extra_start_s is not None, shift_s)
        self.enter(posting, visits)
        self.next_run += 1
        list_run(self.fleet, posting.index)
        if posting.extra:
            run.service_start_s -= shift_s
            run.next_start_s = NEVER
        else:
            run.closed = self.is_cancelled(slot)
            self._link(slot)
            self._link(slot.after)
        return posting

    def scheduled(self, slot: Slot, shift_s: float) -> tuple[Run, list[Visit]]:
        timetable, origin_s = slot.day.plan.timetable, slot.day.origin_s + shift_s
        return scheduled_run(self.schedule.chart, timetable, slot.run, NONE, origin_s)

    def enter(self, posting: Posting, visits: list[Visit]) -> None:
        run = posting.run
        self.fleet.runs[posting.index], self.postings[posting.index] = run, posting
        self.fleet.visits[run.first_visit : run.first_visit + len(visits)] = visits
        self.runs_on_line[run.line] += 1
        if not posting.extra:
            self._by_slot.setdefault(posting.slot, []).append(posting)

    def obey(self, command: Command) -> None:
        """A closed run is nobody's follower, but still leads at the stops that it served."""
        postings = [
            posting
            for posting in self.postings.values()
            if command.trip_id == posting.trip.id
            or (command.vehicle_id is not None and command.vehicle_id == posting.vehicle_id)
        ]
        before = list(map(self.stood_down, postings))
        self.orders.take(command)
        for posting, was_down in zip(postings, before, strict=True):
            if self.stood_down(posting):
                posting.run.closed = True
            elif was_down:
                bus = self.buses.get(posting.vehicle_id or "")
                posting.run.closed = bus is not None and bus.current is not posting

    def take_down(self, posting: Posting) -> None:
        run = posting.run
        unlist_run(self.fleet, posting.index)
        del self.fleet.runs[posting.index], self.postings[posting.index]
        count = run.last_position + 1
        self.fleet.visits[run.first_visit : run.first_visit + count] = [NO_VISIT] * count
        self.vacant[count].append(run.first_visit)
        self.runs_on_line[run.line] -= 1
        if not posting.extra:
            self._by_slot[posting.slot].remove(posting)
            if not self._by_slot[posting.slot]:
                del self._by_slot[posting.slot]
            self._link(posting.slot.after)

    def withdraw(self, posting: Posting) -> None:
        """No bus was really on this run, so it is still to come."""
        self.take_down(posting)
        if not posting.extra and not self.at(posting.slot):
            self.post(posting.slot)

    def expire(self, now_s: float) -> None:
        """Forget what is old, and what a wrong clock dated far ahead."""
        from_s, until_s = now_s - KEEP_S, now_s + DAY_S
        for posting in list(self.postings.values()):
            if not from_s <= self._last_matters_s(posting.run) <= until_s:
                self.take_down(posting)
        self.buses = {id_: b for id_, b in self.buses.items() if from_s <= b.time_s <= until_s}
        self.stand_ins = {
            key: day for key, day in self.stand_ins.items() if abs(day.origin_s - now_s) < 3 * DAY_S
        }
        self.orders.forget_before(self.schedule.nearest_date(now_s, 3 * DAY_S))
        for steps in self.steps.values():
            if any(not from_s <= step * STEP_S <= until_s for step in steps):
                steps.clear()

    def _last_matters_s(self, run: Run) -> float:
        if run.position != NONE:
            return max(run.reported_s, run.ready_s)
        if run.previous != NONE:  # Its bus may be very late.
            return max(run.start_s, self.fleet.runs[run.previous].reported_s)
        return run.start_s

    def _link(self, slot: Slot) -> None:
        if postings := self.at(slot):
            before = self.at(slot.before)
            for posting in postings:
                posting.run.previous = before[0].index if before else NONE
