"""The one reader of recorded service: stop visits, vehicle positions or a journal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

from unbunch.errors import FeedError
from unbunch.network.model import Network
from unbunch.visits.matching import check_against_timetable, match_visits
from unbunch.visits.notes import Notes
from unbunch.visits.reader import read_visits

COLUMNS = pl.Schema(
    {
        "service_date": pl.Date,
        "run_id": pl.String,  # One bus on one trip. Unique within the date.
        "trip_id": pl.String,
        "start_s": pl.Float64,  # In the service day. Null but for a frequency or extra run.
        "route_id": pl.String,
        "direction_id": pl.Int32,
        "trip": pl.Int32,  # Into the network's trips,
        "pattern": pl.Int32,  # its patterns,
        "position": pl.Int32,  # and the pattern's stops.
        "stop_id": pl.String,
        "stop_sequence": pl.Int64,
        "vehicle_id": pl.String,
        "scheduled": pl.Float64,  # The timetable's departure. Times are POSIX seconds.
        "arrival": pl.Float64,  # Either time may be null, but not both.
        "departure": pl.Float64,
        "dwell_s": pl.Float64,  # Where the records give it apart from the times.
        "boardings": pl.Float64,
        "alightings": pl.Float64,
        "averaged": pl.Boolean,  # The counts are the stop's averages.
        "departure_load": pl.Float64,
        # The rest are null unless a journal has them. The advice is the visit's latest.
        "ready": pl.Float64,
        "advised_hold_s": pl.Float64,
        "advised_departure": pl.Float64,
        "interpolated_over_s": pl.Float64,  # As in the departure's event.
        "issued": pl.Boolean,  # False in shadow mode.
        "provisional": pl.Boolean,  # It was given before the bus was ready.
    }
)


@dataclass(frozen=True)
class RecordOptions:
    dates: tuple[tuple[date, date], ...] = ()
    """The first and last service dates of each range to read. With none, all are read."""
    excluded: tuple[tuple[date, date], ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """By the standard name of a column, the file's own."""
    averages: Path | None = None
    """A table of average boardings and alightings by stop."""
    local_times: bool = False
    """Times are the agency's, whatever zone they are marked with."""
    simulation_id: str | None = None
    """Which of a journal's fleets. None: the live one, or else the only simulation."""
    any_date: bool = False
    """Keep trips on dates that their calendar lacks, as the service does."""


@dataclass(frozen=True)
class Records:
    visits: pl.DataFrame
    """`COLUMNS`, in order along each run. There is at least one row."""
    notes: Notes


def read_records(
    path: str | Path, network: Network, options: RecordOptions | None = None
) -> Records:
    """`path` may also be a journal's redis:// URL. Raises FeedError or JournalError."""
    options = options or RecordOptions()
    notes = Notes(Path(path).name)
    visits = read_visits(Path(path), network.timezone, options.columns)
    notes.read = len(visits) + notes.dropped.total()
    visits = _on_chosen_dates(_with_columns(visits, "start_s"), options, notes)
    visits = match_visits(visits, network, notes, options.any_date)
    check_against_timetable(visits, network, notes)
    visits = visits.with_columns(averaged=False)
    notes.used, notes.dates = len(visits), visits["service_date"].unique().sort().to_list()
    return Records(_with_columns(visits, *COLUMNS).select(*COLUMNS), notes)


def _with_columns(visits: pl.DataFrame, *names: str) -> pl.DataFrame:
    absent = (name for name in names if name not in visits.columns)
    return visits.with_columns(pl.lit(None, COLUMNS[name]).alias(name) for name in absent)


def _on_chosen_dates(visits: pl.DataFrame, options: RecordOptions, notes: Notes) -> pl.DataFrame:
    def within(ranges: tuple[tuple[date, date], ...]) -> pl.Expr:
        return pl.any_horizontal(pl.col("service_date").is_between(*each) for each in ranges)

    days = visits["service_date"]
    if options.dates:
        visits = notes.keep(visits, within(options.dates), "date not chosen")
    if options.excluded:
        visits = notes.keep(visits, ~within(options.excluded), "date excluded")
    if visits.is_empty() and len(days):
        raise FeedError(
            f"none of the dates in {notes.name} is left: it runs from {days.min()!s} to "
            f"{days.max()!s}"
        )
    return visits
