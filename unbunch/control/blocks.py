"""Which bus is to make which run, once dispatchers have taken buses out or assigned them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from unbunch.control.schedule import Schedule, ScheduledRun
from unbunch.dispatch.commands import ActiveCommands, Found
from unbunch.network.timetable import NO_RUN


@dataclass(slots=True)
class Blocks:
    """The timetable's, with the dispatchers' changes. A bus takes over the rest of a block."""

    assigned: dict[ScheduledRun, str] = field(default_factory=dict)
    """With the `vehicle_id` of each."""
    uncovered: dict[ScheduledRun, str] = field(default_factory=dict)
    """The runs that have no bus, each with the one that was to make it."""
    _before: dict[ScheduledRun, ScheduledRun] = field(default_factory=dict)
    _after: dict[ScheduledRun, ScheduledRun] = field(default_factory=dict)

    def before(self, run: ScheduledRun) -> ScheduledRun:
        """Its bus's previous run, whose `run` may be NO_RUN."""
        return self._before.get(run, run.before) if self._before else run.before

    def after(self, run: ScheduledRun) -> ScheduledRun:
        return self._after.get(run, run.after) if self._after else run.after

    def onward(self, run: ScheduledRun | None) -> Iterator[ScheduledRun]:
        """A run and its bus's later ones. Runs that go by headway belong to no one bus."""
        passed = set()
        while run and run.run != NO_RUN and run not in passed:
            yield run
            passed.add(run)
            run = self.after(run) if run.day.plan.timetable.timetabled[run.run] else None

    def differing(self, other: "Blocks") -> list[ScheduledRun]:
        """The runs that have another bus in the other blocks, or another run before or after."""
        changes = (
            *(self.uncovered.items() ^ other.uncovered.items()),
            *(self._before.items() ^ other._before.items()),
            *(self._after.items() ^ other._after.items()),
        )
        return sorted({run for run, _ in changes}, key=lambda run: (run.start_s, run.run))

    def _join(self, before: ScheduledRun | None, run: ScheduledRun) -> None:
        nothing = ScheduledRun(run.day, NO_RUN)
        if (earlier := self.before(run)).run != NO_RUN:
            self._after[earlier] = nothing
        if before:
            if (later := self.after(before)).run != NO_RUN:
                self._before[later] = nothing
            self._after[before] = run
        self._before[run] = before or nothing


def plan_blocks(
    schedule: Schedule, commands: ActiveCommands, is_made: Callable[[ScheduledRun], bool]
) -> Blocks:
    """`is_made`: a bus that is in service has shown that it is making the run."""
    blocks = Blocks()
    given_up = [
        (command.vehicle_id or "", schedule.run_named(command.found.gives_up))
        for command in (*commands.vehicles_out.values(), *commands.assigned.values())
        if command.found
    ]
    for command in commands.assigned.values():
        if run := schedule.run_named(command.run):
            blocks._join(schedule.run_named((command.found or Found()).run), run)
            if command.vehicle_id in commands.vehicles_out:
                given_up.append((command.vehicle_id or "", run))
            else:
                blocks.assigned[run] = command.vehicle_id or ""
    for vehicle_id, first in given_up:
        for run in blocks.onward(first):
            if run in blocks.assigned or is_made(run):
                break
            blocks.uncovered[run] = vehicle_id
    return blocks
