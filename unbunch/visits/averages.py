"""Reads a day's average boardings and alightings by stop, and shares them among the trips."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl

from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.network.calendar import calendars_on, departures
from unbunch.network.model import Network
from unbunch.scenarios.scenario import simulated_date
from unbunch.visits.cells import Cells, Reading
from unbunch.visits.files import plain_file
from unbunch.visits.notes import Notes
from unbunch.visits.tables import TableLayout, open_table

AVERAGES = TableLayout.of(
    ("stop_id", "boardings"),
    *("stop_id", "route_id", "direction_id"),
    "day_type day_type_name daytype day_of_week service_day day",
    "boardings boarding ons average_boardings avg_boardings",
    "alightings alighting offs average_alightings avg_alightings",
)
_COUNTS = ("boardings", "alightings")
_DAY_TYPES = (
    ((0,), r"mo(n|nday)?s?$"),
    ((1,), r"tu(e|es|esday)?s?$"),
    ((2,), r"we(d|dnesday)?s?$"),
    ((3,), r"th(u|ur|ursday)?s?$"),
    ((4,), r"fr(i|iday)?s?$"),
    ((5,), r"sa(t|turday)?s?$"),
    ((6,), r"su(n|nday)?s?\b"),
    ((5, 6), r"weekend|sat?(urday)?\W+su"),
    ((0, 1, 2, 3, 4), r"(average )?(weekday|wkd?y?$)|m[a-z]*\W+(to )?f"),
)
"""Weekdays, from Monday as 0, and how their name starts. The narrowest comes first."""


@dataclass(frozen=True)
class Averages:
    name: str
    rows: pl.DataFrame
    key: list[str]
    """The columns that say where a row's riders board."""


def read_averages(path: Path, network: Network, notes: Notes) -> Averages:
    def typed(cells: Cells) -> pl.DataFrame:
        counts = {column: cells.totals(column) for column in _COUNTS}
        for column, riders in counts.items():
            cells.check(riders < 0, column, "is below 0")
        return cells.table.select(
            stop_id=with_known_ids(cells.ids("stop_id"), [stop.id for stop in network.stops]),
            route_id=with_known_ids(cells.ids("route_id"), [r.id for r in network.routes]),
            direction_id=cells.whole_numbers("direction_id"),
            day_type=cells.ids("day_type").str.to_lowercase(),
            **counts,
        )

    with open_table(plain_file(path), [AVERAGES], notes) as table:
        if not (parts := list(table.parts(AVERAGES))):
            raise FeedError(f"{path.name} has no stops")
    (given,) = Reading(notes).convert(path.name, [pl.concat(parts)], typed)
    key = [name for name in ("route_id", "direction_id") if given[name].count()] + ["stop_id"]
    stops = _pattern_stops(network, frozenset())
    listed = given.join(stops, key, "semi")
    if listed.is_empty():
        theirs, ours = (dict(each.select(key).row(0, named=True)) for each in (given, stops))
        raise FeedError(
            f"no row of {path.name} is of a stop in the network: its ids are like {theirs}, and "
            f"the feed's like {ours}"
        )
    notes.remark(
        f"Where a line has no counts, they come from {len(listed):,} of the {len(given):,} rows of "
        f"{path.name}, read as one day's totals and shared equally among the day's trips."
    )
    if listed.select(*key, "day_type").is_duplicated().any():
        notes.remark(
            f"Rows of {path.name} for one stop and day_type were added, as parts of a day."
        )
    return Averages(path.name, listed, key)


