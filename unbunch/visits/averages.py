"""Reads a day's average boardings and alightings by stop, and shares them among the trips."""

from collections import Counter
from pathlib import Path

import polars as pl

from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.network.calendar import calendars_on, departures
from unbunch.network.model import Network
from unbunch.scenarios.scenario import simulated_date
from unbunch.visits.cells import Cells
from unbunch.visits.files import plain_file
from unbunch.visits.notes import Notes
from unbunch.visits.tables import Layout, open_table

AVERAGES = Layout.of(
    ("stop_id", "boardings"),
    *("stop_id", "route_id", "direction_id"),
    "boardings boarding ons average_boardings avg_boardings",
    "alightings alighting offs average_alightings avg_alightings",
)
_COUNTS = ("boardings", "alightings")


def read_averages(path: Path, network: Network, notes: Notes) -> pl.DataFrame:
    """By `pattern` and `position`, the riders of an average trip. A stop not listed has none."""
    with open_table(plain_file(path), [AVERAGES], notes) as table:
        if not (parts := list(table.parts(AVERAGES))):
            raise FeedError(f"{path.name} has no stops")
    cells, stops = Cells(pl.concat(parts), path.name, notes), _pattern_stops(network)
    given = pl.DataFrame(
        {
            "stop_id": with_known_ids(cells.ids("stop_id"), [stop.id for stop in network.stops]),
            "route_id": with_known_ids(cells.ids("route_id"), [r.id for r in network.routes]),
            "direction_id": cells.whole_numbers("direction_id"),
            **{column: cells.totals(column) for column in _COUNTS},
        }
    )
    for column in _COUNTS:
        cells.check((given[column] < 0).fill_null(False), column, "is below 0")
    key = [name for name in ("route_id", "direction_id") if given[name].count()] + ["stop_id"]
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
    totals = listed.group_by(key).agg(pl.col(_COUNTS).clip(0).sum())
    stops = stops.join(totals, key, "left", maintain_order="left")
    stops = stops.with_columns(
        pl.when(pl.col(f"{column}_runs") > 0).then(
            pl.col(column) / pl.col(f"{column}_runs").sum().over(key)
        )
        for column in _COUNTS
    )
    stops = stops.filter(pl.col("boardings").sum().over("pattern") > 0)
    counts = [pl.when(given[c].count() > 0).then(pl.col(c).fill_null(0)) for c in _COUNTS]
    return stops.select("pattern", "position", *counts)


def _pattern_stops(network: Network) -> pl.DataFrame:
    """With how many runs of the simulated day take riders on there, and let them off."""
    running, runs = calendars_on(network, simulated_date(network)), Counter[int]()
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


def uncounted(visits: pl.DataFrame, averages: pl.DataFrame, network: Network) -> pl.DataFrame:
    """The averages of the lines on which no visit has a rider counted."""
    counted = visits.filter(pl.col("boardings") > 0)["pattern"].unique()
    line_of = [(pattern.route, pattern.direction_id) for pattern in network.patterns]
    lines = {line_of[pattern] for pattern in counted}
    return averages.filter(
        pl.col("pattern").is_in([index for index, line in enumerate(line_of) if line not in lines])
    )


def with_averages(visits: pl.DataFrame, averages: pl.DataFrame) -> pl.DataFrame:
    key = ["pattern", "position"]
    found = visits.select(key).join(averages, key, "left", maintain_order="left")
    averaged = found["boardings"].is_not_null()
    counts = (found[column].zip_with(averaged, visits[column]) for column in _COUNTS)
    return visits.with_columns(*counts, averaged=averaged)
