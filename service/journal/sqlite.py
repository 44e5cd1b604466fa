"""A journal in a SQLite file, which one service writes to."""

import sqlite3
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from service.journal.entries import EntryId, Row
from service.journal.store import PAGE, PRUNED_AT_ONCE
from unbunch.errors import JournalError

BUSY_S = 0.25
"""The event loop waits this long for another program's lock."""
LOCK_WAIT_S = 2.0
"""A service that was just killed may take a moment to let go."""
APPLICATION_ID = 0x554E4248  # UNBH
WAL_BYTES = 16 * 1024 * 1024

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = {WAL_BYTES};
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE IF NOT EXISTS heading (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, stored_us INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS snapshot (one INTEGER PRIMARY KEY, number INTEGER, body BLOB);
COMMIT;
"""


class SqliteJournal:
    """With no path it is in memory, and ends with the process."""

    shared = False

    def __init__(self, path: Path | None = None, writing: bool = True) -> None:
        self.name = ":memory:" if path is None else str(path)
        self._open: list[sqlite3.Connection] = []
        try:
            if path and writing:
                path.parent.mkdir(parents=True, exist_ok=True)
            elif path and not path.is_file():
                raise JournalError(f"there is no journal at {path}: name it with --state")
            self._db = self._connect(self.name, BUSY_S)
            ours = self._run("PRAGMA application_id") == [(APPLICATION_ID,)]
            if not ours and (self._run("SELECT 1 FROM sqlite_master") or not writing):
                raise JournalError(f"{path} is not an Unbunch journal")
            if path and writing:
                self._lock(path)
            if writing:
                self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error, JournalError) as error:
            self.close()
            raise error if isinstance(error, JournalError) else self._failed(error) from None

    def header(self) -> Mapping[str, str]:
        return dict(self._run("SELECT name, value FROM heading"))

    def write_header(self, header: Mapping[str, str]) -> None:
        # SQLite does not write what has not changed, and this must find out whether it can.
        for pair in {**header, "opened_ns": str(time.time_ns())}.items():
            self._run("INSERT OR REPLACE INTO heading VALUES (?, ?)", *pair)

    def read(self, after: int) -> list[Row]:
        return self._rows("number > ? ORDER BY number", after)

    def read_back(self, before: int | None) -> list[Row]:
        return self._rows("number < ? ORDER BY number DESC", before or 2**62)

    def new_entries(self, entry_id: EntryId, turn: bool) -> list[Row]:
        return []

    def append(self, entry_id: EntryId, body: bytes) -> None:
        self._run("INSERT INTO entries VALUES (?, ?, ?)", *entry_id, body)

    def end_turn(self) -> None:
        pass

    def snapshot(self) -> bytes | None:
        return next((body for (body,) in self._run("SELECT body FROM snapshot")), None)

    def save_snapshot(self, entry_id: EntryId, body: bytes) -> None:
        self._run("INSERT OR REPLACE INTO snapshot VALUES (1, ?, ?)", entry_id.number, body)

    def prune(self, before_us: int) -> None:
        ((first, kept),) = self._run(
            "SELECT (SELECT min(number) FROM entries), (SELECT number FROM snapshot)"
        )
        oldest = self._run("SELECT stored_us FROM entries WHERE number = ?", first)
        if kept and oldest and oldest[0][0] < before_us:
            until = min(first + PRUNED_AT_ONCE, kept)
            self._run("DELETE FROM entries WHERE number < ? AND stored_us < ?", until, before_us)

    def close(self) -> None:
        for connection in self._open:
            connection.close()

    def _connect(self, name: str, timeout_s: float) -> sqlite3.Connection:
        connection = sqlite3.connect(
            name, timeout=timeout_s, isolation_level=None, check_same_thread=False
        )
        self._open.append(connection)
        return connection

    def _lock(self, path: Path) -> None:
        """On a file beside the journal, so that the journal can still be exported."""
        lock = self._connect(f"{path.resolve()}-lock", LOCK_WAIT_S)
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise JournalError(
                f"another service is using the journal {path}: give this one its own --state, "
                "or give both a redis:// one"
            ) from None

    def _rows(self, condition: str, number: int) -> list[Row]:
        found = self._run(f"SELECT * FROM entries WHERE {condition} LIMIT {PAGE}", number)
        return [(EntryId(number, stored_us), body) for number, stored_us, body in found]

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._failed(error) from None

    def _failed(self, error: Exception) -> JournalError:
        return JournalError(f"cannot use the journal {self.name}: {error}")
