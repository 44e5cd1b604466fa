"""Rebuilds a route's service from its records: when a bus left each scheduled visit, if one did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl

from unbunch.diagnosis.absences import PLATFORM, AbsentTrips, judge_absent_trips
from unbunch.diagnosis.scheduled import Timetables
from unbunch.network.timetable import TIMETABLED_WAIT_S
from unbunch.visits.misfit import LINE_DAY, misfit_days
from unbunch.visits.records import Records, StoredRecords

NEAR_S = 300.0
"""A trip's times are carried this far before its first record and after its last."""
LEAST_PACE = 0.75
"""No bus covers a stretch in under this share of its scheduled time, less `NEAR_S`."""
BLOCK_DAYS = 28
"""A route is rebuilt up to this many dates at a time, so that memory does not grow with them."""
SOME_RIDERS = 1e-9
"""A stop where nobody boards still has headways, which count by the hour as the line's do."""


@dataclass(frozen=True)
class RouteService:
    route: int
    visits: pl.DataFrame
    """Every visit that was scheduled on some dates with a record, in order along each `run`.

    `time_s` is of the departure, or of the arrival at a last stop, in the service day. It is
    `recorded`, or else `known` well enough from the trip's other records, or else only a guess at
    the bus's place in the order. Where the visit was `missed`, no bus came at that time. At a stop
    that was `closed` it is none of these. `in_hours` says whether a record could be expected, and
    `riders` is how many usually board. A line that is not `planned` that day kept to no timetable
    that we have, and has only its recorded runs.
    """


def rebuild_service(
    records: Records | StoredRecords,
    timetables: Timetables,
    absent_trips: AbsentTrips = AbsentTrips.AUTO,
) -> Iterator[RouteService]:
    """Route by route, and each in order of date."""
    network = timetables.network
    parts = records.parts if isinstance(records, StoredRecords) else [records.scan()]
    held = pl.concat(
        part.select("route_id", "service_date", part=index).unique().collect()
        for index, part in enumerate(parts)
    )
    for index, route in enumerate(network.routes):
        days = (own := held.filter(route_id=route.id))["service_date"].unique().sort().to_list()
        for block in np.array_split(np.array(days), ceil(len(days) / BLOCK_DAYS)) if days else ():
            chosen = pl.col("service_date").is_between(block[0], block[-1])
            scan = pl.concat(parts[part] for part in own.filter(chosen)["part"].unique().sort())
            visits = scan.filter(chosen, route_id=route.id).collect()
            trips = visits.group_by("service_date").agg(pl.col("trip").unique())
            service = timetables.visits(index, {day: set(ran) for day, ran in trips.iter_rows()})
            runs = _runs(service, visits, records.cancelled.filter(chosen), timetables)
            service = _with_records(service, runs, visits)
            if service["recorded"].any():
                service = _guess_absent_times(_complete_trips(_with_usual_times(service)))
                service = _with_closures(service, records.closures, timetables, route.id)
                service = judge_absent_trips(service, route.capacity, absent_trips)
                yield RouteService(index, _with_riders(service))


def _runs(
    scheduled: pl.DataFrame, visits: pl.DataFrame, cancelled: pl.DataFrame, timetables: Timetables
) -> pl.DataFrame:
    """The timetable's runs with their buses. A second bus on one gets a copy, marked `extra`."""
    network = timetables.network
    key = ["service_date", "trip", "start_s"]
    runs = scheduled.filter(position=0).select(*key, "scheduled_run", "line", "timetabled")
    performed = visits.unique(["service_date", "run_id", "trip"], keep="first").select(
        *key[:2], "run_id", "vehicle_id", "extra", start_s="nominal_s"
    )
    ids = {trip: network.trips[trip].id for trip in runs["trip"].unique()}
    named = runs.with_columns(trip_id=pl.col("trip").replace_strict(ids, return_dtype=pl.String))
    # A notice that names no start is of a trip with only one.
    notices = cancelled.select("service_date", "trip_id", named_s="start_s").join(
        named.with_columns(lone=pl.len().over(key[:2]) == 1), ["service_date", "trip_id"]
    )
    away_s = (pl.col("start_s") - pl.col("named_s")).abs()
    nearest = away_s == away_s.min().over("service_date", "trip", "named_s")
    notices = notices.filter(pl.col("lone") | nearest).select(*key, cancelled=True).unique()

    lines = {
        (network.routes[route].id, direction_id): line
        for line, (route, direction_id) in enumerate(timetables.layout.lines)
    }
    misfits = pl.DataFrame(
        [
            (lines[route_id, direction_id], day, True)
            for route_id, direction_id, day in misfit_days(visits, network).select(LINE_DAY).rows()
        ],
        {"line": pl.Int64, "service_date": pl.Date, "misfit": pl.Boolean},
        orient="row",
    )
    # A network made from records with no scheduled times has only their usual frequencies.
    planned = pl.col("misfit").is_null() & (pl.col("timetabled") | network.stop_sequences_known)
    return (
        runs.join(performed, key, "left")
        .join(notices, key, "left")
        .join(misfits, ["line", "service_date"], "left")
        .filter(planned | pl.col("run_id").is_not_null())
        .sort("service_date", "scheduled_run", "extra", "run_id")
        .select(
            "service_date",
            "scheduled_run",
            "run_id",
            "vehicle_id",
            pl.col("cancelled").fill_null(False),
            run=pl.int_range(pl.len()),
            extra=pl.col("extra").fill_null(False) & planned,
            planned=planned,
        )
    )


