"""Works through an archive of positions day by day, on every core, and remembers finished days.

A large day is shared out by bus. Sharing by route would lose the end of every trip after which
the bus changes route, since only its next report shows that it got there.
"""

import gc
import json
import pickle
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from statistics import median
from typing import NamedTuple

import polars as pl

from unbunch.control.schedule import DAY_CHANGES_S, Schedule
from unbunch.control.state import LATEST_S
from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.files import replacing
from unbunch.network.model import Network
from unbunch.network.store import network_json
from unbunch.pool import Pool, run_jobs
from unbunch.pool.cluster import release
from unbunch.positions.following import FORGET_S
from unbunch.positions.reports import DROPPED
from unbunch.visits.matching import sequence_shift
from unbunch.visits.notes import FEWEST_ROUNDED, Notes
from unbunch.visits.positions import REPORT_COLUMNS
from unbunch.visits.spool import Spool
from unbunch.visits.tracking import Tracked, track
from unbunch.visits.trip_names import NAME

MAX_A_DAY = 30_000_000
FEW_POSITIONS = 100_000
"""So few are tracked sooner than a worker starts, and are not worth remembering."""
SHARE_ROWS, MOST_SHARES = 200_000, 32
"""Positions in one job, and jobs in a day."""
BEFORE_S, AFTER_S = 2 * FORGET_S, 4 * 3600.0
"""A day is tracked with this much of its neighbours, for the buses that run through the night."""
WHY_UNUSED = {
    "repeated": "repeated",
    "not_in_network": "on no route of the network",
    "unplaced": "not placed on a trip",
    "disproved": "disproved by later ones",
    "bad_time": "no time",
    "unusable": "no vehicle, or a cancelled trip",
    "empty": "out of service",
    "other_dates": "date not chosen",
}


class _Share(NamedTuple):
    """The buses of a day whose names hash to `number`, of `shares`."""

    day: date
    number: int
    shares: int