def on_dates(
    averages: Averages, visits: pl.LazyFrame, network: Network, notes: Notes
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """By `pattern` and `position`, the riders of an average trip on the lines with no counts.

    They are those of the simulated day, and by `service_date` those of each day of the visits.
    """
    counted = visits.filter(pl.col("boardings") > 0).select("pattern").unique().collect()
    line_of = [(pattern.route, pattern.direction_id) for pattern in network.patterns]
    lines = {line_of[pattern] for pattern in counted["pattern"]}
    uncounted = [index for index, line in enumerate(line_of) if line not in lines]
    types = averages.rows["day_type"].drop_nulls().unique().sort().to_list()
    by_type, key = len(types) > 1, ["pattern", "position"]
    if by_type:
        notes.remark(f"Each date took the rows of its own day_type in {averages.name}.")

    @cache
    def shared(running: frozenset[int], own: tuple[str, ...] | None) -> pl.DataFrame:
        rows = averages.rows
        rows = rows if own is None else rows.filter(pl.col("day_type").is_in(own))
        riders = _shared(rows, averages.key, _pattern_stops(network, running))
        return riders.filter(pl.col("pattern").is_in(uncounted))

    def on(day: date) -> pl.DataFrame:
        own = tuple(_type_of(day, types, averages.name)) if by_type else None
        return shared(calendars_on(network, day), own)

    # Totals of no day_type are the simulated day's, but for the patterns that do not run on it.
    simulated = on(simulated_date(network))
    usual = simulated.clear() if by_type else simulated
    dated = (
        pl.concat([usual, on(day)]).unique(key, keep="first").with_columns(service_date=day)
        for day in notes.dates
    )
    return simulated, pl.concat(dated)


def _type_of(day: date, types: Sequence[str], name: str) -> list[str]:
    """One, or none."""
    named = [(days, [t for t in types if re.match(start, t)]) for days, start in _DAY_TYPES]
    fitting = next((own for days, own in named if own and day.weekday() in days), [])
    if len(fitting) > 1 or not any(own for _, own in named):
        raise FeedError(
            f"{name} has several of day_type, such as {types[0]!r} and {types[1]!r}, and which is "
            f"that of {day} is unclear: keep one, or call them Weekday, Saturday and Sunday"
        )
    return fitting


def _shared(rows: pl.DataFrame, key: list[str], stops: pl.DataFrame) -> pl.DataFrame:
    """A stop that is not listed has no riders."""
    totals = rows.group_by(key).agg(pl.col(_COUNTS).clip(0).sum())
    stops = stops.join(totals, key, "left", maintain_order="left")
    stops = stops.with_columns(
        pl.when(pl.col(f"{column}_runs") > 0).then(
            pl.col(column) / pl.col(f"{column}_runs").sum().over(key)
        )
        for column in _COUNTS
    )
    stops = stops.filter(pl.col("boardings").sum().over("pattern") > 0)
    counts = [pl.when(rows[c].count() > 0).then(pl.col(c).fill_null(0)) for c in _COUNTS]
    return stops.select("pattern", "position", *counts)


def _pattern_stops(network: Network, running: frozenset[int]) -> pl.DataFrame:
    """With how many runs of those calendars take riders on there, and let them off."""
    runs = Counter[int]()
    for trip in network.trips:
        runs[trip.pattern] += len(departures(trip)) * (trip.calendar in running)
    rows = [
        (
            *(index, position, network.routes[pattern.route].id, pattern.direction_id),
            network.stops[stop].id,
            runs[index] * (pattern.pickup[position] and position < len(pattern.stops) - 1),
            runs[index] * (pattern.drop_off[position] and position > 0),
        )
        for index, pattern in enumerate(network.patterns)
        for position, stop in enumerate(pattern.stops)
    ]
    schema = {
        **dict.fromkeys(("pattern", "position"), pl.Int32),
        **{"route_id": pl.String, "direction_id": pl.Int64, "stop_id": pl.String},
        **dict.fromkeys(("boardings_runs", "alightings_runs"), pl.Int64),
    }
    return pl.DataFrame(rows, schema, orient="row")


def with_averages(visits: pl.LazyFrame, dated: pl.DataFrame) -> pl.LazyFrame:
    found = visits.join(
        dated.lazy(), ["service_date", "pattern", "position"], "left", maintain_order="left"
    )
    averaged = pl.col("boardings_right").is_not_null()
    counts = (pl.when(averaged).then(f"{c}_right").otherwise(c).alias(c) for c in _COUNTS)
    return found.with_columns(*counts, averaged=averaged).drop(f"{c}_right" for c in _COUNTS)
