"""Sets rows aside by day, so that records of any length can be worked through in bounded memory."""

import shutil
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import polars as pl

from unbunch.errors import FeedError

HELD_ROWS = 300_000
"""More go to temporary files."""
BATCH_ROWS = 60_000
MAX_DAYS = 10_000


class Scratch:
    """Temporary files, which last as long as this does."""

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="unbunch-records-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def stored(self, rows: pl.DataFrame) -> pl.LazyFrame:
        try:
            path = self._folder / uuid4().hex
            rows.write_parquet(path, compression="lz4", row_group_size=25_000)
        except (OSError, pl.exceptions.ComputeError) as error:
            raise FeedError(
                f"cannot set records aside in {tempfile.gettempdir()}: {error}. "
                "TMPDIR can name a folder with more room"
            ) from None
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)


class Spool:
    def __init__(self, name: str, what: str, most_a_day: int) -> None:
        """`name` is the file's and `what` its rows', for messages."""
        self.rows = Counter[date]()
        self._name, self._what, self._most_a_day = name, what, most_a_day
        self._held = defaultdict[date, list[pl.DataFrame]](list)
        self._stored = defaultdict[date, list[pl.LazyFrame]](list)
        self._held_rows, self._scratch = 0, Scratch()

    def add(self, rows: pl.DataFrame, days: pl.Expr | pl.Series) -> None:
        rows = rows.with_columns(_day=days)
        if len(self.rows.keys() | set(rows["_day"].unique().head(MAX_DAYS + 1))) > MAX_DAYS:
            raise FeedError(f"{self._name} passes the limit of {MAX_DAYS:,} days: check its dates")
        for (day,), own in rows.partition_by("_day", include_key=False, as_dict=True).items():
            self._held[day].append(own)
            self.rows[day] += len(own)
            if self.rows[day] > self._most_a_day:
                limit = f"{self._most_a_day:,} {self._what} a day"
                raise FeedError(f"{self._name} passes the limit of {limit} on {day}")
        self._held_rows += len(rows)
        if self._held_rows > HELD_ROWS:
            while self._held:
                day, parts = self._held.popitem()
                self._stored[day].append(self._scratch.stored(pl.concat(parts, how="diagonal")))
            self._held_rows = 0

    def scan(self, day: date) -> pl.LazyFrame:
        """In the order of adding."""
        held = (part.lazy() for part in self._held.get(day, ()))
        return pl.concat([*self._stored.get(day, ()), *held], how="diagonal")

    def batches(self) -> Iterator[pl.DataFrame]:
        """Whole days in order, about `BATCH_ROWS` at a time."""
        days, rows = list[pl.LazyFrame](), 0
        for day in sorted(self.rows):
            if days and rows + self.rows[day] > BATCH_ROWS:
                yield pl.concat(days, how="diagonal").collect()
                days, rows = [], 0
            days.append(self.scan(day))
            rows += self.rows[day]
        if days:
            yield pl.concat(days, how="diagonal").collect()
