"""Matches recorded visits to the network's trips and stops, and counts what does not fit."""

from collections.abc import Iterable
from itertools import starmap

import polars as pl

from unbunch.core.tables import DAY_S
from unbunch.delimited import with_known_ids
from unbunch.errors import FeedError
from unbunch.network.calendar import calendars_on, day_start_s, service_span
from unbunch.network.model import Network
from unbunch.network.trip_index import TripIndex
from unbunch.visits.misfit import FARTHEST_S
from unbunch.visits.notes import Notes
from unbunch.visits.runs import PIECE, place_on_runs

MOST_FAR = 0.1
"""With a larger share of visits beyond `FARTHEST_S` on most days, the fault is in the file."""
FEW_MATCHED = 0.5
"""With a smaller share of the visits matched, the notes show both spellings."""
SHIFT_ROWS = 100_000
"""So many visits say whether the stop sequences count from another number."""
RUN = ("service_date", "run_id")

_TRIP = ("service_date", "trip_id")
_TIME = pl.coalesce("departure", "arrival")


def match_visits(
    visits: pl.DataFrame, network: Network, notes: Notes, any_date: bool = False
) -> pl.DataFrame:
    """One row for each stop of each run, in order of date, run and stop.

    With `any_date`, a trip is taken to have run even on a date that its calendar lacks.
    """
    visits = notes.keep(visits, _TIME.is_not_null(), "no time")
    visits = _on_known_trips(visits, network, notes)
    index, named = TripIndex(network), visits.select("trip_id", "service_date").unique()
    named = named.with_columns(
        trip=pl.Series(list(starmap(index.find, named.rows())), dtype=pl.Int32)
    )
    trips = _trips(network, named["trip"].unique())
    stops, named = _stops(network, trips), named.join(trips.drop("trip_id"), "trip")
    numbered = network.stop_sequences_known
    days, visits = visits["service_date"], visits.join(named, _TRIP, maintain_order="left")
    shift = _shift(visits.head(SHIFT_ROWS), stops, notes) if numbered else 0
    visits = visits if any_date else _on_running_trips(visits, network, notes)
    if visits.is_empty():
        first, last = service_span(network)
        raise FeedError(
            f"{notes.name} is of {days.min()!s} to {days.max()!s}, when the feed has no service "
            f"on its trips: its calendar runs from {first} to {last}"
        )
    visits = visits.with_columns(pl.col("stop_sequence") + shift, row=pl.int_range(pl.len()))
    visits = _split_laps(visits, stops, network, notes)
    visits = visits.with_columns(pl.when(numbered).then("stop_sequence"))
    visits = _place_on_stops(visits, stops, notes)
    return _merge_reports(_with_runs(visits, trips, stops, network, notes), notes)


def _on_running_trips(visits: pl.DataFrame, network: Network, notes: Notes) -> pl.DataFrame:
    days = visits["service_date"].unique()
    running = pl.DataFrame(
        [(day, calendar) for day in days for calendar in calendars_on(network, day)],
        {"service_date": pl.Date, "calendar": pl.Int32},
        orient="row",
    )
    served = pl.col("service_date").is_in(running["service_date"].implode())
    visits = notes.keep(visits, served, "no service on that date")
    runs = pl.struct(running.columns).is_in(running.to_struct().implode())
    return notes.keep(visits, runs, "trip does not run that day")


def _trips(network: Network, chosen: Iterable[int]) -> pl.DataFrame:
    rows = []
    for index in chosen:
        trip = network.trips[index]
        pattern = network.patterns[trip.pattern]
        line = network.routes[pattern.route].id, pattern.direction_id
        rows.append((trip.id, *line, index, trip.pattern, trip.timing, trip.calendar))
    indexes = dict.fromkeys(("direction_id", "trip", "pattern", "timing", "calendar"), pl.Int32)
    return pl.DataFrame(
        rows, {"trip_id": pl.String, "route_id": pl.String, **indexes}, orient="row"
    )


def _stops(network: Network, trips: pl.DataFrame) -> pl.DataFrame:
    """The trips' stops, each with its `offset_s` from the start."""
    rows = [
        (pattern, timing, position, network.stops[stop].id, sequence, float(offset_s))
        for pattern, timing in trips.select("pattern", "timing").unique().iter_rows()
        for position, (stop, sequence, offset_s) in enumerate(
            zip(
                network.patterns[pattern].stops,
                network.timings[timing].stop_sequence,
                network.timings[timing].departure_s,
                strict=True,
            )
        )
    ]
    indexes = dict.fromkeys(("pattern", "timing", "position"), pl.Int32)
    others = {"stop_id": pl.String, "stop_sequence": pl.Int64, "offset_s": pl.Float64}
    return pl.DataFrame(rows, {**indexes, **others}, orient="row")


