"""The one reader of recorded service: stop visits, vehicle positions or a journal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl

from unbunch.control.schedule import Schedule
from unbunch.errors import FeedError
from unbunch.network.model import Network
from unbunch.pool import Pool
from unbunch.visits import spool
from unbunch.visits.archive import Archive
from unbunch.visits.averages import on_dates, read_averages, with_averages
from unbunch.visits.cells import Reading
from unbunch.visits.files import open_package
from unbunch.visits.journal import is_journal, read_journal
from unbunch.visits.matching import check_against_timetable, match_visits
from unbunch.visits.notes import Notes
from unbunch.visits.remembered import Memory
from unbunch.visits.sources import counted, read_parts
from unbunch.visits.spool import Scratch, Spool
from unbunch.visits.stop_visits import direction_ids, in_order
from unbunch.visits.tracking import without_aliases
from unbunch.visits.trip_names import CANCELLED, find_cancelled, named_at
from unbunch.visits.trips_performed import cancellations, direction_number, read_trips_performed
from unbunch.visits.unnamed_runs import name_runs

MAX_VISITS_A_DAY = 4_000_000
MAX_HELD_VISITS = 20_000_000
"""For the commands that need all visits in memory at once."""
CHECKED_VISITS = 1_000_000
"""About this many, evenly spread, say whether the times fit the timetable."""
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
        "rear_boardings": pl.Float64,  # Of those two, the riders who did not use the front door.
        "rear_alightings": pl.Float64,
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
        **dict.fromkeys(("rear_boardings", "rear_alightings"), pl.Float64),
    }
)
"""What every kind of record gives, before it is matched to a network."""
CLOSURES = pl.Schema(
    {
        **dict.fromkeys(("stop_id", "route_id"), pl.String),
        **dict.fromkeys(("from_s", "until_s"), pl.Float64),
        "trip_id": pl.String,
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
    pool: Pool = field(default_factory=lambda: Pool(workers=1))
    """Where a large archive of positions is tracked."""
    cache: Path | None = None
    """The folder in which its finished days are remembered."""

    def wants(self, day: date) -> bool:
        chosen = not self.dates or any(first <= day <= last for first, last in self.dates)
        return chosen and not any(first <= day <= last for first, last in self.excluded)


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
    """When stops were closed, to one trip, to one route or to all."""

    def scan(self) -> pl.LazyFrame:
        """The visits, for a caller who takes some routes or dates at a time."""
        return self.visits.lazy()


@dataclass(frozen=True)
class StoredRecords:
    """As `Records`, but a large number of visits stay in temporary files, while this lasts."""

    parts: list[pl.LazyFrame]
    """Whole days, in order. Within a part, the visits are by route."""
    notes: Notes
    averages: pl.DataFrame | None
    cancelled: pl.DataFrame
    closures: pl.DataFrame
    scratch: Scratch

    def scan(self) -> pl.LazyFrame:
        return pl.concat(self.parts)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Whole days at a time, in the order of `Records.visits`."""
        for part in self.parts:
            yield part.collect().sort("service_date", "run_id", maintain_order=True)


def read_records(
    path: str | Path, network: Network, options: RecordOptions | None = None
) -> Records:
    """`path` may also be a journal's redis:// URL. Raises FeedError or JournalError."""
    stored = store_records(path, network, options)
    _check_held(stored.notes.used, stored.notes)
    visits = pl.concat(stored.batches())
    return Records(visits, stored.notes, stored.averages, stored.cancelled, stored.closures)


