"""Reads drivers' runs from TODS `run_events.txt`, as each trip's reliefs and breaks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import polars as pl

from unbunch.delimited import MissingColumnError
from unbunch.errors import FeedError
from unbunch.gtfs.blocks import FeedBlocks
from unbunch.gtfs.feed import DUTIES, Feed
from unbunch.gtfs.table import Table, among
from unbunch.gtfs.trips import DAY_S
from unbunch.network.checks import MAX_STOP_SEQUENCE
from unbunch.network.model import Break, Duty, Network, Trip

BREAK = (
    r"(?i)break(?:\b|[s_\d]|time)|meal|lunch|dinner|pause|pausa|repas|descanso|comida|almuerzo"
    r"|(?:\b|_)(?:rest|crib|brk)(?:\b|_)"
)
"""`event_type` is free text."""
MID_TRIP, NOT_MID_TRIP = 1, 2
_RUN = ["service_id", "run_id"]
_ENDS = [f"{end}_{part}" for end in ("start", "end") for part in ("location", "time", "mid_trip")]


class Point(NamedTuple):
    """Where and when a driver starts or stops working on a trip."""

    stop_id: str | None
    time_s: int
    mid_trip: int | None


@dataclass(slots=True)
class Work:
    """One driver's part of one public trip."""

    trip_id: str
    block_id: str | None
    piece_id: str | None
    start: Point
    end: Point
    breaks: list[tuple[Point, float]] = field(default_factory=list)
    """The start and length of each, during it or before the driver's next."""


@dataclass(slots=True)
class _Found:
    reliefs: set[int] = field(default_factory=set)
    breaks_s: dict[int, float] = field(default_factory=dict)

    def add_break(self, position: int, length_s: float) -> None:
        self.breaks_s[position] = max(length_s, self.breaks_s.get(position, 0.0))


def read_run_events(feed: Feed, all_trips: Table) -> Table | None:
    """Sound runs only: with a row missing, a run would show a relief that is none."""
    required = [*_RUN, "event_sequence", "event_type", "trip_id", "start_time", "end_time"]
    optional = ["piece_id", "block_id", *(name for name in _ENDS if name not in required)]
    try:
        table = feed.optional_table(DUTIES, "run", required, optional)
    except MissingColumnError as error:
        if feed.duties:
            raise
        # Version 1 of the standard has another file of this name.
        feed.notes.add(f"drivers' duties are unknown, for want of TODS 2: {error}", DUTIES)
        return None
    if table.frame.is_empty() and feed.duties:
        raise FeedError(f"{feed.duties} has no rows of {DUTIES}")
    run = pl.concat_str(pl.col(_RUN).fill_null(""), separator="\n")
    table = replace(table, frame=table.frame.with_columns(run=run))
    table = table.readable("trip_id").filled(*_RUN, "event_sequence")
    table = table.integer("event_sequence", 0, MAX_STOP_SEQUENCE).unique("run", "event_sequence")
    table = table.seconds("start_time").seconds("end_time")
    table = table.integer("start_mid_trip", 0, 2).integer("end_mid_trip", 0, 2)
    # Deadheads have trip ids too, from TODS's own supplement to trips.txt.
    is_break = pl.col("event_type").str.contains(BREAK).fill_null(False)
    public = among("trip_id", all_trips.frame["trip_id"].drop_nulls()).fill_null(False) & ~is_break
    if len(table.frame) and not table.frame.select(public.any()).item():
        cause = f"{table.name} names no trip of trips.txt, so it is for another version of the feed"
        if feed.notes.strict or feed.duties:
            raise FeedError(cause)
        feed.notes.add(cause, table.name)
    passed_over = ~public & ~is_break & pl.col("trip_id").is_null()
    if len(kinds := table.frame.filter(passed_over)["event_type"].drop_nulls().unique().sort()):
        feed.notes.add("kinds of run event that are not taken for breaks", table.name, names=kinds)
    table = table.keep(public | is_break).filled("start_time", "end_time")
    feed.notes.add_faults("drivers' runs with a bad row left out", table.faults.values())
    return replace(table, frame=table.frame.with_columns(public=public))


