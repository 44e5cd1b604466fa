"""Works through an archive of positions day by day, on every core.

A large day is shared out by bus. Sharing by route would lose the end of every trip after which
the bus changes route, since only its next report shows that it got there.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property, lru_cache
from itertools import groupby
from statistics import median
from typing import NamedTuple

import polars as pl

from unbunch.control.schedule import DAY_CHANGES_S, Schedule
from unbunch.control.state import LATEST_S
from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.network.calendar import ONE_DAY
from unbunch.network.model import Network
from unbunch.pool import Pool, run_jobs
from unbunch.positions.following import FORGET_S
from unbunch.positions.messages import TripName
from unbunch.positions.reports import DROPPED
from unbunch.visits.matching import sequence_shift
from unbunch.visits.notes import FEWEST_ROUNDED, Notes
from unbunch.visits.positions import REPORT_COLUMNS
from unbunch.visits.remembered import FileLedger, Memory
from unbunch.visits.spool import Spool
from unbunch.visits.tracking import Tracked, track
from unbunch.visits.trip_names import NAME, named_at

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


Reader = Callable[[Sequence[int], Notes], Iterable[pl.DataFrame]]
"""Gives the positions of some of the files, as `Archive.add` takes them."""


class Archive:
    """`stamps` are those of its files. With a `ledger`, some were read by an earlier run."""

    def __init__(
        self,
        network: Network | None,
        notes: Notes,
        stamps: Sequence[str],
        ledger: FileLedger | None = None,
    ) -> None:
        if network is None or not network.located:
            raise FeedError(
                f"{notes.name} holds positions, which become visits only on a network whose stops "
                "have coordinates: import a GTFS feed"
            )
        self._network, self._notes, self._stamps = network, notes, stamps
        self._ledger = ledger or FileLedger()
        self._unread = [n for n, stamp in enumerate(stamps) if stamp in self._ledger.files]
        self._spool = Spool(notes.name, "positions", MAX_A_DAY)
        self._ours = {
            "trip_id": pl.Series([trip.id for trip in network.trips]),
            "route_id": pl.Series([route.id for route in network.routes]),
            "stop_id": pl.Series([stop.id for stop in network.stops]),
        }

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(self._network)

    @property
    def cancelled(self) -> list[tuple[TripName, float | None]]:
        return self._ledger.cancelled

    def add(self, positions: pl.DataFrame) -> None:
        """They have `PART_COLUMNS`, and the index of their `file`."""
        ledger = self._ledger
        if (positions := self._usable(positions, ledger)).is_empty():
            return
        if ledger.shift is None and positions["stop_sequence"].count():
            ledger.shift = sequence_shift(positions, self._network, self._notes)
            if ledger.shift:
                ledger.finished.clear()
        times_s = pl.concat([pl.Series(ledger.times_s, dtype=pl.Float64), positions["time_s"]])
        ledger.times_s = times_s.top_k_by(times_s % 60, FEWEST_ROUNDED).to_list()
        for file, day, own, count in self._set_aside(positions).iter_rows():
            ledger.files.setdefault(self._stamps[file], set()).add(day)
            ledger.finished.pop(day, None)
            ledger.days.update({day: count} if own else {})

    def _usable(self, positions: pl.DataFrame, ledger: FileLedger) -> pl.DataFrame:
        def keep(positions: pl.DataFrame, good: pl.Expr, cause: str) -> pl.DataFrame:
            kept = positions.filter(good)
            ledger.unused[cause] += len(positions) - len(kept)
            return kept

        ledger.total += len(positions)
        positions = positions.with_columns(
            *(self._known_ids(positions[column], ledger) for column in self._ours),
            pl.when(pl.col("time_s").is_between(0, LATEST_S, "none")).then("time_s"),
        )
        hourly = positions.filter("cancelled").group_by(*NAME, hour=pl.col("time_s") // 3600)
        ledger.cancelled += named_at(hourly.agg(pl.min("time_s")))
        positions = keep(positions, pl.col("time_s").is_not_null(), "bad_time")
        running = pl.col("vehicle_id").is_not_null() & ~pl.col("cancelled")
        positions = keep(keep(positions, running, "unusable"), ~pl.col("empty"), "empty")
        ledger.directed |= bool(positions["direction_id"].count() + positions["start_s"].count())
        ours = (pl.col(c).is_in(self._ours[c].implode()) for c in ("trip_id", "route_id"))
        positions = keep(positions, pl.any_horizontal(ours).fill_null(False), "not_in_network")
        return positions.select(*REPORT_COLUMNS, "file")

    def _known_ids(self, ids: pl.Series, ledger: FileLedger) -> pl.Series:
        if not ids.count():
            return ids
        ours, written = self._ours[ids.name], ids.drop_nulls().unique()
        ledger.first_ids.setdefault(ids.name, ids.drop_nulls()[0])
        if not written.is_in(ours.implode()).all():
            ids = ids.replace(written, meant := with_known_ids(written, ours.to_list()))
            written = meant
        if written.is_in(ours.implode()).any():
            ledger.matched.add(ids.name)
        return ids

    def _set_aside(self, positions: pl.DataFrame) -> pl.DataFrame:
        """Gives how many went to each day, by `file`, `day` and whether they are its `own`."""

        def day_at(later_s: float) -> pl.Expr:
            moments_ms = ((pl.col("time_s") + later_s - DAY_CHANGES_S) * 1000).cast(pl.Int64)
            moments = moments_ms.cast(pl.Datetime("ms", "UTC"))
            return moments.dt.convert_time_zone(self._network.timezone).dt.date()

        own = positions.with_columns(day=day_at(0), own=True)
        near = (
            own.filter(other != pl.col("day")).with_columns(day=other, own=False)
            for other in (day_at(BEFORE_S), day_at(-AFTER_S))
        )
        dated = pl.concat([own, *near])
        self._spool.add(dated.drop("day"), dated["day"])
        return dated.group_by("file", "day", "own").len()

    def track(
        self,
        visits: Spool,
        wanted: Callable[[date], bool],
        pool: Pool,
        memory: Memory | None,
        read: Reader,
    ) -> None:
        """Adds to `visits` those of the `wanted` service dates, and of some days beside them."""
        ledger, notes = self._ledger, self._notes
        ledger.remarks, ledger.faults = list(notes.remarks), dict(notes.faults)
        self._check_ids()
        days = [
            day for day in sorted(ledger.days) if any(wanted(day + n * ONE_DAY) for n in (-1, 0, 1))
        ]
        if ledger.days and not days:
            raise FeedError(
                f"none of the dates in {notes.name} is left: it runs from "
                f"{min(ledger.days)} to {max(ledger.days)}"
            )
        chosen, intervals_s = sum(ledger.days[day] for day in days), []
        counts = ledger.unused + Counter(other_dates=ledger.days.total() - chosen)
        memory = memory if chosen > FEW_POSITIONS else None
        for day, tracked in self._tracked(days, pool, memory, read):
            visits.add(tracked.visits, pl.col("service_date").fill_null(day))
            for cause, count in tracked.counts.items():
                counts[DROPPED.get(cause, cause)] += count
            intervals_s += [tracked.interval_s] if tracked.interval_s else []
        if memory:
            ledger.files = {stamp: ledger.files.get(stamp, set()) for stamp in self._stamps}
            memory.keep_ledger(ledger)
        notes.resolution_s = median(intervals_s or [1.0])
        notes.check_rounding(pl.Series(ledger.times_s, dtype=pl.Float64))
        self._account(+counts, bool(visits.rows))

    def _check_ids(self) -> None:
        """Raises if the trips are not the feed's, and nothing else says which they are."""
        name, ledger = self._notes.name, self._ledger
        if ledger.total == ledger.unused["bad_time"] + ledger.unused["unusable"]:
            raise FeedError(f"{name} has no position with a vehicle and a time")
        named = [column for column in self._ours if column in ledger.first_ids]
        if not {"trip_id", "route_id"} & set(named):
            raise FeedError(
                f"{name} names no trip and no route, so its buses cannot be placed. It needs a "
                "column trip_id_scheduled, trip_id_performed or route_id"
            )
        by_route = ledger.directed and "route_id" in ledger.matched
        for column in named:
            if column in ledger.matched:
                continue
            spellings = (
                f"{column} in {name} is in the network: its ids are like "
                f"{ledger.first_ids[column]!r}, and the feed's like {self._ours[column][0]!r}"
            )
            if column == named[0] and not by_route:
                raise FeedError(
                    f"no {spellings}. Use the GTFS feed that was in force on those days"
                )
            self._notes.remark(f"No {spellings}.")

    def _positions(self, share: _Share) -> pl.DataFrame:
        """As `track` takes them. A bus with no name goes by its trip's."""
        bus = pl.when("anonymous").then(pl.coalesce("trip_id", "route_id")).otherwise("vehicle_id")
        sequence = pl.col("stop_sequence").cast(pl.Int64) + (self._ledger.shift or 0)
        time_s = pl.col("time_s")
        stretch = ((pl.col("bus") != pl.col("bus").shift()) | (time_s.diff() > FORGET_S)).cum_sum()
        return (
            self._spool.scan(share.day)
            .with_columns(sequence.cast(pl.UInt32, strict=False), bus=bus)
            .filter(pl.col("bus").hash() % share.shares == share.number)
            .collect()
            .sort("bus", "time_s", "file", maintain_order=True)
            .drop("file")
            .filter(pl.col("own").any().over(stretch.fill_null(0)))
        )

    def _tracked(
        self, days: list[date], pool: Pool, memory: Memory | None, read: Reader
    ) -> Iterator[tuple[date, Tracked]]:
        ledger, due = self._ledger, set(days)
        for day in days:
            kept = list(map(memory.recall, ledger.finished.get(day, ()))) if memory else []
            if kept and all(kept):
                due.remove(day)
                yield from ((day, tracked) for tracked in filter(None, kept))
        needed = [n for n in self._unread if due & ledger.files[self._stamps[n]]]
        for positions in read(needed, Notes(self._notes.name, self._notes.kind)):
            self._set_aside(self._usable(positions, FileLedger()))  # They have been counted.

        sizes = {day: min(-(-ledger.days[day] // SHARE_ROWS), MOST_SHARES) for day in sorted(due)}
        shares = [_Share(day, n, size) for day, size in sizes.items() for n in range(size)]
        if sum(ledger.days[day] for day in days) <= FEW_POSITIONS:
            yield from ((each.day, track(self._positions(each), self._schedule)) for each in shares)
            return
        network, names, known = pickle.dumps(self._network), {}, {}

        def load(share: _Share) -> tuple[bytes, pl.DataFrame] | None:
            positions = self._positions(share)
            if memory:
                names[share] = memory.name(share.day, positions)
                if remembered := memory.recall(names[share]):
                    known[share] = remembered
                    return None
            return network, positions

        tracked_days = set()
        for share, tracked in run_jobs(_work, shares, "Tracking buses", pool, load):
            if tracked:
                tracked_days.add(share.day)
                if memory:
                    memory.keep(names[share], tracked)
            yield share.day, tracked or known.pop(share)
        for day, own in groupby(names, lambda share: share.day):
            ledger.finished[day] = [names[share] for share in own]
        if finished := len(days) - len(tracked_days):
            self._notes.remark(f"Days that an earlier run had finished: {finished:,}.")

    def _account(self, counts: Counter[str], any_visit: bool) -> None:
        notes, total = self._notes, self._ledger.total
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
            f"Visits were derived from {total - counts.total():,} of {total:,} "
            f"positions, about {notes.resolution_s:.0f} s apart. "
            f"Positions not used: {unused or 'none'}."
        )


def _work(job: tuple[bytes, pl.DataFrame] | None) -> Tracked | None:
    return None if job is None else track(job[1], _schedule(job[0]))


@lru_cache(1)
def _schedule(network: bytes) -> Schedule:
    return Schedule(pickle.loads(network))
