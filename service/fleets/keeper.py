"""Keeps the fleets equal to the fold of the journal, through failures and other replicas' writes.

A request changes the fleets first and is stored second. So when a write fails, the fleets are
ahead of the journal: they are thrown away, and recovered once the store works again.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from service.fleets.fold import Fleets, fingerprint_of
from service.fleets.recovery import recover, refold
from service.journal.entries import Entry, Mark, pack, read_entry
from service.journal.store import PAGE, Diverged, Journal, claim
from unbunch.control.controller import Controller
from unbunch.control.decisions import Decision
from unbunch.errors import JournalError

RETRY_S = 0.25
"""After a failure, requests are refused for this long without trying the store."""
SNAPSHOT_EVENTS = 20_000
RECORDS_AN_EVENT = 15
"""Larger fleets are saved less often, so that snapshots cost each event the same."""
SNAPSHOT_S = 3600.0
"""A quiet fleet is saved too, since only entries before the snapshot can be pruned."""
SLICE_S = 0.02
"""A rebuild in a running service gives way to requests this often."""

log = logging.getLogger(__name__)


class Keeper:
    """Its methods raise JournalError while the store is failing."""

    def __init__(self, journal: Journal, template: Controller, clock: str) -> None:
        self.journal = journal
        self.fleets = Fleets(template, fingerprint_of(template))
        self.failure: JournalError | None = None
        self.failures = 0
        self.on_news: Callable[[Entry, Sequence[Decision]], object] = lambda *_: None
        """Called for each entry of another replica's."""
        self._clock = clock
        self._spoilt = True
        """The fleets may differ from the journal."""
        self._retry_at = 0.0
        self._saved_at = time.monotonic()
        self._mend()

    def current(self, turn: bool = False) -> Fleets:
        """The fleets, up to date. A `turn` to change them ends with `store` or `end_turn`."""
        if self.failure and time.monotonic() < self._retry_at:
            raise JournalError(str(self.failure))
        try:
            if self.failure or self._spoilt:
                self._mend()
            if self.journal.shared:
                self._catch_up(turn)
        except JournalError as error:
            self._fail(error)
            raise
        return self.fleets

    def store(self, entry: Entry, at_us: int, decisions: Sequence[Decision] = ()) -> None:
        mark = Mark(self.fleets.mark.number + 1, at_us)
        try:
            self.journal.append(mark, pack(entry))
        except JournalError as error:
            self.spoil()
            self._fail(error)
            raise
        self.fleets.advance(mark, decisions)

    def end_turn(self) -> None:
        self.journal.end_turn()

    def spoil(self) -> None:
        self._spoilt = True

    def tidy(self, retain_from_s: float) -> None:
        """Save a snapshot if one is due, and prune."""
        fleets = self.current()
        due = fleets.unsaved >= max(SNAPSHOT_EVENTS, fleets.records() // RECORDS_AN_EVENT)
        try:
            if due or time.monotonic() - self._saved_at >= SNAPSHOT_S:
                self.save()
            self.journal.prune(round(retain_from_s * 1e6))
        except JournalError as error:
            self._fail(error)
            raise

    def save(self) -> None:
        if self.fleets.unsaved and not self._spoilt:
            self.journal.save_snapshot(self.fleets.mark, pack(self.fleets.snapshot()))
        self.fleets.unsaved, self._saved_at = 0, time.monotonic()

    async def prepare(self, template: Controller) -> Fleets:
        """Fleets for another model or timetable. Pass them to `adopt` with no await between."""
        new = Fleets(template, await asyncio.to_thread(fingerprint_of, template))
        old = self.current()
        if new.fingerprint != old.fingerprint:
            standing, until = old.live.state.commands.standing(), time.monotonic() + SLICE_S
            for _ in refold(new, self.journal, standing, old.mark.number):
                if time.monotonic() >= until:
                    await asyncio.sleep(0)
                    until = time.monotonic() + SLICE_S
        return new

    def adopt(self, new: Fleets) -> None:
        if new.fingerprint == self.fleets.fingerprint:
            new.take_over(self.fleets)
        else:
            for mark, body in self.journal.read(new.mark.number):
                new.fold(mark, read_entry(body))
            new.unsaved, self._saved_at = new.unsaved or 1, -SNAPSHOT_S
        self.fleets = new

    def _mend(self) -> None:
        template = self.fleets.live
        claim(self.journal, self._clock, template.network.timezone)
        if self._spoilt:
            self.fleets = Fleets(template, self.fleets.fingerprint)
            if not recover(self.fleets, self.journal):
                log.info("the timetable or the program has changed: refolded the recent events")
                self.fleets.unsaved, self._saved_at = self.fleets.unsaved or 1, -SNAPSHOT_S
            self._spoilt = False
        if self.failure:
            log.info("the journal works again")
            self.failure = None

    def _catch_up(self, turn: bool) -> None:
        while True:
            try:
                rows = self.journal.news(self.fleets.mark, turn)
            except Diverged:
                self.spoil()
                raise
            started = time.monotonic()
            for mark, body in rows:
                entry = read_entry(body)
                self.on_news(entry, self.fleets.fold(mark, entry))
            # A long fold has used up some of the turn, which asking again renews.
            if len(rows) < PAGE and not (turn and time.monotonic() - started > SLICE_S):
                return

    def _fail(self, error: JournalError) -> None:
        if not self.failure:
            log.error(
                "the journal is failing, so requests are refused", extra={"cause": str(error)}
            )
        self.failure, self._retry_at = error, time.monotonic() + RETRY_S
        self.failures += 1