def _with_records(
    scheduled: pl.DataFrame, runs: pl.DataFrame, visits: pl.DataFrame
) -> pl.DataFrame:
    """Where only an arrival is recorded, `arrived_late_s` judges it by the scheduled arrival."""
    counts = pl.col("boardings").fill_null(0.0)
    facts = visits.select(
        *(visit := ["service_date", "run_id", "trip"]),
        pl.col("position").cast(pl.Int64),
        "arrival",
        "departure",
        "ready",
        "departure_load",
        "averaged",
        # A bus with a counter may leave its zeros blank, and one with none may write them.
        boardings=pl.when(counts.sum().over("service_date", "run_id") > 0).then(counts),
    )
    service = scheduled.join(runs, ["service_date", "scheduled_run"])
    service = service.join(facts, [*visit, "position"], "left").with_columns(
        # With no departure, a journal's time of being ready is the nearest to it.
        arrival=pl.coalesce(pl.when(~pl.col("last")).then("ready"), "arrival") - pl.col("origin_s"),
        departure=pl.col("departure") - pl.col("origin_s"),
        scheduled_s=pl.when("last").then("due_arrival_s").otherwise("scheduled_s"),
    )
    arrival, departure = pl.col("arrival"), pl.col("departure")
    stand_s = pl.col("scheduled_s") - pl.col("due_arrival_s")
    arrived_only = arrival.is_not_null() & departure.is_null() & (pl.col("position") > 0)
    waits = (stand_s >= TIMETABLED_WAIT_S) & pl.col("planned")
    time_s = (
        pl.when("last")
        .then(pl.min_horizontal(arrival, departure))
        .when(~arrived_only)  # An arrival at the first stop begins the layover.
        .then(departure)
        .when(waits)
        .then(pl.max_horizontal(arrival, "scheduled_s"))
        .otherwise(arrival)
    )
    service = service.with_columns(
        time_s=time_s,
        recorded=time_s.is_not_null(),
        arrived_late_s=pl.when(arrived_only).then(arrival - pl.col("due_arrival_s")),
    )
    used = "arrival", "departure", "ready", "due_arrival_s", "run_id", "scheduled_run"
    return service.drop(used).sort("run", "position")


def _estimate_s(due: str, among: Sequence[str]) -> pl.Expr:
    """In proportion to the `due` times between those on each side, or as late as the nearest."""
    # Timetables give neighbouring stops the same minute, so each row is a little later too.
    due_s = pl.col(due) + pl.int_range(pl.len()) / 1000
    late_s = (pl.col("time_s") - due_s).interpolate_by(due_s).forward_fill().backward_fill()
    return pl.coalesce("time_s", (due_s + late_s).over(among))


def _with_usual_times(service: pl.DataFrame) -> pl.DataFrame:
    """Adds `usual_s` from the trip's start: the timetable, and what buses lose on each link."""
    inner = pl.col("position") > 0
    link_s = pl.when(inner).then(pl.col("scheduled_s").diff()).otherwise(0.0)
    service = service.with_columns(lost_s=pl.when(inner).then(pl.col("time_s").diff() - link_s))
    usual_s = link_s + pl.col("lost_s").median().over("pattern_stop").fill_null(0.0)
    service = service.with_columns(usual_s=usual_s.clip(0.0)).drop("lost_s")
    return service.with_columns(pl.col("usual_s").cum_sum().over("run"))


