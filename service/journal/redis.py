"""A journal in a Redis stream, which several services take turns to write to.

A turn is a lease, so that one who dies in its turn holds up the rest only briefly. Safety does not
rest on it: an entry is stored only if it follows the last one.
"""

import time
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from service.journal.entries import EntryId, Row
from service.journal.store import PAGE, PRUNED_AT_ONCE, Diverged
from unbunch.errors import JournalError

LEASE_MS = 1500
TIMEOUT_S = 2.0
"""For an answer from Redis, and for a turn."""
POLL_S = 0.0005

KEYS = ENTRIES, TURN, SNAPSHOT, HEADER = [
    f"unbunch:{name}" for name in ("entries", "turn", "snapshot", "heading")
]
_BUSY, _DIVERGED = 0, 1

# A stream id is an EntryId, as NUMBER-STORED_US.
_NEW_ENTRIES = f"""
local id, holder = ARGV[1], ARGV[2]
if holder ~= '' and (redis.call('GET', KEYS[2]) or holder) ~= holder then return {_BUSY} end
local rows = redis.call('XRANGE', KEYS[1], '(' .. id, '+', 'COUNT', {PAGE})
if id == '0-0' then
  if rows[1] and not string.find(rows[1][1], '^1%-') then return {_DIVERGED} end
elseif #redis.call('XRANGE', KEYS[1], id, id) == 0 then return {_DIVERGED} end
if holder ~= '' then redis.call('SET', KEYS[2], holder, 'PX', {LEASE_MS}) end
return rows
"""
_END_TURN = "if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('DEL', KEYS[2]) end"
_APPEND = f"""
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local follows = (last and last[1] or '0-0') == ARGV[2]
if follows then redis.call('XADD', KEYS[1], ARGV[3], 'body', ARGV[4]) end
{_END_TURN}
return follows
"""
_SAVE = """
if tonumber(redis.call('HGET', KEYS[3], 'number') or 0) <= tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[3], 'number', ARGV[1], 'body', ARGV[2])
end
"""
_PRUNE = f"""
local kept, pruned = tonumber(redis.call('HGET', KEYS[3], 'number') or 0), 0
while pruned < {PRUNED_AT_ONCE} do
  local row = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
  if not row then return end
  local number, stored_us = string.match(row[1], '(%d+)-(%d+)')
  if tonumber(number) >= kept or tonumber(stored_us) >= tonumber(ARGV[1]) then return end
  pruned = pruned + redis.call('XDEL', KEYS[1], row[1])
end
"""


class RedisJournal:
    shared = True

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self.name = f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}{parts.path}"
            if not parts.hostname or not (parts.path.lstrip("/") or "0").isdigit():
                raise ValueError
            self._redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=TIMEOUT_S,
                socket_connect_timeout=TIMEOUT_S,
                retry=Retry(NoBackoff(), 0),  # An append must not be sent twice.
            )
        except ValueError:
            raise JournalError("--state is not a URL such as redis://127.0.0.1:6379/0") from None
        self._holder = uuid.uuid4().hex
        self._last = EntryId()
        """What the entry of this turn must follow."""
        scripts = _NEW_ENTRIES, _END_TURN, _APPEND, _SAVE, _PRUNE
        self._scripts = {script: self._redis.register_script(script) for script in scripts}

    def header(self) -> Mapping[str, str]:
        found = self._call(self._redis.hgetall, HEADER)
        return {name.decode(): value.decode() for name, value in found.items()}

    def write_header(self, header: Mapping[str, str]) -> None:
        self._call(self._redis.hset, HEADER, None, None, header)

    def read(self, after: int) -> list[Row]:
        found = self._call(self._redis.xrange, ENTRIES, after + 1, "+", PAGE)
        return [(_parse_id(id_), fields[b"body"]) for id_, fields in found]

    def read_back(self, before: int | None) -> list[Row]:
        last = "+" if before is None else before - 1
        found = self._call(self._redis.xrevrange, ENTRIES, last, "-", PAGE)
        return [(_parse_id(id_), fields[b"body"]) for id_, fields in found]

    def new_entries(self, entry_id: EntryId, turn: bool) -> list[Row]:
        deadline = time.monotonic() + TIMEOUT_S
        while (
            found := self._run(_NEW_ENTRIES, _id(entry_id), self._holder if turn else "")
        ) == _BUSY:
            if time.monotonic() > deadline:
                raise JournalError(f"other replicas have kept {self.name} busy for {TIMEOUT_S:g} s")
            time.sleep(POLL_S)
        if found == _DIVERGED:
            raise Diverged(f"{self.name} has lost entries that this service had read")
        rows = [(_parse_id(id_), body) for id_, (_, body) in found]
        self._last = rows[-1][0] if rows else entry_id
        return rows

    def append(self, entry_id: EntryId, body: bytes) -> None:
        if not self._run(_APPEND, self._holder, _id(self._last), _id(entry_id), body):
            raise JournalError(f"another replica wrote to {self.name} during this one's turn")

    def end_turn(self) -> None:
        self._run(_END_TURN, self._holder)

    def snapshot(self) -> bytes | None:
        body: bytes | None = self._call(self._redis.hget, SNAPSHOT, "body")
        return body

    def save_snapshot(self, entry_id: EntryId, body: bytes) -> None:
        self._run(_SAVE, entry_id.number, body)

    def prune(self, before_us: int) -> None:
        self._run(_PRUNE, before_us)

    def close(self) -> None:
        self._redis.close()

    def _run(self, script: str, *values: object) -> Any:
        return self._call(self._scripts[script], KEYS, values)

    def _call(self, command: Any, *values: object) -> Any:
        try:
            return command(*values)
        except redis.RedisError as error:
            raise JournalError(f"cannot use the journal {self.name}: {error}") from None


def _id(entry_id: EntryId) -> str:
    return f"{entry_id.number}-{entry_id.stored_us}"


def _parse_id(id_: bytes) -> EntryId:
    return EntryId(*map(int, id_.split(b"-")))
