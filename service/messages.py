"""The journal as a sequence of messages with ids, which the stream and the webhook both send."""

import asyncio
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic_core import to_json

from service.answers import answer_of, command_of
from service.fleet_store import FleetStore
from service.journal.entries import (
    BatchEntry,
    CommandEntry,
    Damaged,
    Entry,
    EntryId,
    Row,
    read_entry,
)
from service.journal.store import PAGE
from unbunch.control.decisions import Decision
from unbunch.dispatch.commands import Command

WHOLE = sys.maxsize
DECODED_ENTRIES = 8
"""Readers that are behind come back to one entry many times, and share its messages."""


class Position(NamedTuple):
    """After a number of an entry's messages. The position after a message is its id."""

    entry_id: EntryId
    passed: int = WHOLE

    def __str__(self) -> str:
        whole = f"{self.entry_id.number}-{self.entry_id.stored_us}"
        return whole if self.passed == WHOLE else f"{whole}-{self.passed}"

    @classmethod
    def parse(cls, text: str) -> "Position | None":
        if not (parts := re.fullmatch(r"(\d{1,18})-(\d{1,18})(?:-(\d{1,9}))?", text, re.ASCII)):
            return None
        if not (number := int(parts[1])):
            return cls(EntryId())
        return cls(EntryId(number, int(parts[2])), int(parts[3] or WHOLE))


@dataclass(slots=True)
class Message:
    id: Position
    simulation_id: str | None = None
    item: Decision | Command | None = None
    """None: the journal no longer has what came before this."""
    time_s: float = 0.0
    """Of the report or command that led to a decision, by the fleet's clock."""
    revision: bool = False
    _data: bytes = b""

    @property
    def kind(self) -> Literal["decision", "command", "gap"]:
        if self.item is None:
            return "gap"
        return "decision" if isinstance(self.item, Decision) else "command"

    def data(self, zone: ZoneInfo) -> bytes:
        """As JSON, which is made once for all readers."""
        if not self._data:
            item = self.item
            shown = (
                answer_of(item, zone)
                if isinstance(item, Decision)
                else item and command_of(item, zone)
            )
            self._data = to_json(shown or {}, inf_nan_mode="null")
        return self._data


class Page(NamedTuple):
    messages: list[Message]
    end: Position


def messages_of(entry_id: EntryId, entry: Entry, decisions: Sequence[Decision]) -> list[Message]:
    """`decisions` are the entry's own. Each is followed by the revisions that its event caused."""
    if not isinstance(entry, BatchEntry | CommandEntry):
        return []
    items: list[tuple[Decision | Command, bool]] = []
    if isinstance(entry, CommandEntry):
        items = [(entry.command, False), *((each, True) for each in decisions)]
    else:
        for decision in decisions:
            items += (decision, False), *((each, True) for each in decision.revised or ())
    return [
        Message(Position(entry_id, passed), entry.simulation_id, item, entry.now_s or 0.0, revision)
        for passed, (item, revision) in enumerate(items, 1)
    ]


async def read_messages(store: FleetStore, after: Position, most: int) -> Page:
    """The next ones, of every fleet, as far as the store has folded. Raises JournalError."""
    own, messages = after.entry_id, list[Message]()
    count = PAGE if after.passed == WHOLE else 1
    rows = await store.wait_for(store.journal.read, max(own.number - 1, 0), count)
    if own.number and [entry_id for entry_id, _ in rows[:1]] != [own]:
        return await _find_again(store, after)
    folded = store.current().entry_id
    for page in _unread([row for row in rows if row[0] <= folded], after):
        messages += page.messages
        after = page.end
        if len(messages) > most:
            return Page(messages[:most], messages[most - 1].id)
    return Page(messages, after)


def _unread(rows: list[Row], after: Position) -> Iterator[Page]:
    """An entry at a time."""
    for entry_id, body in rows:
        if entry_id == after.entry_id:
            messages = [] if after.passed == WHOLE else _decoded(entry_id, body)[after.passed :]
        else:
            skipped = entry_id.number > after.entry_id.number + 1
            messages = [Message(Position(entry_id, 0))] * skipped + _decoded(entry_id, body)
        yield Page(messages, after := Position(entry_id))


@lru_cache(DECODED_ENTRIES)
def _decoded(entry_id: EntryId, body: bytes) -> list[Message]:
    try:
        entry = read_entry(body)
        if isinstance(entry, BatchEntry):
            return messages_of(entry_id, entry, entry.unpack()[1])
        revised = entry.revisions() if isinstance(entry, CommandEntry) else ()
        return messages_of(entry_id, entry, revised)
    except Damaged:
        return [Message(Position(entry_id, 1))]


async def _find_again(store: FleetStore, after: Position) -> Page:
    """A position whose entry was pruned or lost is followed by the first that was stored later."""
    rows = await store.wait_for(store.journal.read, 0, 1)
    start = Position(rows[0][0], 0) if rows else Position(EntryId())
    if rows and start.entry_id.stored_us <= after.entry_id.stored_us:
        before = None
        while rows := await store.wait_for(store.journal.read_back, before):
            if earlier := [id_ for id_, _ in rows if id_.stored_us <= after.entry_id.stored_us]:
                start = Position(earlier[0])
                break
            before = rows[-1][0].number
            await asyncio.sleep(0)
    return Page([Message(start)], start)
