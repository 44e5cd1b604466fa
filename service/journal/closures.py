"""Works out from a journal's commands when each stop was closed."""

from collections.abc import Iterator
from math import inf

from service.journal.entries import CommandEntry, Damaged, read_snapshot
from service.journal.store import Journal
from unbunch.dispatch.commands import ActiveCommands, Command
from unbunch.visits.journal import JournalClosure


class CommandHistory:
    """Of one fleet. Give it that fleet's entries in order."""

    def __init__(self, journal: Journal, simulation_id: str | None) -> None:
        self.commands = ActiveCommands()
        self._since_s: dict[Command, float] = {}
        self._ended: list[JournalClosure] = []
        try:
            fleets = read_snapshot(body).fleets if (body := journal.snapshot()) else []
        except Damaged:
            fleets = []
        # A detour may be older than the oldest entry that is kept.
        for saved in (each for each in fleets if each.simulation_id == simulation_id):
            for command, origin in saved.commands().items():
                if command.type == "close_stops" and not command.source:
                    self._take(command, origin.at_s or 0.0)

    def take(self, entry: CommandEntry) -> None:
        self._take(entry.command, entry.now_s or 0.0)

    def closures(self) -> Iterator[JournalClosure]:
        yield from self._ended
        for command, since_s in self._since_s.items():
            yield from _closures(command, since_s, inf)

    def _take(self, command: Command, at_s: float) -> None:
        before = self._closing(command)
        self.commands.take(command)
        after = self._closing(command)
        for ended in before - after:
            self._ended += _closures(ended, self._since_s.pop(ended), at_s)
        self._since_s |= dict.fromkeys(after - before, at_s)

    def _closing(self, command: Command) -> set[Command]:
        """Those that stand, of the closures that a command could change."""
        if command.source:
            return set(filter(None, [self.commands.skipping.get(command.run)]))
        return set(self.commands.closed.values())


def _closures(command: Command, from_s: float, until_s: float) -> Iterator[JournalClosure]:
    until_s = min(until_s, command.until or inf)
    for stop_id in (command.stop_ids or ()) if from_s < until_s else ():
        yield JournalClosure(stop_id, command.route_id, from_s, until_s, command.trip_id)
