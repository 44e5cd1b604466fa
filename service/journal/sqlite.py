"""A journal in a SQLite file, which one service writes to."""

import errno
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from service.journal.entries import EntryId, Row
from service.journal.reserve import Reserve
from service.journal.store import PAGE, PRUNED_AT_ONCE, REPAIRED, Diverged, Full
from unbunch.errors import JournalError

BUSY_S = 0.25
"""The event loop waits this long for another program's lock."""
LOCK_WAIT_S = 2.0
"""A service that was just killed may take a moment to let go."""
APPLICATION_ID = 0x554E4248  # UNBH
WAL_BYTES = 16 * 1024 * 1024
WAL_PAGES = 250
"""About 1 MB, so that the log fits in the room that a reserve gives back."""
UNREADABLE_RUN = 100_000
"""In a damaged file, the search for the next whole entry gives up after this many numbers."""

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
-- On macOS, a plain sync leaves the data in the drive's cache.
PRAGMA fullfsync = ON;
PRAGMA wal_autocheckpoint = {WAL_PAGES};
-- Some builds overwrite all that is deleted, and answers would wait while a snapshot is.
PRAGMA secure_delete = FAST;
PRAGMA journal_size_limit = {WAL_BYTES};
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE IF NOT EXISTS heading (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, stored_us INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS snapshot (one INTEGER PRIMARY KEY, number INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS snapshot_parts (
    number INTEGER, place INTEGER, body BLOB, PRIMARY KEY (number, place)
);
CREATE TABLE IF NOT EXISTS timetables (name TEXT PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS damaged (name TEXT PRIMARY KEY, body BLOB);
COMMIT;
"""
# SQLite keeps a value of any type in any column, and damage may have changed it.
_BODY = "CAST(ifnull(body, '') AS BLOB)"
_ROWS = f"SELECT number, CAST(ifnull(stored_us, 0) AS INTEGER), {_BODY} FROM entries WHERE"
_INSERT = "INSERT INTO entries VALUES (?, ?, ?)"
_CANNOT_WRITE = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY


class _Corrupt(JournalError):
    """SQLite's own structure is damaged, and not only a record in it."""


class SqliteJournal:
    """With no path it is in memory, and ends with the process."""

    shared = False

    def __init__(self, path: Path | None = None, writing: bool = True) -> None:
        self.name = ":memory:" if path is None else str(path)
        self._path, self._writing = path and path.resolve(), writing
        self._lock: sqlite3.Connection | None = None
        self._reserve = Reserve(self._beside("-reserve") if path and writing else None)
        self._corrupt = False
        with self._translating_errors():
            if path and writing:
                path.parent.mkdir(parents=True, exist_ok=True)
            elif path and not path.is_file():
                raise JournalError(f"there is no journal at {path}: name it with --state")
            # Only a journal has a lock file, which shows what this was whatever is left of it.
            known = bool(path and writing and self._beside("-lock").exists())
            loss = "emptied" if path and path.exists() else "deleted"
            self._db = self._connect()
        try:
            self._with_room(lambda: self._open(loss if known else None))
        except JournalError:
            self.close()
            raise

    def check(self) -> list[str]:
        if self._corrupt:
            self._repair()
        elif self._is_replaced():
            with suppress(JournalError):  # Or the old file's log would be applied to the new one.
                self._run("PRAGMA wal_checkpoint(TRUNCATE)")
            self._db.close()
            with self._translating_errors():
                self._db = self._connect()
            self._open(loss=None)
        return []

    def ping(self) -> None:
        pass

    def header(self) -> Mapping[str, str]:
        return dict(self._run("SELECT name, value FROM heading"))

    def write_header(self, header: Mapping[str, str]) -> None:
        # SQLite does not write what has not changed, and this must find out whether it can.
        with self._transaction():
            self._set({**header, "opened_ns": str(time.time_ns())})

    def read(self, after: int, count: int = PAGE) -> list[Row]:
        try:
            return self._rows(f"number > ? ORDER BY number LIMIT {count}", after)
        except _Corrupt:
            if self._writing:
                raise
        for number in range(after + 1, after + UNREADABLE_RUN):
            with suppress(_Corrupt):
                if rows := self._rows("number = ?", number):
                    return rows
        return []

    def read_back(self, before: int | None) -> list[Row]:
        return self._rows(f"number < ? ORDER BY number DESC LIMIT {PAGE}", before or 2**62)

    def last_number(self) -> int:
        return int(self._run("SELECT ifnull(max(number), 0) FROM entries")[0][0])

    def new_entries(self, entry_id: EntryId, turn: bool) -> list[Row]:
        if self._is_replaced() or self.last_number() != entry_id.number:
            raise Diverged(f"{self.name} is no longer what this service wrote")
        return []

    def append(self, rows: Sequence[Row], header: Mapping[str, str]) -> None:
        with self._transaction():
            for entry_id, body in rows:
                self._run(_INSERT, *entry_id, body)
            self._set(header)

    def end_turn(self) -> None:
        pass

    def lease_webhook(self, seconds: float) -> bool:
        return True

    def snapshot(self) -> bytes | None:
        for number, body in self._run(f"SELECT number, {_BODY} FROM snapshot"):
            query = f"SELECT {_BODY} FROM snapshot_parts WHERE number = ? ORDER BY place"
            return b"".join([body, *(part for (part,) in self._run(query, number))])
        return None

    def save_part(self, entry_id: EntryId, place: int, body: bytes) -> None:
        values = entry_id.number, place, body
        self._run("INSERT OR REPLACE INTO snapshot_parts VALUES (?, ?, ?)", *values)

    def save_snapshot(self, entry_id: EntryId, body: bytes, parts: int = 0) -> None:
        number = entry_id.number
        with self._transaction():
            self._run("DELETE FROM snapshot_parts WHERE number = ? AND place > ?", number, parts)
            self._run("INSERT OR REPLACE INTO snapshot VALUES (1, ?, ?)", number, body)

    def drop_snapshot(self) -> None:
        self._run("DELETE FROM snapshot")

    def timetable(self, name: str) -> bytes:
        found = self._run(f"SELECT {_BODY} FROM timetables WHERE name = ?", name)
        return b"".join(body for (body,) in found)

    def save_timetable(self, name: str, body: bytes) -> None:
        self._run("INSERT OR REPLACE INTO timetables VALUES (?, ?)", name, body)

    def drop_timetable(self, name: str) -> None:
        self._run("DELETE FROM timetables WHERE name = ?", name)

    def set_aside(self, name: str, body: bytes) -> None:
        self._run("INSERT OR REPLACE INTO damaged VALUES (?, ?)", name, body)

    def prune(self, before_us: int) -> None:
        ((first, kept, old_part),) = self._run(
            "SELECT (SELECT min(number) FROM entries), (SELECT number FROM snapshot), "
            "(SELECT rowid FROM snapshot_parts WHERE number < (SELECT number FROM snapshot))"
        )
        if old_part is not None:  # One at a time, since they are large.
            self._run("DELETE FROM snapshot_parts WHERE rowid = ?", old_part)
        if kept and self._run(
            "SELECT 1 FROM entries WHERE number = ? AND stored_us < ?", first, before_us
        ):
            until = min(first + PRUNED_AT_ONCE, kept)
            statement = "DELETE FROM entries WHERE number < ? AND stored_us < ?"
            self._with_room(lambda: self._run(statement, until, before_us))
        else:
            self._reserve.keep()

    def close(self) -> None:
        self._db.close()
        if self._lock:
            self._lock.close()

    def _connect(self) -> sqlite3.Connection:
        connection = _connection(self._path or self.name, BUSY_S)
        self._file = self._path and self._path.stat()
        if not self._writing:
            try:
                connection.execute("PRAGMA application_id")
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF in _CANNOT_WRITE or _is_full(error):
                    connection.close()
                    connection = self._connect_unshared()
            # Without this, SQLite reads nothing of a file that has been cut short.
            connection.execute("PRAGMA writable_schema = ON")
        return connection

    def _connect_unshared(self) -> sqlite3.Connection:
        """SQLite reads a log through a shared file, which read-only storage has no room for.

        No service is writing, or that file would be there. See https://sqlite.org/wal.html.
        """
        mode = "mode=ro&vfs=unix-none" if self._beside("-wal").exists() else "immutable=1"
        connection = _connection(f"{self._beside('').as_uri()}?{mode}", BUSY_S)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def _with_room(self, write: Callable[[], object]) -> None:
        """For what must be written on a full disk too, since pruning depends on it."""
        try:
            write()
        except Full:
            self._reserve.release()
            write()

    def _open(self, loss: str | None) -> None:
        """`loss`: the file has been a journal, and this is what befell it if it is one no more."""
        if loss:
            self._take_lock()
        try:
            ours = self._run("PRAGMA application_id") == [(APPLICATION_ID,)]
            if not ours and (self._run("SELECT 1 FROM sqlite_master") or not self._writing):
                raise JournalError(f"{self.name} is not an Unbunch journal")
            if self._writing:
                self._take_lock()
                with self._translating_errors():
                    self._db.executescript(_SCHEMA)
                self.header()
                if loss and not ours:
                    self.write_header({REPAIRED: f"its file had been {loss}"})
        except _Corrupt:
            if not self._writing or not (self._lock or self._is_marked()):
                raise
            self._take_lock()
            self._repair()

    def _take_lock(self) -> None:
        """On a file beside the journal, so that the journal can still be exported."""
        if self._path and not self._lock:
            with self._translating_errors():
                self._lock = _connection(self._beside("-lock"), LOCK_WAIT_S)
            try:
                self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                raise JournalError(
                    f"another service is using the journal {self.name}: give this one its own "
                    "--state, or give both a redis:// one"
                ) from None

    def _repair(self) -> None:
        """Copy what can be read to a new file, and put that in place of the damaged one."""
        path, new = self._beside(""), self._beside(".repairing")
        aside = self._beside(time.strftime(".damaged-%Y%m%dT%H%M%S"))
        with self._translating_errors():
            for suffix in ("", "-wal", "-shm"):
                Path(f"{new}{suffix}").unlink(missing_ok=True)
            with closing(SqliteJournal(new)) as copy:
                self._db.close()
                with suppress(_Corrupt), closing(SqliteJournal(path, writing=False)) as old:
                    copy._copy_from(old)
                copy.write_header({REPAIRED: f"its file was damaged, and is kept as {aside.name}"})
            Path(f"{new}-lock").unlink()
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    self._beside(suffix).replace(f"{aside}{suffix}")
            new.replace(path)
            self._db, self._corrupt = self._connect(), False
            self._db.executescript(_SCHEMA)

    def _copy_from(self, old: "SqliteJournal") -> None:
        with suppress(JournalError):
            self.write_header(old.header())
        with suppress(JournalError):
            for (number,) in old._run("SELECT number FROM snapshot"):
                self.save_snapshot(EntryId(number), old.snapshot() or b"")
        with suppress(JournalError):
            for (name,) in old._run("SELECT name FROM timetables"):
                self.save_timetable(name, old.timetable(name))
        after = 0
        with suppress(JournalError):
            after = (old._run("SELECT min(number) FROM entries")[0][0] or 1) - 1
        while page := old.read(after):
            with self._transaction():
                for entry_id, body in page:
                    self._run("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", *entry_id, body)
            after = max(after + 1, page[-1][0].number)

    def _is_marked(self) -> bool:
        """Whether the file's first bytes have our application id, which SQLite may not read."""
        self._db.close()
        with self._translating_errors(), self._beside("").open("rb") as file:
            return file.read(72)[68:] == APPLICATION_ID.to_bytes(4)

    def _is_replaced(self) -> bool:
        """SQLite goes on writing to a file that has been deleted."""
        try:
            return bool(self._file and not os.path.samestat(self._file, self._beside("").stat()))
        except OSError:
            return True

    def _beside(self, suffix: str) -> Path:
        return Path(f"{self._path}{suffix}")

    def _set(self, header: Mapping[str, str]) -> None:
        for pair in header.items():
            self._run("INSERT OR REPLACE INTO heading VALUES (?, ?)", *pair)

    def _rows(self, condition: str, number: int) -> list[Row]:
        found = self._run(f"{_ROWS} {condition}", number)
        return [(EntryId(number, stored_us), body) for number, stored_us, body in found]

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._failed(error) from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._translating_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise self._failed(error) from None

    def _failed(self, error: Exception) -> JournalError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        corrupt = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        self._corrupt |= corrupt
        kind = _Corrupt if corrupt else Full if _is_full(error) else JournalError
        return kind(f"cannot use the journal {self.name}: {error}")


def _is_full(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", None)
    no_space = getattr(error, "errno", None) == errno.ENOSPC
    return no_space or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def _connection(path: Path | str, timeout_s: float) -> sqlite3.Connection:
    """A path is absolute, so it cannot be taken for a URI."""
    connection = sqlite3.connect(
        path, timeout=timeout_s, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.text_factory = lambda stored: stored.decode(errors="replace")
    return connection