def _on_known_trips(visits: pl.DataFrame, network: Network, notes: Notes) -> pl.DataFrame:
    if visits.is_empty():
        raise FeedError(f"no visit in {notes.name} can be used. Dropped: {notes.causes}")
    trip_ids = [trip.id for trip in network.trips]
    visits = visits.with_columns(
        with_known_ids(visits["trip_id"], trip_ids),
        with_known_ids(visits["stop_id"], [stop.id for stop in network.stops]),
    )
    known = visits["trip_id"].is_in(trip_ids).fill_null(False)
    if known.sum() < FEW_MATCHED * len(known):
        spellings = (
            f"its ids are like {visits['trip_id'].filter(~known)[0]!r}, and the feed's like "
            f"{trip_ids[0]!r}. Use the GTFS feed that was in force on those days"
        )
        if not known.any():
            raise FeedError(f"no trip in {notes.name} is in the network: {spellings}")
        notes.remark(
            f"Most trips in {notes.name} are not in the network. Unless they are of routes that "
            f"were left out: {spellings}."
        )
    return notes.keep(visits, known, "trip not in the network")


def _numbered(visits: pl.DataFrame, stops: pl.DataFrame) -> pl.DataFrame:
    """The visits whose `stop_sequence` is on their trip, and agrees with any `stop_id`."""
    found = visits.join(stops, ["pattern", "timing", "stop_sequence"])
    return found.filter(
        pl.col("stop_id").is_null() | (pl.col("stop_id") == pl.col("stop_id_right"))
    )


def sequence_shift(records: pl.DataFrame, network: Network, notes: Notes) -> int:
    """What to add to the sequences, where one side counts from 0 and the other from 1."""
    visits = records.head(SHIFT_ROWS).select(
        pl.col("trip_id", "stop_id").cast(pl.String), pl.col("stop_sequence").cast(pl.Int64)
    )
    index = TripIndex(network)
    trips = _trips(
        network, (n for name in visits["trip_id"].unique() for n in index.versions(name))
    )
    return _shift(visits.join(trips, "trip_id"), _stops(network, trips), notes)


def _shift(visits: pl.DataFrame, stops: pl.DataFrame, notes: Notes) -> int:
    def matched(shift: int) -> int:
        return len(_numbered(visits.with_columns(pl.col("stop_sequence") + shift), stops))

    # Where no stop_id bears a shift out, only a 0 shows that one side counts from it.
    shifts, named = [0], visits["stop_id"].count() > 0
    if named or (visits["stop_sequence"] == 0).any():
        shifts.append(1)
    if named or (stops["stop_sequence"] == 0).any():
        shifts.append(-1)
    if shift := max(shifts, key=matched):
        notes.remark(f"Stop sequences were changed by {shift:+} to agree with the feed's.")
    return shift


def _split_laps(
    visits: pl.DataFrame, stops: pl.DataFrame, network: Network, notes: Notes
) -> pl.DataFrame:
    """Where the runs of a trip by frequency share one id, each lap of each bus is a run."""
    by_frequency = [trip for trip in visits["trip"].unique() if network.trips[trip].frequencies]
    if not by_frequency:
        return visits
    visits_a_stop = pl.len() / pl.struct("stop_id", "stop_sequence").n_unique()
    shared = pl.col("trip").is_in(by_frequency) & (visits_a_stop.over(RUN) >= 2)
    shared &= pl.col("vehicle_id") != pl.col("run_id")
    if (laps := visits.filter(shared)).is_empty():
        return visits
    key = ["pattern", "timing", "stop_id"]
    laps = laps.join(stops.group_by(key).agg(pl.col("position").min()), key, "left")
    laps = laps.sort(*RUN, "vehicle_id", _TIME, "row")
    back = pl.coalesce("stop_sequence", "position").forward_fill().diff().fill_null(0) < 0
    lap = back.cum_sum().over(*RUN, "vehicle_id") + 1
    notes.remark("Runs of a trip by frequency that share an id were told apart by vehicle and lap.")
    laps = laps.with_columns(run_id=pl.format("{}_{}_{}", "run_id", "vehicle_id", lap))
    return pl.concat([visits.filter(~shared), laps.drop("position")])


