"""A journal in a Redis stream, which several services take turns to write to.

A turn is a lease, so that one who dies in its turn holds up the rest only briefly. Safety does not
rest on it: an entry is stored only if it follows the last one.
"""

import re
import time
import uuid
from collections.abc import Mapping, Sequence
from itertools import chain, count, takewhile
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from service.journal.entries import EntryId, Row
from service.journal.store import PAGE, PRUNED_AT_ONCE, PRUNED_TO, Diverged, Full
from unbunch.errors import JournalError

LEASE_MS = 1500
TIMEOUT_S = 2.0
"""For an answer from Redis, and for a turn."""
POLL_S = 0.0005
PARTS_S = 600
"""The parts of a snapshot that was never finished are dropped after this."""
OLDEST_VERSION = (6, 2)

KEYS = ENTRIES, TURN, SNAPSHOT, HEADER, DAMAGED = [
    f"unbunch:{name}" for name in ("entries", "turn", "snapshot", "heading", "damaged")
]
"""Scripts get these, and then the key at which this service gathers a snapshot's parts."""
PUSHER, TIMETABLES = "unbunch:pusher", "unbunch:timetables"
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
_LEASE = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return false end
redis.call('DEL', KEYS[1])  -- A full Redis then takes the SET.
return ARGV[2] ~= '0' and redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
"""
_APPEND = f"""
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local follows = (last and last[1] or '0-0') == ARGV[2]
if follows then
  local header = 4 + 2 * tonumber(ARGV[3])
  for at = 4, header - 1, 2 do redis.call('XADD', KEYS[1], ARGV[at], 'body', ARGV[at + 1]) end
  if ARGV[header] then redis.call('HSET', KEYS[4], unpack(ARGV, header)) end
end
{_END_TURN}
return follows
"""
_LAST_ID = """
if redis.call('EXISTS', KEYS[1]) == 0 then return '0-0' end
local facts = redis.call('XINFO', 'STREAM', KEYS[1])
for at = 1, #facts, 2 do
  if facts[at] == 'last-generated-id' then return facts[at + 1] end
end
"""
_KEPT = "(tonumber(redis.call('HGET', KEYS[3], 'number')) or 0)"
# A full Redis can be pruned only as far as its snapshot, so it must take one. It lets a script
# pass `maxmemory` once that has begun with a deletion, as these two do.
_SAVE_PART = f"""
if ARGV[2] == '1' then redis.call('UNLINK', KEYS[6]) else redis.call('HDEL', KEYS[6], 'body') end
redis.call('HSET', KEYS[6], ARGV[1] .. ':' .. ARGV[2], ARGV[3])
redis.call('EXPIRE', KEYS[6], {PARTS_S})
"""
_SAVE = f"""
if ARGV[3] == '0' then redis.call('UNLINK', KEYS[6]) end
if {_KEPT} <= tonumber(ARGV[1]) and redis.call('HLEN', KEYS[6]) == tonumber(ARGV[3]) then
  redis.call('UNLINK', KEYS[3])
  redis.call('HSET', KEYS[6], 'number', ARGV[1], 'body', ARGV[2])
  redis.call('RENAME', KEYS[6], KEYS[3])
  redis.call('PERSIST', KEYS[3])
end
redis.call('UNLINK', KEYS[6])
"""
_PRUNE = f"""
local kept, last = {_KEPT}, nil
for _ = 1, {PRUNED_AT_ONCE} do
  local row = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
  if not row then break end
  local number, stored_us = string.match(row[1], '(%d+)-(%d+)')
  if tonumber(number) >= kept or tonumber(stored_us) >= tonumber(ARGV[1]) then break end
  redis.call('XDEL', KEYS[1], row[1])
  last = number
