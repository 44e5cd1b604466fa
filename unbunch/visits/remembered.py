"""Remembers what an archive of positions came to, so that adding a week to it costs a week.

Visits are kept under a digest of the positions that gave them, which holds however the files are
rearranged. A ledger says which files were read, so that while files are only added, the old ones
need not be read again. What is missing or damaged here is simply worked out again.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from unbunch.files import replacing
from unbunch.network.model import Network
from unbunch.network.store import network_json
from unbunch.pool.cluster import release
from unbunch.positions.messages import TripName
from unbunch.visits.tracking import Tracked

LEDGER_FILE = "ledger.json"


@dataclass
class FileLedger:
    """All that is kept of the files that have been read, but for their positions."""

    setting: str = ""
    """A digest of whatever else bears on how they were read."""
    files: dict[str, set[date]] = field(default_factory=dict)
    """By stamp, the days that need a file's positions."""
    finished: dict[date, list[str]] = field(default_factory=dict)
    """The names under which a day's visits are kept."""
    total: int = 0
    days: Counter[date] = field(default_factory=Counter)
    """The positions that can be tracked."""
    unused: Counter[str] = field(default_factory=Counter)
    """The others, by cause."""
    cancelled: list[tuple[TripName, float | None]] = field(default_factory=list)
    """With when that was said."""
    first_ids: dict[str, str] = field(default_factory=dict)
    """By column."""
    matched: set[str] = field(default_factory=set)
    """The columns that have any id of the network's."""
    directed: bool = False
    shift: int | None = None
    """Of the stop sequences."""
    times_s: list[float] = field(default_factory=list)
    """Those furthest past the minute."""
    remarks: list[str] = field(default_factory=list)
    faults: dict[str, tuple[int, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Memory:
    folder: Path
    network: Network
    reading: str
    """Whatever bears on how files are read, besides the network and the code."""

    @cached_property
    def _tracker(self) -> bytes:
        return sha256(
            network_json(self.network) + f"{release()} {pl.__version__}".encode()
        ).digest()

    @property
    def _setting(self) -> str:
        return sha256(self._tracker + ascii(self.reading).encode()).hexdigest()

    def ledger(self, stamps: set[str]) -> FileLedger | None:
        """That of an earlier run, if all of its files are among these."""
        try:
            content = (self.folder / LEDGER_FILE).read_bytes()
            found = TypeAdapter(FileLedger).validate_json(content)
        except (OSError, ValueError):
            return None
        return found if found.setting == self._setting and found.files.keys() <= stamps else None

    def keep_ledger(self, ledger: FileLedger) -> None:
        ledger.setting = self._setting
        with replacing(self.folder / LEDGER_FILE) as file:
            file.write(TypeAdapter(FileLedger).dump_json(ledger))

    def name(self, day: date, positions: pl.DataFrame) -> str:
        key = sha256(self._tracker + _checksum(positions).encode())
        return f"{day}-{key.hexdigest()[:32]}.parquet"

    def keep(self, name: str, tracked: Tracked) -> None:
        with replacing(self.folder / name) as file:
            facts = json.dumps([tracked.counts, tracked.interval_s, _checksum(tracked.visits)])
            tracked.visits.write_parquet(file, metadata={"tracked": facts})

    def recall(self, name: str) -> Tracked | None:
        faults = pl.exceptions.PolarsError, pl.exceptions.PanicException
        try:
            content = (self.folder / name).read_bytes()
            counts, interval_s, checksum = json.loads(pl.read_parquet_metadata(content)["tracked"])
            visits = pl.read_parquet(content)
        except (OSError, ValueError, KeyError, *faults):
            return None
        return Tracked(visits, counts, interval_s) if checksum == _checksum(visits) else None


def _checksum(rows: pl.DataFrame) -> str:
    return sha256(rows.hash_rows().to_numpy().tobytes()).hexdigest()