def _place_on_stops(visits: pl.DataFrame, stops: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Adds `position` and `offset_s`. The stop's id and sequence become the feed's."""
    numbered = _numbered(visits, stops).with_columns(stop_id="stop_id_right")
    named = visits.join(numbered, "row", "anti").join(stops, ["pattern", "timing", "stop_id"])
    # Of a stop's two passes, the one that agrees with the run's other times.
    started_s = _TIME - pl.col("offset_s")
    named = named.with_columns(
        off_s=(started_s - started_s.median().over(*RUN)).abs(), stop_sequence="stop_sequence_right"
    )
    named = named.sort("off_s", "position").unique("row", keep="first")
    columns = [*visits.columns, "position", "offset_s"]
    placed = pl.concat([numbered.select(columns), named.select(columns)]).sort("row")
    if len(placed) < FEW_MATCHED * len(visits):
        stray = visits.join(placed, "row", "anti").head(1)
        by = "stop_id" if stray["stop_id"][0] else "stop_sequence"
        ours = stops.join(stray, ["pattern", "timing"], "semi")[by][0]
        spellings = f"its {by}s are like {stray[by][0]!r}, and the feed's like {ours!r}"
        if placed.is_empty():
            raise FeedError(f"no stop in {notes.name} is on its trip: {spellings}")
        notes.remark(f"Most stops in {notes.name} are not on their trips: {spellings}.")
    if len(placed) < len(visits):
        notes.dropped["stop not on its trip"] += len(visits) - len(placed)
    return placed


def _with_runs(
    visits: pl.DataFrame, trips: pl.DataFrame, stops: pl.DataFrame, network: Network, notes: Notes
) -> pl.DataFrame:
    """Adds `scheduled`, `nominal_s` and `extra`, and gives all pieces of a run one id and trip."""
    origins_s = {day: day_start_s(day, network.timezone) for day in visits["service_date"].unique()}
    origin_s = pl.col("service_date").replace_strict(origins_s, return_dtype=pl.Float64)

    # A clock time of 00:10 with no date, where the timetable has 24:10.
    trip_starts_s = {trip: float(network.trips[trip].start_s) for trip in visits["trip"].unique()}
    due_s = pl.col("trip").replace_strict(trip_starts_s, return_dtype=pl.Float64)
    due_s += pl.col("offset_s")
    wrapped = (due_s > DAY_S - FARTHEST_S) & (
        (_TIME - origin_s + DAY_S - due_s).abs() <= FARTHEST_S
    )
    visits = visits.with_columns(pl.col("arrival", "departure") + DAY_S * wrapped)

    runs = place_on_runs(visits.with_columns(time_s=_TIME - origin_s), network, notes)
    runs = runs.join(trips.select("trip_id", "timing", whole_trip="trip"), "whole_trip")
    visits = (
        visits.drop("start_s", "trip_id", "timing", "stop_sequence", "offset_s")
        .join(runs, PIECE)
        .join(stops.drop("stop_id"), ["pattern", "timing", "position"])
    )
    return visits.with_columns(
        run_id="whole_id",
        trip="whole_trip",
        scheduled=origin_s + pl.coalesce("start_s", "nominal_s") + pl.col("offset_s"),
    ).drop("whole_id", "whole_trip", "offset_s", "timing", "calendar")


def _merge_reports(visits: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Several reports of one visit become one, with their counts added."""
    counted = [name for name in visits.columns if name.endswith(("boardings", "alightings"))]
    visit, counts = (*RUN, "trip", "position"), pl.col(counted)
    facts = pl.struct(*visit, "arrival", "departure", counts)
    visits = notes.keep(visits.sort("row"), facts.is_first_distinct(), "repeated")
    several = visits.select(visit).is_duplicated()
    merged = (
        visits.filter(several)
        .sort(_TIME, "row")
        .group_by(visit)
        .agg(
            pl.exclude("arrival", "departure", *counted, "dwell_s").last(),
            pl.col("arrival").min(),
            pl.col("departure").max(),
            pl.when(counts.count() > 0).then(counts.sum()),
            dwell_s=pl.lit(None, pl.Float64),
        )
    )
    if extra := int(several.sum()) - len(merged):
        notes.dropped["merged with another report of the visit"] += extra
    return (
        pl.concat([visits.filter(~several), merged.select(visits.columns)]).sort(visit).drop("row")
    )


def check_against_timetable(visits: pl.DataFrame, network: Network, notes: Notes) -> None:
    """Raises where the matched visits show a fault in the whole file."""
    late_s = _TIME - pl.col("scheduled")
    far = late_s.abs() > FARTHEST_S
    days = visits.group_by("service_date").agg(faulty=far.mean() > MOST_FAR)
    if 2 * days["faulty"].sum() > len(days):
        share, typical_s = visits.select(far.mean(), typical=late_s.filter(far).median()).row(0)
        laps = ". Each run of a trip by frequency needs a vehicle_id, or an id of its own"
        raise FeedError(
            f"{share:.0%} of times in {notes.name} are far from the timetable's, typically by "
            f"{typical_s / 3600:+.1f} h. Check that the feed was in force on those service dates, "
            f"and the time zone: the feed's is {network.timezone}. If local times are marked Z "
            "or UTC, give --local-times" + laps * any(trip.frequencies for trip in network.trips)
        )
