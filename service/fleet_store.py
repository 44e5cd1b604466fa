"""Holds the fleets, and keeps them equal to the fold of the journal's entries.

That is so through restarts, failures and other replicas' writes. A request changes the fleets first
and is stored second. So when a write fails, the fleets are ahead of the journal: they are thrown
away, and recovered once the journal works again. If the journal may by then have lost a command,
every route is paused until a dispatcher resumes.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from typing import NamedTuple, ParamSpec, TypeVar

from service.fleets import Fleets, fingerprint_of
from service.journal.entries import (
    BatchEntry,
    CommandEntry,
    Damaged,
    Entry,
    EntryId,
    ReloadEntry,
    Row,
    pack,
    read_entry,
)
from service.journal.losses import WAITING, Losses, loss_header
from service.journal.store import (
    LAST_COMMAND,
    PAGE,
    REPAIRED,
    Diverged,
    Full,
    Journal,
    LostEntries,
    check_clock,
    entries_after,
    start_writing,
)
from service.recovery import JournalFindings, refold, restore
from service.slices import SLICE_S, Steps, at_once, in_slices
from unbunch.control import keeping
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision
from unbunch.dispatch.commands import Command, Origin
from unbunch.errors import JournalError

RETRY_S = 0.25
"""After a failure, requests are refused for this long without trying the journal."""
START_ATTEMPTS = 3
RECOVERY = "the service"
"""Stands for a key's name in the pause that follows a loss."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class _Appended(NamedTuple):
    entry_id: EntryId
    entry: Entry
    decisions: Sequence[Decision]
    once_stored: Callable[[], object]