class Archive:
    def __init__(self, network: Network | None, notes: Notes) -> None:
        if network is None or not network.located:
            raise FeedError(
                f"{notes.name} holds positions, which become visits only on a network whose stops "
                "have coordinates: import a GTFS feed"
            )
        self.cancellations = list[pl.DataFrame]()
        """For `find_cancelled`."""
        self._network, self._notes = network, notes
        self._spool = Spool(notes.name, "positions", MAX_A_DAY)
        self._days, self._counts, self._total = Counter[date](), Counter[str](), 0
        self._ours = {
            "trip_id": pl.Series([trip.id for trip in network.trips]),
            "route_id": pl.Series([route.id for route in network.routes]),
            "stop_id": pl.Series([stop.id for stop in network.stops]),
        }
        self._theirs: dict[str, str] = {}
        """By column, its first id."""
        self._matched, self._directed = set[str](), False
        self._shift: int | None = None
        self._times_s = pl.Series(dtype=pl.Float64)
        """Those furthest past the minute."""

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(self._network)

    def add(self, positions: pl.DataFrame) -> None:
        """They have `PART_COLUMNS`."""
        self._total += len(positions)
        positions = positions.with_columns(
            *(self._known_ids(positions[column]) for column in self._ours),
            pl.when(pl.col("time_s").is_between(0, LATEST_S, "none")).then("time_s"),
        )
        if len(cancelled := positions.filter("cancelled")):
            hour = pl.col("time_s") // 3600
            self.cancellations.append(cancelled.group_by(*NAME, hour=hour).agg(pl.min("time_s")))
        positions = self._keep(positions, pl.col("time_s").is_not_null(), "bad_time")
        running = pl.col("vehicle_id").is_not_null() & ~pl.col("cancelled")
        positions = self._keep(
            self._keep(positions, running, "unusable"), ~pl.col("empty"), "empty"
        )
        self._directed |= bool(positions["direction_id"].count() + positions["start_s"].count())
        ours = (pl.col(c).is_in(self._ours[c].implode()) for c in ("trip_id", "route_id"))
        positions = self._keep(
            positions, pl.any_horizontal(ours).fill_null(False), "not_in_network"
        )
        if len(positions):
            self._set_aside(positions.select(*REPORT_COLUMNS))

    def _keep(self, positions: pl.DataFrame, good: pl.Expr, cause: str) -> pl.DataFrame:
        kept = positions.filter(good)
        self._counts[cause] += len(positions) - len(kept)
        return kept

    def _known_ids(self, ids: pl.Series) -> pl.Series:
        if not ids.count():
            return ids
        ours, written = self._ours[ids.name], ids.drop_nulls().unique()
        self._theirs.setdefault(ids.name, ids.drop_nulls()[0])
        if not written.is_in(ours.implode()).all():
            ids = ids.replace(written, meant := with_known_ids(written, ours.to_list()))
            written = meant
        if written.is_in(ours.implode()).any():
            self._matched.add(ids.name)
        return ids

    def _set_aside(self, positions: pl.DataFrame) -> None:
        if self._shift is None and positions["stop_sequence"].count():
            self._shift = sequence_shift(positions, self._network, self._notes)
        times_s = pl.concat([self._times_s, positions["time_s"]])
        self._times_s = times_s.top_k_by(times_s % 60, FEWEST_ROUNDED)

        def day_at(later_s: float) -> pl.Series:
            moments_ms = ((positions["time_s"] + later_s - DAY_CHANGES_S) * 1000).cast(pl.Int64)
            moments = moments_ms.cast(pl.Datetime("ms", "UTC"))
            return moments.dt.convert_time_zone(self._network.timezone).dt.date()

        days = day_at(0)
        self._days.update(dict(days.value_counts().rows()))
        self._spool.add(positions.with_columns(own=True), days)
        for other in day_at(BEFORE_S), day_at(-AFTER_S):
            near = other != days
            self._spool.add(positions.filter(near).with_columns(own=False), other.filter(near))

    def track(
        self, visits: Spool, wanted: Callable[[date], bool], pool: Pool, cache: Path | None
    ) -> None:
        """Adds to `visits` those of the `wanted` service dates, and of some days beside them."""
        self._check_ids()
        shares = []
        for day, rows in sorted(self._days.items()):
            if any(wanted(day + timedelta(days)) for days in (-1, 0, 1)):
                count = min(-(-rows // SHARE_ROWS), MOST_SHARES)
                shares += [_Share(day, index, count) for index in range(count)]
            else:
                self._counts["other_dates"] += rows
        if self._days and not shares:
            raise FeedError(
                f"none of the dates in {self._notes.name} is left: it runs from "
                f"{min(self._days)} to {max(self._days)}"
            )
        intervals_s = []
        for share, tracked in self._tracked(shares, pool, cache):
            visits.add(tracked.visits, pl.col("service_date").fill_null(share.day))
            for cause, count in tracked.counts.items():
                self._counts[DROPPED.get(cause, cause)] += count
            intervals_s += [tracked.interval_s] if tracked.interval_s else []
        self._notes.resolution_s = median(intervals_s or [1.0])
        self._notes.check_rounding(self._times_s)
        self._account(bool(visits.rows))

    def _check_ids(self) -> None:
        """Raises if the trips are not the feed's, and nothing else says which they are."""
        name = self._notes.name
        if self._total == self._counts["bad_time"] + self._counts["unusable"]:
            raise FeedError(f"{name} has no position with a vehicle and a time")
        named = [column for column in self._ours if column in self._theirs]
        if not {"trip_id", "route_id"} & set(named):
            raise FeedError(
                f"{name} names no trip and no route, so its buses cannot be placed. It needs a "
                "column trip_id_scheduled, trip_id_performed or route_id"
            )
        by_route = self._directed and "route_id" in self._matched
        for column in named:
            if column in self._matched:
                continue
            spellings = (
                f"{column} in {name} is in the network: its ids are like "
                f"{self._theirs[column]!r}, and the feed's like {self._ours[column][0]!r}"
            )
            if column == named[0] and not by_route:
                raise FeedError(
                    f"no {spellings}. Use the GTFS feed that was in force on those days"
                )
            self._notes.remark(f"No {spellings}.")

    def _positions(self, share: _Share) -> pl.DataFrame:
        """As `track` takes them. A bus with no name goes by its trip's."""
        bus = pl.when("anonymous").then(pl.coalesce("trip_id", "route_id")).otherwise("vehicle_id")
        sequence = pl.col("stop_sequence").cast(pl.Int64) + (self._shift or 0)
        time_s = pl.col("time_s")
        stretch = ((pl.col("bus") != pl.col("bus").shift()) | (time_s.diff() > FORGET_S)).cum_sum()
        return (
            self._spool.scan(share.day)
            .with_columns(sequence.cast(pl.UInt32, strict=False), bus=bus)
            .filter(pl.col("bus").hash() % share.shares == share.number)
            .collect()
            .sort("bus", "time_s", maintain_order=True)
            .filter(pl.col("own").any().over(stretch.fill_null(0)))
        )

    def _tracked(
        self, shares: list[_Share], pool: Pool, cache: Path | None
    ) -> Iterable[tuple[_Share, Tracked]]:
        if self._days.total() - self._counts["other_dates"] <= FEW_POSITIONS:
            yield from ((share, track(self._positions(share), self._schedule)) for share in shares)
            return
        network, paths, known = pickle.dumps(self._network), {}, {}
        if cache:
            setting = sha256(network_json(self._network) + f"{release()} {pl.__version__}".encode())

        def load(share: _Share) -> tuple[bytes, pl.DataFrame] | None:
            positions = self._positions(share)
            if cache:
                key = sha256(setting.digest() + positions.hash_rows().to_numpy().tobytes())
                paths[share] = cache / f"{share.day}-{key.hexdigest()[:32]}.parquet"
                if remembered := _recall(paths[share]):
                    known[share] = remembered
                    return None
            return network, positions

        tracked_days = set()
        for share, tracked in run_jobs(_work, shares, "Tracking buses", pool, load):
            if tracked:
                tracked_days.add(share.day)
                if cache:
                    _remember(paths[share], tracked)
            yield share, tracked or known.pop(share)
        if days := len({share.day for share in shares} - tracked_days):
            self._notes.remark(f"Days that an earlier run had finished: {days:,}.")

    def _account(self, any_visit: bool) -> None:
        notes, counts = self._notes, +self._counts
        if again := counts.pop("passed_twice", 0):
            notes.dropped["passed twice on one trip"] += again
        if renamed := counts.pop("renamed", 0):
            notes.remark(
                f"Trips that were taken as the one that has their start_time: {renamed:,}. "
                "Their ids may be those of another version of the feed."
            )
        if unexplained := counts.pop("unexplained", 0):
            notes.remark(
                f"Trips whose start_time is not the timetable's: {unexplained:,}. Unless it gives "
                "the real start, this feed was not in force, and their lateness is wrong."
            )
        unused = ", ".join(f"{n:,} ({WHY_UNUSED[cause]})" for cause, n in counts.most_common())
        if not any_visit:
            raise FeedError(
                f"no bus in {notes.name} was seen to pass a stop. Positions not used: "
                f"{unused or 'none'}. They need coordinates or stop sequences, and times whose "
                "zone is right: if local times are marked Z or UTC, give --local-times"
            )
        notes.remark(
            f"Visits were derived from {self._total - counts.total():,} of {self._total:,} "
            f"positions, about {notes.resolution_s:.0f} s apart. "
            f"Positions not used: {unused or 'none'}."
        )


def _work(job: tuple[bytes, pl.DataFrame] | None) -> Tracked | None:
    if job is None:
        return None
    gc.disable()  # Tracking makes millions of objects, and no cycles.
    try:
        return track(job[1], _schedule(job[0]))
    finally:
        gc.enable()


@lru_cache(1)
def _schedule(network: bytes) -> Schedule:
    return Schedule(pickle.loads(network))


def _remember(path: Path, tracked: Tracked) -> None:
    with replacing(path) as file:
        facts = json.dumps([tracked.counts, tracked.interval_s, _checksum(tracked.visits)])
        tracked.visits.write_parquet(file, metadata={"tracked": facts})


def _recall(path: Path) -> Tracked | None:
    """None if it is missing or damaged: either way it is tracked again."""
    try:
        content = path.read_bytes()
        counts, interval_s, checksum = json.loads(pl.read_parquet_metadata(content)["tracked"])
        visits = pl.read_parquet(content)
    except (OSError, ValueError, KeyError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return Tracked(visits, counts, interval_s) if checksum == _checksum(visits) else None


def _checksum(rows: pl.DataFrame) -> str:
    return sha256(rows.hash_rows().to_numpy().tobytes()).hexdigest()