def _complete_trips(service: pl.DataFrame) -> pl.DataFrame:
    """Fills in the trips that have a record, but for an end that their bus cannot have served."""
    due_s, recorded_s = pl.col("scheduled_s"), pl.col("time_s").filter("recorded")
    ends = (
        service.group_by("service_date", "run", "vehicle_id")
        .agg(
            first_s=recorded_s.first(),
            last_s=recorded_s.last(),
            from_s=due_s.filter("recorded").first(),
            to_s=due_s.filter("recorded").last(),
            start_s=due_s.first(),
            end_s=due_s.last(),
        )
        .drop_nulls("first_s")
        .sort("first_s")
    )

    def no_time_for(stretch_s: pl.Expr, spare_s: pl.Expr) -> pl.Expr:
        spare_s = spare_s.over("service_date", "vehicle_id")
        too_little = spare_s.is_between(0, LEAST_PACE * stretch_s - NEAR_S)
        return (too_little & pl.col("vehicle_id").is_not_null()).fill_null(False)

    first_s, last_s, from_s, to_s = map(pl.col, ("first_s", "last_s", "from_s", "to_s"))
    ends = ends.select(
        "run",
        from_s,
        to_s,
        joined=no_time_for(from_s - pl.col("start_s"), first_s - last_s.shift()),
        turned=no_time_for(pl.col("end_s") - to_s, first_s.shift(-1) - last_s),
    )
    joined, turned = (pl.col(end) | pl.col("cancelled") for end in ("joined", "turned"))
    unserved = (joined & (due_s < from_s)) | (turned & (due_s > to_s))
    # A second bus on a trip may be a wrong log-on, so nothing is assumed beyond its records.
    near_s = NEAR_S * ~pl.col("extra")
    service = service.join(ends, "run", "left", maintain_order="left").with_columns(
        time_s=_estimate_s("usual_s", ["run"]),
        has_record=from_s.is_not_null(),
        missed=unserved.fill_null(False),
        known=due_s.is_between(from_s - near_s, to_s + near_s).fill_null(False),
    )
    return service.drop("usual_s", "from_s", "to_s", "joined", "turned").with_columns(
        pl.col("known") & ~pl.col("missed")
    )


def _guess_absent_times(service: pl.DataFrame) -> pl.DataFrame:
    """A trip with no record, if it ran, was between its neighbours in the timetable."""
    guess_s = pl.when(pl.col("platform").is_not_null()).then(_estimate_s("scheduled_s", PLATFORM))
    service = service.sort("service_date", "scheduled_s", "run")
    service = service.with_columns(pl.coalesce("time_s", guess_s)).sort("run", "position")
    return service.with_columns(
        time_s=_estimate_s("scheduled_s", ["run"]).fill_null(pl.col("scheduled_s"))
    )


def _with_closures(
    service: pl.DataFrame, closures: pl.DataFrame, timetables: Timetables, route_id: str
) -> pl.DataFrame:
    """Adds `closed`. A bus that was recorded at a closed stop did serve it."""
    stops, trips = timetables.network.stops, timetables.network.trips
    trip_ids = {trip: trips[trip].id for trip in service["trip"].unique()}
    index = {stops[stop].id: stop for stop in service["stop"].unique()}
    closures = closures.filter(pl.col("route_id").fill_null(route_id) == route_id).select(
        "trip_id",
        "from_s",
        pl.col("until_s").fill_null(float("inf")),
        stop=pl.col("stop_id").replace_strict(index, default=None, return_dtype=pl.Int64),
    )
    passing = service.select(
        "stop",
        "recorded",
        trip_id=pl.col("trip").replace_strict(trip_ids, return_dtype=pl.String),
        at_s=pl.col("origin_s") + pl.col("time_s"),
        row=pl.int_range(pl.len()),
    ).filter(~pl.col("recorded"))
    to_all = closures.filter(pl.col("trip_id").is_null()).drop("trip_id")
    met = pl.concat([passing.join(to_all, "stop"), passing.join(closures, ["stop", "trip_id"])])
    rows = met.filter(pl.col("at_s").is_between("from_s", "until_s"))["row"]
    closed = pl.int_range(pl.len()).is_in(rows.implode())
    return service.with_columns(known=pl.col("known") & ~closed, closed=closed)


def _with_riders(service: pl.DataFrame) -> pl.DataFrame:
    """Counts are averaged over the dates, so that no day's weights depend on how it ran."""
    boardings = pl.col("boardings")
    service = service.with_columns(usual=boardings.mean().over("line", "platform").fill_null(0.0))
    busyness = boardings.sum() / pl.col("usual").filter(boardings.is_not_null()).sum()
    by_hour = busyness.over("line", pl.col("start_s") // 3600).fill_nan(1.0)
    assumed = pl.col("trip_riders") * pl.col("boarding_share").clip(SOME_RIDERS)
    counted = pl.col("usual").clip(SOME_RIDERS) * by_hour
    riders = pl.when(boardings.count().over("line") > 0).then(counted)
    return service.with_columns(riders=riders.otherwise(assumed)).drop("usual")