class FleetStore:
    """Its methods raise JournalError while the journal is failing.

    Those that are async leave the event loop free while they wait for a journal's server.
    """

    def __init__(
        self,
        journal: Journal,
        template: Controller,
        clock: str,
        real_time: Callable[[], float] = time.time,
    ) -> None:
        self.journal = journal
        self.fleets = Fleets(template, fingerprint_of(template))
        self.losses = Losses()
        self.failure: JournalError | None = None
        self.failures = 0
        self.on_entry: Callable[[EntryId, Entry, Sequence[Decision]], object] = lambda *_: None
        """Called for each entry once it is stored, with its decisions or revisions."""
        self.on_replica_reload: Callable[[], object] = lambda: None
        self.on_new_fleets: Callable[[], object] = lambda: None
        """They may have folded entries that `on_entry` was not called for."""
        self._clock, self._real_time = clock, real_time
        self._cautions: list[str] = []
        self.invalid = True
        """The fleets may differ from the journal."""
        self._known: tuple[EntryId, dict[Command, Origin]] = EntryId(), {}
        """The last entry and the standing commands, from when they did not."""
        self._retry_at = 0.0
        self._appended: list[_Appended] = []
        """Entries whose work the fleets show, and that are not yet stored."""
        self._gathering = False
        self.settled = asyncio.Lock()
        """Held while the journal is waited for, so that nobody reads what is not yet stored."""
        self.busy = asyncio.Lock()
        """Held through a reload or a large snapshot, each of which takes much memory."""
        self._start()

    def current(self) -> Fleets:
        """The fleets. Other replicas' entries are in them as of the last turn or `catch_up`."""
        if self.failure:
            raise type(self.failure)(str(self.failure))
        if self.invalid:
            raise JournalError("the fleets have yet to be rebuilt")
        return self.fleets

    async def catch_up(self) -> None:
        async with self.settled:
            await self._await_entries(turn=False)

    def take_turn(self) -> Fleets:
        """The fleets, up to date and to be changed. It ends with `append` or `end_turn`."""
        if not self._gathering:
            self._refuse_while_resting()
            with self.noting_failure():
                if self.failure or self.invalid:
                    self._recover()
                if self.journal.shared:
                    self._follow(turn=True)
        return self.fleets

    async def together(self, work: Callable[[], Result]) -> Result:
        """Do work whose turns are all one, so that its entries share one sync.

        It must take no more turns once it has invalidated the fleets.
        """
        async with self.settled:
            await self._await_entries(turn=True)
            self._gathering = True
            try:
                return work()
            finally:
                self._gathering = False
                with self._storing() as write:
                    await self.wait_for(write)

    def append(
        self,
        entry: Entry,
        at_us: int,
        decisions: Sequence[Decision] = (),
        once_stored: Callable[[], object] = lambda: None,
    ) -> None:
        entry_id = EntryId(self.fleets.entry_id.number + len(self._appended) + 1, at_us)
        self._appended.append(_Appended(entry_id, entry, decisions, once_stored))
        self.end_turn()

    def end_turn(self) -> None:
        if not self._gathering:
            with self._storing() as write:
                write()

    async def wait_for(
        self, call: Callable[Arguments, Result], *given: Arguments.args, **named: Arguments.kwargs
    ) -> Result:
        """A call to the journal. A file answers sooner than another thread could."""
        if self.journal.shared:
            return await asyncio.to_thread(call, *given, **named)
        return call(*given, **named)

    async def check(self) -> Mapping[str, str]:
        """Between requests: notice what has been done to the journal from outside.

        Gives its header.
        """
        async with self.settled:
            await self._await_entries(turn=False)
            with self.noting_failure():
                if not self.journal.shared:
                    self._follow(turn=False)
                if "clock" not in (header := await self.wait_for(self.journal.header)):
                    self._write_header()
            self.losses.take(header)
        return header

    def warnings(self) -> list[str]:
        return self.losses.warnings(self._real_time()) + self._cautions

    def invalidate(self) -> None:
        if not self.invalid:
            self._known = self.fleets.entry_id, self.fleets.live.commands.origins
        self.invalid = True

    async def prepare(self, new: Fleets) -> None:
        """Empty fleets for another model or timetable, which are then to be adopted."""
        await self.catch_up()
        old = self.fleets
        if new.fingerprint != old.fingerprint:
            keeping.keep_no_answers(new.live)
            standing = dict(old.live.commands.origins)
            await self._meanwhile(
                refold(new, self.journal, standing, old.entry_id.number, LostEntries())
            )
            await self._meanwhile(self._fold_the_rest(new))

    async def adopt(self, new: Fleets) -> None:
        async with self.settled:
            if new.fingerprint == self.fleets.fingerprint:
                new.take_over(self.fleets)
            else:
                await self.wait_for(at_once, self._fold_the_rest(new))
                keeping.pass_answers(self.fleets.live, new.live)
                new.unsaved, new.saved_at = new.unsaved or 1, -inf
            self.fleets = new
            self.on_new_fleets()

    async def _meanwhile(self, steps: Steps[None]) -> None:
        """Work on fleets that nobody else has. Any step may have to wait for a journal's server."""
        await (asyncio.to_thread(at_once, steps) if self.journal.shared else in_slices(steps))

    def _fold_the_rest(self, fleets: Fleets) -> Steps[None]:
        for entry_id, entry in entries_after(self.journal, fleets.entry_id.number):
            yield from fleets.fold_in_steps(entry_id, entry)
            yield

    def _start(self) -> None:
        """Repairing the store, or another replica's doing so, may spoil an attempt."""
        for attempts_left in reversed(range(START_ATTEMPTS)):
            try:
                self._recover()
            except Full as error:  # Only a running service can prune it.
                self._fail(error)
            except JournalError:
                if attempts_left:
                    continue
                raise
            return

    def _recover(self) -> None:
        self._cautions = self.journal.check()
        check_clock(self.journal, self._clock)
        with suppress(Full):  # It can be read, and is pruned only once it has been.
            self._write_header()  # There is no use in rebuilding until the journal works.
        if self.invalid:
            self._rebuild()
        self._write_header()
        self.losses.take(self.journal.header())
        if self.failure:
            log.info("the journal works again")
            self.failure = None

    def _write_header(self) -> None:
        timezone = self.fleets.live.network.timezone
        start_writing(self.journal, self._clock, timezone, self.fleets.fingerprint)

    def _rebuild(self) -> None:
        self.fleets = fleets = Fleets(self.fleets.live, self.fleets.fingerprint)
        found = restore(fleets, self.journal, self._known[0])
        if found.refolded:
            log.info("there is no snapshot for this timetable and program: refolded recent events")
        if found.faults:
            self._record_loss(found)
        if found.faults or found.refolded:
            # Or the next start would do the same again.
            self.journal.save_snapshot(fleets.entry_id, pack(fleets.snapshot()))
            fleets.unsaved = 0
        self.invalid = False
        self.on_new_fleets()

    def _record_loss(self, found: JournalFindings) -> None:
        """The pause is stored first, so that a failure part of the way leaves no bus advised."""
        loss, fleets, now_s = "; ".join(found.faults), self.fleets, self._real_time()
        entries: list[Entry] = [BatchEntry.of(None, None, [], [])]
        if found.command_in_doubt:
            clock_s = fleets.live.now()
            standing = {Command("pause"), *fleets.live.commands.standing()}
            entries = [CommandEntry(None, Command("pause"), RECOVERY, clock_s)]
            entries += [
                CommandEntry(None, command, origin.by, clock_s)
                for command, origin in self._known[1].items()
                if command not in standing
            ]
        header = loss_header(loss, now_s, found.command_in_doubt) | {REPAIRED: ""}
        fleets.entry_id = found.tail
        for entry in entries:
            self._catch_up(turn=True)
            number = max(fleets.entry_id.number, found.last_number) + 1
            entry_id = EntryId(number, round(now_s * 1e6))
            self.journal.append([(entry_id, pack(entry))], header | _header_for(entry_id, entry))
            fleets.fold(entry_id, entry)
        log.error("the journal was damaged", extra={"lost": loss, "paused": found.command_in_doubt})
        for entry_id, body in found.gaps.damaged:
            self.journal.set_aside(f"entry {entry_id.number}", body)
        if found.damaged_snapshot is not None:
            self.journal.set_aside(
                f"snapshot before {fleets.entry_id.number}", found.damaged_snapshot
            )
            self.journal.drop_snapshot()

    @contextmanager
    def _storing(self) -> Iterator[Callable[[], None]]:
        """Gives the call that ends the turn, and follows that up."""
        appended, self._appended = self._appended, []
        rows = [(each.entry_id, pack(each.entry)) for each in appended]
        header: dict[str, str] = {}
        for each in appended:
            header |= _header_for(each.entry_id, each.entry)
        try:
            with self.noting_failure():
                yield partial(self.journal.append, rows, header) if rows else self.journal.end_turn
        except BaseException:
            if rows:
                self.invalidate()
            raise
        if header:
            self.losses.take(header)
        for entry_id, entry, decisions, once_stored in appended:
            self.fleets.advance(entry_id, entry, decisions)
            once_stored()
            self.on_entry(entry_id, entry, decisions)

    async def _await_entries(self, turn: bool) -> None:
        self._refuse_while_resting()
        with self.noting_failure():
            if self.failure or self.invalid:
                await self.wait_for(self.journal.ping)  # A recovery keeps the event loop.
                self._recover()
            try:
                more, new_entries = self.journal.shared, self.journal.new_entries
                while more:
                    rows = await self.wait_for(new_entries, self.fleets.entry_id, turn)
                    more = self._fold_page(rows, turn)
            except (Diverged, Damaged):
                self._follow(turn)

    def _follow(self, turn: bool) -> None:
        try:
            self._catch_up(turn)
        except (Diverged, Damaged):
            self.invalidate()
            self._recover()
            self._catch_up(turn)

    def _catch_up(self, turn: bool) -> None:
        while self._fold_page(self.journal.new_entries(self.fleets.entry_id, turn), turn):
            pass

    def _fold_page(self, rows: list[Row], turn: bool) -> bool:
        """Gives whether to ask again. A long fold uses up some of a turn, which that renews."""
        started = time.monotonic()
        for entry_id, body in rows:
            if entry_id.number != self.fleets.entry_id.number + 1:
                raise Diverged(f"{self.journal.name} has lost entries before {entry_id.number}")
            entry = read_entry(body)
            self.on_entry(entry_id, entry, self.fleets.fold(entry_id, entry))
            if isinstance(entry, ReloadEntry):
                self.on_replica_reload()
        return len(rows) == PAGE or (turn and time.monotonic() - started > SLICE_S)

    def _refuse_while_resting(self) -> None:
        if self.failure and time.monotonic() < self._retry_at:
            raise type(self.failure)(str(self.failure))

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except JournalError as error:
            self._fail(error)
            raise

    def _fail(self, error: JournalError) -> None:
        if not self.failure:
            log.error(
                "the journal is failing, so requests are refused", extra={"cause": str(error)}
            )
        self.failure, self._retry_at = error, time.monotonic() + RETRY_S
        self.failures += 1


def _header_for(entry_id: EntryId, entry: Entry) -> dict[str, str]:
    """A feed gives its cancellations again, so only a dispatcher's commands can be lost."""
    if not isinstance(entry, CommandEntry) or entry.simulation_id or entry.command.source:
        return {}
    resumes_all = entry.command == Command("resume")
    return {LAST_COMMAND: str(entry_id.number)} | ({WAITING: ""} if resumes_all else {})