end
if last then redis.call('HSET', KEYS[4], '{PRUNED_TO}', last) end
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
        self._keys = [*KEYS, f"{SNAPSHOT}:{self._holder}"]
        self._last = EntryId()
        """What the entry of this turn must follow."""
        scripts = _NEW_ENTRIES, _END_TURN, _LEASE, _APPEND, _LAST_ID, _SAVE_PART, _SAVE, _PRUNE
        self._scripts = {script: self._redis.register_script(script) for script in scripts}

    def check(self) -> list[str]:
        if not (info := self._call(_if_allowed, self._redis.info)):
            return ["Redis does not allow INFO, so its version and eviction policy are unchecked"]
        syncing = self._call(_if_allowed, self._redis.config_get, "*append*sync*")
        return check_settings(info | syncing, self.name)

    def ping(self) -> None:
        self._call(self._redis.exists, HEADER)

    def header(self) -> Mapping[str, str]:
        found = self._call(self._redis.hgetall, HEADER)
        return {_text(name): _text(value) for name, value in found.items()}

    def write_header(self, header: Mapping[str, str]) -> None:
        self._call(self._redis.hset, HEADER, None, None, header)

    def read(self, after: int, count: int = PAGE) -> list[Row]:
        return _rows(self._call(self._redis.xrange, ENTRIES, after + 1, "+", count))

    def read_back(self, before: int | None) -> list[Row]:
        last = "+" if before is None else before - 1
        return _rows(self._call(self._redis.xrevrange, ENTRIES, last, "-", PAGE))

    def last_number(self) -> int:
        return _parse_id(self._run(_LAST_ID)).number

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
        rows = [(_parse_id(id_), fields[1]) for id_, fields in found]
        self._last = rows[-1][0] if rows else entry_id
        return rows

    def append(self, rows: Sequence[Row], header: Mapping[str, str]) -> None:
        pairs = chain(*((_id(entry_id), body) for entry_id, body in rows), *header.items())
        if not self._run(_APPEND, self._holder, _id(self._last), len(rows), *pairs):
            raise JournalError(f"another replica wrote to {self.name} during this one's turn")

    def end_turn(self) -> None:
        self._run(_END_TURN, self._holder)

    def lease_webhook(self, seconds: float) -> bool:
        values = [self._holder, round(seconds * 1000)]
        return bool(self._call(self._scripts[_LEASE], [PUSHER], values))

    def snapshot(self) -> bytes | None:
        if not (fields := self._call(self._redis.hgetall, SNAPSHOT)):
            return None
        names = (b"%b:%d" % (fields.get(b"number", b""), place) for place in count(1))
        parts = map(fields.get, takewhile(fields.__contains__, names))
        return b"".join([fields.get(b"body", b""), *parts])

    def save_part(self, entry_id: EntryId, place: int, body: bytes) -> None:
        self._run(_SAVE_PART, entry_id.number, place, body)

    def save_snapshot(self, entry_id: EntryId, body: bytes, parts: int = 0) -> None:
        self._run(_SAVE, entry_id.number, body, parts)

    def drop_snapshot(self) -> None:
        self._call(self._redis.unlink, SNAPSHOT)

    def timetable(self, name: str) -> bytes:
        return bytes(self._call(self._redis.hget, TIMETABLES, name) or b"")

    def save_timetable(self, name: str, body: bytes) -> None:
        self._call(self._redis.hset, TIMETABLES, name, body)

    def drop_timetable(self, name: str) -> None:
        self._call(self._redis.hdel, TIMETABLES, name)

    def set_aside(self, name: str, body: bytes) -> None:
        self._call(self._redis.hset, DAMAGED, name, body)

    def prune(self, before_us: int) -> None:
        self._run(_PRUNE, before_us)

    def close(self) -> None:
        self._redis.close()

    def _run(self, script: str, *values: object) -> Any:
        return self._call(self._scripts[script], self._keys, values)

    def _call(self, command: Any, *values: object) -> Any:
        try:
            return command(*values)
        except redis.RedisError as error:
            # After a failover the address leads to the new primary, but only for a new connection.
            self._redis.connection_pool.disconnect()
            # Redis 6 wraps the error of a script's command in one of its own.
            full = "'maxmemory'" in str(error)
            kind = Full if full else JournalError
            raise kind(f"cannot use the journal {self.name}: {error}") from None


def check_settings(info: Mapping[str, Any], name: str) -> list[str]:
    """From INFO and CONFIG. Raises JournalError for what cannot work, and gives what may fail."""
    version = str(info.get("redis_version", ""))
    if (0,) < tuple(map(int, re.findall(r"\d+", version))) < OLDEST_VERSION:
        raise JournalError(f"{name} is Redis {version}, and the journal needs 6.2 or later")
    if (mode := info.get("redis_mode", info.get("server_mode"))) in ("cluster", "sentinel"):
        raise JournalError(
            f"{name} runs in {mode} mode, in which the journal's scripts do not work: "
            "give --state the address of a standalone primary"
        )
    cautions = []
    if (policy := str(info.get("maxmemory_policy"))).startswith("allkeys"):
        cautions.append(
            f"Redis has maxmemory-policy {policy}, so when full it deletes the journal: "
            "set it to noeviction"
        )
    if info.get("aof_enabled") == 0:
        cautions.append(
            "Redis has appendonly off, so its restart loses recent events and commands: "
            "set appendonly yes and appendfsync always"
        )
    elif "appendfsync" not in info:
        cautions.append(
            "Redis does not allow CONFIG GET, so it may not outlast a power cut: "
            "see that it has appendfsync always"
        )
    elif info["appendfsync"] != "always" or info.get("no-appendfsync-on-rewrite") == "yes":
        cautions.append(
            "Redis answers before it has synced, so a power cut loses recent events and commands: "
            "set appendfsync always and no-appendfsync-on-rewrite no"
        )
    return cautions


def _if_allowed(command: Any, *values: object) -> dict[str, Any]:
    try:
        return dict(command(*values))
    except redis.ResponseError:  # The user may not ask, or the command is renamed.
        return {}


def _rows(found: list[tuple[bytes, dict[bytes, bytes]]]) -> list[Row]:
    return [(_parse_id(id_), fields.get(b"body", b"")) for id_, fields in found]


def _text(stored: bytes) -> str:
    return stored.decode(errors="replace")


def _id(entry_id: EntryId) -> str:
    return f"{entry_id.number}-{entry_id.stored_us}"


def _parse_id(id_: bytes) -> EntryId:
    return EntryId(*map(int, id_.split(b"-")))