def with_duties(
    network: Network, events: Table | None, all_trips: Table, blocks: FeedBlocks
) -> Network:
    """Where a trip's duties differ from date to date, it has the reliefs and breaks of all."""
    if events is None or events.frame.is_empty():
        return network
    trips = {trip.id: trip for trip in network.trips if not trip.frequencies}
    block_ids = dict(all_trips.frame.select("trip_id", "block_id").drop_nulls().iter_rows())
    found: defaultdict[str, _Found] = defaultdict(_Found)
    goes_on_to: dict[str, str] = {}
    for run in _runs(events, block_ids):
        for before, work, after in zip([None, *run], run, [*run[1:], None], strict=False):
            if (trip := trips.get(work.trip_id)) is None:
                continue
            own, last = found[trip.id], len(network.patterns[trip.pattern].stops) - 1
            start = _position(network, trip, work.start, 0)
            if start and not (before and before.trip_id == trip.id):
                own.reliefs.add(start)
            end = _position(network, trip, work.end, last)
            if after and (
                after.trip_id == trip.id or (end == last and _same_bus(work, after, blocks))
            ):
                own.add_break(end, _break_after_s(work, after))
                if after.trip_id != trip.id:
                    goes_on_to[trip.id] = after.trip_id
            elif end:
                own.reliefs.add(end)
            for point, length_s in work.breaks:
                if _is_during(point, work):
                    own.add_break(
                        _position(network, trip, point._replace(mid_trip=MID_TRIP), 0), length_s
                    )
            if work.block_id:
                block_ids.setdefault(trip.id, work.block_id)
    if unnamed := [trip_id for trip_id in trips if trip_id not in found]:
        events.notes.add("trips that no driver's run names", events.name, names=unnamed)
    # Where neither file has blocks, the trips that a driver makes in turn are one.
    for trip in sorted(trips.values(), key=lambda trip: trip.start_s):
        if trip.id in goes_on_to:
            block_id = block_ids.setdefault(trip.id, f"from {trip.id}")
            block_ids.setdefault(goes_on_to[trip.id], block_id)

    def with_duty(trip: Trip) -> Trip:
        own, onward = found[trip.id], goes_on_to.get(trip.id)
        breaks = tuple(Break(*each) for each in sorted(own.breaks_s.items()) if each[1])
        left_out = onward is not None and onward not in trips and trip.left_out_s is None
        return replace(
            trip,
            block_id=block_ids.get(trip.id),
            duty=Duty(tuple(sorted(own.reliefs)), breaks),
            left_out_s=trip.start_s if left_out else trip.left_out_s,
        )

    return replace(
        network, trips=tuple(with_duty(t) if t.id in found else t for t in network.trips)
    )


def _runs(events: Table, block_ids: Mapping[str, str]) -> Iterator[list[Work]]:
    rows = events.frame.sort("run", "event_sequence").iter_rows(named=True)
    for _, of_run in groupby(rows, key=lambda row: row["run"]):
        run: list[Work] = []
        for row in of_run:
            start, end = (Point(*(row[name] for name in at)) for at in (_ENDS[:3], _ENDS[3:]))
            if row["public"]:
                block_id = block_ids.get(row["trip_id"], row["block_id"])
                run.append(Work(row["trip_id"], block_id, row["piece_id"], start, end))
            elif run:
                run[-1].breaks.append((start, float((end.time_s - start.time_s) % DAY_S)))
        yield run


def _is_during(point: Point, work: Work) -> bool:
    return work.start.time_s < point.time_s < work.end.time_s


def _break_after_s(work: Work, after: Work) -> float:
    """The time between two pieces of work is the driver's own, whether or not an event says so."""
    stated_s = sum(length_s for start, length_s in work.breaks if not _is_during(start, work))
    if stated_s or None in (work.piece_id, after.piece_id) or work.piece_id == after.piece_id:
        return stated_s
    return float(max(after.start.time_s - work.end.time_s, 0))


def _same_bus(work: Work, after: Work, blocks: FeedBlocks) -> bool:
    """Whether the driver stays with the bus, from the end of one trip to the start of its next."""
    if after.start.mid_trip == MID_TRIP or work.block_id != after.block_id:
        return False
    if work.block_id is None:
        return work.piece_id == after.piece_id
    following = [trip.id for trip in blocks.beside(work.trip_id, 1)]
    return not following or after.trip_id in following


def _position(network: Network, trip: Trip, point: Point, terminal: int) -> int:
    """`terminal` is the position meant unless it is in mid-trip, which a file need not say."""
    stop_ids = [network.stops[stop].id for stop in network.patterns[trip.pattern].stops]
    named = [position for position, stop_id in enumerate(stop_ids) if stop_id == point.stop_id]
    unsaid = not point.mid_trip and (not named or terminal in named)
    if point.mid_trip == NOT_MID_TRIP or unsaid:
        return terminal
    timing = network.timings[trip.timing]

    def apart_s(position: int) -> float:
        early_s = (trip.start_s + timing.arrival_s[position] - point.time_s) % DAY_S
        return min(early_s, DAY_S - early_s)

    return min(named or range(len(stop_ids)), key=apart_s)
