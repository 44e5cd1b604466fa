"""The one reader of recorded service: stop visits, vehicle positions or a journal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import polars as pl

from unbunch.control.schedule import Schedule
from unbunch.delimited import column_name
from unbunch.errors import FeedError
from unbunch.network.model import Network
from unbunch.visits.averages import read_averages, uncounted, with_averages
from unbunch.visits.cells import Cells
from unbunch.visits.files import FEED_SUFFIXES, open_package
from unbunch.visits.journal import is_journal, journal_visits
from unbunch.visits.matching import check_against_timetable, match_visits
from unbunch.visits.notes import Notes
from unbunch.visits.positions import POSITIONS, REPORT_COLUMNS, feed_positions, table_positions
from unbunch.visits.stop_visits import (
    STOP_VISITS,
    direction_ids,
    in_order,
    read_trips_performed,
    table_visits,
)
from unbunch.visits.tables import Layout, open_table
from unbunch.visits.tracking import track_positions
from unbunch.visits.unnamed_runs import name_runs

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
        "nominal_s": pl.Float64,  # The start of the timetable's run that the bus stands for.
        "extra": pl.Boolean,  # It is a second bus on that run.
        "written_departure": pl.Float64,  # The records' own scheduled departure.
        "arrival": pl.Float64,  # Either time may be null, but not both.
        "departure": pl.Float64,
        "dwell_s": pl.Float64,  # Where the records give it apart from the times.
        "interpolated_over_s": pl.Float64,  # Between the positions that gave the departure.
        "boardings": pl.Float64,
        "alightings": pl.Float64,
        "averaged": pl.Boolean,  # The counts are the stop's averages.
        "departure_load": pl.Float64,
        # The rest are null unless a journal has them. The advice is the visit's latest.
        "ready": pl.Float64,
        "advised_hold_s": pl.Float64,
        "advised_departure": pl.Float64,
        "issued": pl.Boolean,  # False in shadow mode.
        "provisional": pl.Boolean,  # It was given before the bus was ready.
        "acknowledged": pl.Boolean,  # The driver had seen it.
        "departure_reported": pl.Boolean,  # If not, an unheld bus left when it was ready.
    }
)
UNMATCHED = pl.Schema(
    {
        "service_date": pl.Date,
        **dict.fromkeys(("run_id", "trip_id", "vehicle_id", "route_id", "block_id"), pl.String),
        "direction": pl.String,  # As it was written.
        "direction_id": pl.Int64,
        "start_s": pl.Float64,
        "stop_id": pl.String,
        "stop_sequence": pl.Int64,
        **dict.fromkeys(("arrival", "departure", "dwell_s", "interpolated_over_s"), pl.Float64),
        "written_arrival": pl.Float64,  # The records' own scheduled times.
        "written_departure": pl.Float64,
        **dict.fromkeys(("boardings", "alightings", "departure_load"), pl.Float64),
    }
)
"""What every kind of record gives, before it is matched to a network."""
CANCELLED = pl.Schema({"service_date": pl.Date, "trip_id": pl.String, "start_s": pl.Float64})
CLOSURES = pl.Schema(
    {"stop_id": pl.String, "route_id": pl.String, "from_s": pl.Float64, "until_s": pl.Float64}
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
    averages: pl.DataFrame | None = None
    """By `pattern` and `position`: an average trip's riders, on the lines with no counts."""
    cancelled: pl.DataFrame = field(default_factory=CANCELLED.to_frame)
    """The runs that the records call cancelled. One that was cut short has visits too."""
    closures: pl.DataFrame = field(default_factory=CLOSURES.to_frame)
    """When stops were closed, to one route or to all."""

    def scan(self) -> pl.LazyFrame:
        """The visits, for a caller who takes some routes or dates at a time."""
        return self.visits.lazy()


def read_records(
    path: str | Path, network: Network, options: RecordOptions | None = None
) -> Records:
    """`path` may also be a journal's redis:// URL. Raises FeedError or JournalError."""
    options = options or RecordOptions()
    notes = Notes("the journal" if "://" in str(path) else Path(path).resolve().name)
    averages = read_averages(options.averages, network, notes) if options.averages else None
    # The service has already matched a journal's visits, by rules that are less strict.
    any_date = options.any_date or is_journal(path)
    visits = match_visits(read_unmatched(path, network, options, notes), network, notes, any_date)
    if notes.kind != "journal":
        check_against_timetable(visits, network, notes)
    visits = _with_columns(visits.with_columns(averaged=False), COLUMNS).select(*COLUMNS)
    if averages is not None:
        averages = uncounted(visits, averages, network)
        visits = with_averages(visits, averages)
    notes.check_rounding(visits.select(pl.coalesce("departure", "arrival")).to_series())
    notes.used, notes.dates = len(visits), visits["service_date"].unique().sort().to_list()
    return Records(visits, notes, averages)