def store_records(
    path: str | Path, network: Network, options: RecordOptions | None = None
) -> StoredRecords:
    """As `read_records`, in bounded memory."""
    options = options or RecordOptions()
    notes = Notes("the journal" if "://" in str(path) else Path(path).resolve().name)
    given = read_averages(options.averages, network, notes) if options.averages else None
    # The service has already matched a journal's visits, by rules that are less strict.
    any_date = options.any_date or is_journal(path)
    batches, cancelled, closures = _read(path, network, network.timezone, options, notes)
    parts, scratch = list[pl.LazyFrame](), Scratch()
    for visits in _matched(_named(batches, network, options, notes), network, notes, any_date):
        visits = _with_columns(visits.with_columns(averaged=False), COLUMNS).select(*COLUMNS)
        notes.used += len(visits)
        notes.dates += visits["service_date"].unique().to_list()
        visits = visits.sort("route_id", maintain_order=True)
        parts.append(scratch.stored(visits) if notes.used > spool.HELD_ROWS else visits.lazy())
    notes.dates = sorted(set(notes.dates))

    step = -(-notes.used // CHECKED_VISITS)
    times = "service_date", "scheduled", "arrival", "departure"
    some = pl.concat(part.select(times).gather_every(step).collect() for part in parts)
    if notes.kind != "journal":
        check_against_timetable(some, network, notes)
    notes.check_rounding(some.select(pl.coalesce("departure", "arrival")).to_series())
    averages = None
    if given:
        averages, dated = on_dates(given, pl.concat(parts), network, notes)
        parts = [with_averages(part, dated) for part in parts]
    return StoredRecords(parts, notes, averages, cancelled, closures, scratch)


def read_unmatched(
    path: str | Path, network: Network, options: RecordOptions, notes: Notes
) -> pl.DataFrame:
    """The visits of the chosen dates, run by run, with their ids as they were written."""
    batches, *_ = _read(path, network, network.timezone, options, notes)
    return _held(_named(batches, network, options, notes), notes)


def read_stop_visits(
    path: str | Path, timezone: str, options: RecordOptions | None = None
) -> tuple[pl.DataFrame, Notes]:
    """Stop visits with no network to match them to: `UNMATCHED`, in order along each run."""
    options, notes = options or RecordOptions(), Notes(Path(path).resolve().name)
    batches, *_ = _read(path, None, timezone, options, notes)
    visits = _held(_on_chosen_dates(batches, options, notes), notes)
    notes.used, notes.dates = len(visits), visits["service_date"].unique().sort().to_list()
    return visits.with_columns(direction_ids(visits)), notes


def _read(
    path: str | Path, network: Network | None, timezone: str, options: RecordOptions, notes: Notes
) -> tuple[Iterator[pl.DataFrame], pl.DataFrame, pl.DataFrame]:
    """`UNMATCHED` in batches of whole days, the cancelled runs, and the closures."""
    closures = CLOSURES.to_frame()
    days, trips = Spool(notes.name, "visits", MAX_VISITS_A_DAY), None
    if is_journal(path):
        notes.kind = "journal"
        visits, runs, spans = read_journal(path, options.simulation_id, COLUMNS)
        days.add(visits, pl.col("service_date"))
        cancelled = pl.DataFrame(runs, CANCELLED, orient="row")
        closures = pl.DataFrame(spans, CLOSURES, orient="row")
        if spans:
            notes.remark(f"Stops that were closed for a time: {closures['stop_id'].n_unique():,}.")
    elif options.simulation_id:
        raise FeedError(f"--simulation chooses among a journal's fleets, and {notes.name} is none")
    else:
        reading = Reading(notes, timezone, options.local_times, options.pool.workers)
        trips, cancelled = _read_files(Path(path), network, options, reading, days)
    notes.read = days.rows.total() + notes.dropped.total()
    if len(cancelled):
        chosen = list(filter(options.wants, cancelled["service_date"].unique()))
        cancelled = cancelled.filter(pl.col("service_date").is_in(chosen))
        notes.remark(f"Trips that the records call cancelled: {len(cancelled):,}.")

    def ordered(visits: pl.DataFrame) -> pl.DataFrame:
        if notes.kind == "stop visits":
            return _with_columns(in_order(visits, trips, notes), UNMATCHED)
        if notes.kind == "vehicle positions":
            visits = without_aliases(visits, notes)
        return _with_columns(visits.sort("service_date", "run_id", "stop_sequence"), UNMATCHED)

    batches = counted(days.batches(), "Matching visits", days.rows.total())
    return map(ordered, batches), cancelled, closures


def _read_files(
    path: Path, network: Network | None, options: RecordOptions, reading: Reading, days: Spool
) -> tuple[pl.DataFrame | None, pl.DataFrame]:
    """Adds their visits to `days`. Gives any `trips_performed`, and the cancelled runs."""
    notes, names, memory = reading.notes, [], None
    with open_package(path) as package:
        trips = read_trips_performed(package.trips, reading)

        def read(chosen: Sequence[int], notes: Notes) -> Iterator[pl.DataFrame]:
            given = options.columns, replace(reading, notes=notes), trips
            return read_parts(package.records, chosen, *given) if chosen else iter(())

        stamps = [file.stamp() for file in package.records]
        if network and options.cache:
            others = [file.stamp() for file in package.trips], notes.details()
            how = repr((options.columns, options.local_times, others))
            memory = Memory(options.cache, network, how)
        if ledger := memory.ledger(set(stamps)) if memory else None:
            notes.kind, notes.remarks, notes.faults = (
                "vehicle positions",
                ledger.remarks,
                ledger.faults,
            )
        archive = cache(lambda: Archive(network, notes, stamps, ledger))
        known = set(ledger.files if ledger else ())
        for part in read([n for n, stamp in enumerate(stamps) if stamp not in known], notes):
            if notes.kind == "stop visits":
                days.add(part, pl.col("service_date"))
            else:
                archive().add(part)
        if notes.kind == "vehicle positions":
            archive().track(days, options.wants, options.pool, memory, read)
            names += archive().cancelled
    if network and trips is not None and trips["cancelled"].any():
        names += named_at(cancellations(trips, network.timezone))
    if not (network and names):
        return trips, CANCELLED.to_frame()
    return trips, find_cancelled(names, Schedule(network))


def _named(
    batches: Iterator[pl.DataFrame], network: Network, options: RecordOptions, notes: Notes
) -> Iterator[pl.DataFrame]:
    """The visits of the chosen dates, with a trip for each run that had only a route."""
    numbers = {
        f"{route.id}\n{word.lower()}": number
        for route in network.routes
        for number, word in enumerate(route.direction_names)
    }
    word = pl.format("{}\n{}", "route_id", pl.col("direction").str.to_lowercase())
    by_word = word.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    direction_id = pl.coalesce("direction_id", by_word, direction_number())
    named = (name_runs(visits.with_columns(direction_id), network, notes) for visits in batches)
    for visits in _on_chosen_dates(named, options, notes):
        yield visits.drop("route_id", "direction", "direction_id", "block_id")


def _matched(
    batches: Iterator[pl.DataFrame], network: Network, notes: Notes, any_date: bool
) -> Iterator[pl.DataFrame]:
    """Some days of an archive may fit the network in nothing. It is refused only if all do."""
    faults, any_matched = [], False
    for visits in batches:
        accounted = notes.dropped.total() + len(visits)
        try:
            yield match_visits(visits, network, notes, any_date)
            any_matched = True
        except FeedError as fault:
            faults.append(fault)
            if left := accounted - notes.dropped.total():
                notes.dropped["on days that fit the network in nothing"] += left
    if faults and not any_matched:
        raise faults[0]
    if faults:
        notes.remark(f"Some days were left out, on which {faults[0]}.")


def _held(batches: Iterator[pl.DataFrame], notes: Notes) -> pl.DataFrame:
    held = list[pl.DataFrame]()
    for visits in batches:
        held.append(visits)
        _check_held(sum(map(len, held)), notes)
    return pl.concat(held, how="diagonal")


def _check_held(count: int, notes: Notes) -> None:
    if count > MAX_HELD_VISITS:
        raise FeedError(
            f"{notes.name} passes this command's limit of {MAX_HELD_VISITS:,} visits: "
            "choose some --dates"
        )


def _with_columns(visits: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    absent = (name for name in schema if name not in visits.columns)
    return visits.with_columns(pl.lit(None, schema[name]).alias(name) for name in absent)


def _on_chosen_dates(
    batches: Iterator[pl.DataFrame], options: RecordOptions, notes: Notes
) -> Iterator[pl.DataFrame]:
    def within(ranges: tuple[tuple[date, date], ...]) -> pl.Expr:
        return pl.any_horizontal(pl.col("service_date").is_between(*each) for each in ranges)

    days, any_left = set[date](), False
    for visits in batches:
        days.update(visits["service_date"].drop_nulls().unique())
        if options.dates:
            visits = notes.keep(visits, within(options.dates), "date not chosen")
        if options.excluded:
            visits = notes.keep(visits, ~within(options.excluded), "date excluded")
        if len(visits):
            any_left = True
            yield visits
    if not days:
        raise FeedError(f"no visit in {notes.name} can be used. Dropped: {notes.causes}")
    if not any_left:
        raise FeedError(
            f"none of the dates in {notes.name} is left: it runs from {min(days)} to {max(days)}"
        )