def read_unmatched(
    path: str | Path, network: Network, options: RecordOptions, notes: Notes
) -> pl.DataFrame:
    """The visits of the chosen dates, run by run, with their ids as they were written."""
    if is_journal(path):
        notes.kind, visits = "journal", journal_visits(path, options.simulation_id, COLUMNS)
    elif options.simulation_id:
        raise FeedError(f"--simulation chooses among a journal's fleets, and {notes.name} is none")
    else:
        visits = _read_files(Path(path), network, network.timezone, options, notes)
    notes.read = len(visits) + notes.dropped.total()
    visits = _with_columns(visits, UNMATCHED)
    # An agency's words for the directions say nothing of the feed's numbers.
    number = pl.col("direction").cast(pl.Int64, strict=False)
    number = pl.when(pl.col("direction").is_in(["0", "1"]).all()).then(number)
    visits = name_runs(visits.with_columns(pl.coalesce("direction_id", number)), network, notes)
    visits = visits.drop("route_id", "direction", "direction_id", "block_id")
    return _on_chosen_dates(visits, options, notes)


def read_stop_visits(
    path: str | Path, timezone: str, options: RecordOptions | None = None
) -> tuple[pl.DataFrame, Notes]:
    """Stop visits with no network to match them to: `UNMATCHED`, in order along each run."""
    options, notes = options or RecordOptions(), Notes(Path(path).resolve().name)
    visits = _with_columns(_read_files(Path(path), None, timezone, options, notes), UNMATCHED)
    notes.read = len(visits) + notes.dropped.total()
    visits = _on_chosen_dates(visits.with_columns(direction_ids(visits)), options, notes)
    notes.used, notes.dates = len(visits), visits["service_date"].unique().sort().to_list()
    return visits, notes


def _read_files(
    path: Path, network: Network | None, timezone: str, options: RecordOptions, notes: Notes
) -> pl.DataFrame:
    cells = Cells(pl.DataFrame(), notes.name, notes, timezone, options.local_times)
    layouts = of_visits, of_positions = _layouts(options.columns)
    visits, positions = list[pl.DataFrame](), list[pl.DataFrame]()
    with open_package(path) as package:
        trips = read_trips_performed(package.trips, notes)
        if package.records[0].has_suffix(FEED_SUFFIXES):
            positions += feed_positions(package.records, notes)
        for file in package.records if not positions else ():
            with open_table(file, layouts, notes) as table:
                found = of_visits.found_in(table.header)
                timed = "actual_arrival_time" in found or "actual_departure_time" in found
                if not timed and not of_positions.missing_from(table.header):
                    positions.append(pl.DataFrame(schema=REPORT_COLUMNS))
                    positions += table_positions(table, of_positions, cells, trips)
                elif absent := of_visits.missing_from(table.header):
                    raise FeedError(f"{file.name} has no column {', '.join(absent)}")
                else:
                    visits.append(table_visits(table, of_visits, cells))
    if visits and positions:
        raise FeedError(f"{notes.name} holds both stop visits and positions: name one kind")
    if visits:
        return in_order(pl.concat(visits, how="diagonal"), trips)
    if network is None:
        raise FeedError(f"{notes.name} holds positions, which need a GTFS feed to become visits")
    notes.kind = "vehicle positions"
    return track_positions(pl.concat(positions), Schedule(network), notes)


def _layouts(columns: Mapping[str, str]) -> tuple[Layout, Layout]:
    given = {column_name(name): column_name(theirs) for name, theirs in columns.items()}
    known = dict.fromkeys([*STOP_VISITS.names, *POSITIONS.names])
    if unknown := given.keys() - known:
        raise FeedError(f"{min(unknown)!r} is none of the columns {', '.join(known)}")
    return STOP_VISITS.renamed(given), POSITIONS.renamed(given)


def _with_columns(visits: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    absent = (name for name in schema if name not in visits.columns)
    return visits.with_columns(pl.lit(None, schema[name]).alias(name) for name in absent)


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
