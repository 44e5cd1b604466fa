"""Works out when a bus left each scheduled visit, telling missed trips from unrecorded ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

import numpy as np
import polars as pl

from unbunch.network.calendar import calendars_on, day_start_s
from unbunch.network.demand import journey_shares
from unbunch.network.layout import NO_PLATFORM, Layout, lay_out
from unbunch.network.model import Network
from unbunch.network.timepoints import timepoints
from unbunch.network.timetable import LONGEST_HEADWAY_S, build_timetable

NEAR_S = 300.0
"""A trip's times are carried this far before its first record and after its last."""
LEAST_PACE = 0.75
"""No bus covers a stretch in under this share of its scheduled time, less `NEAR_S`."""
EDGE_S = 600.0
"""A trip must overlap the recorded hours by this much for the lack of a record to mean anything."""
OUTAGE_TRIPS = 3
"""This many trips in a row with no record are a hole in the recording."""
PAUSE_S = 3600.0
"""A hole as long as this is outside the recorded hours."""
PATCHY = 1 / 3
"""A trip whose time is unknown at more of its stops than this has a failing radio."""
USUALLY_MISSED = 0.03
"""Of trips. If clearly more of a route's have no record, the recording is taken to be at fault."""
FEWEST_RIDERS = 20.0
"""A gap must be expected to gather this many for the next bus's boardings to be evidence."""
SHARED_GAP, WHOLE_GAP = 0.65, 0.9
"""Shares of a gap's riders on the bus that ends it: so few that another came, and about all."""
FULL = 0.9
"""Of capacity. A fuller bus may have left riders behind."""
RATE_VISITS = 13
"""The rate at which riders come to a stop is taken over this many visits."""

RUN = ("service_date", "run")
PLATFORM = ("service_date", "platform")


class AbsentTrips(StrEnum):
    """What to make of a trip with no record, within the recorded hours."""

    AUTO = "auto"
    MISSED = "missed"
    UNRECORDED = "unrecorded"


class Evidence(StrEnum):
    """Why a trip is taken to have run or not."""

    RECORDED = "recorded"
    OUTSIDE = "outside_recorded_hours"
    OUTAGE = "unrecorded_in_a_row"
    BAD_RADIO = "unrecorded_block"
    RIDERS_TAKEN = "unrecorded_by_riders"
    ASSUMED_UNRECORDED = "assumed_unrecorded"
    RIDERS_LEFT = "missed_by_riders"
    ASSUMED_MISSED = "assumed_missed"


MISSED = (Evidence.RIDERS_LEFT, Evidence.ASSUMED_MISSED)


@dataclass(frozen=True)
class RouteService:
    route: int
    visits: pl.DataFrame
    """Every visit that was scheduled on the dates with a record, in order along each run.

    `time_s` is of the departure, or of the arrival at a last stop, in the service day. It is
    `recorded`, or else `known` well enough from the trip's other records, or else only a guess at
    the bus's place in the order. Where the visit was `missed`, no bus came at that time.
    `in_hours` says whether a record could be expected, and `riders` is how many usually board.
    """


def rebuild_service(
    visits: pl.DataFrame, network: Network, absent_trips: AbsentTrips = AbsentTrips.AUTO
) -> Iterator[RouteService]:
    """`visits` are as `read_records` gives them. A route at a time, to save memory."""
    layout = lay_out(network)
    stops = _pattern_stops(network, layout)
    for index, route in enumerate(network.routes):
        records = visits.filter(pl.col("route_id") == route.id)
        if records.is_empty():
            continue
        days = records["service_date"].unique().sort().to_list()
        scheduled = _scheduled_visits(network, layout, index, days)
        scheduled = scheduled.join(stops, "pattern_stop", maintain_order="left")
        service = _with_records(scheduled, records, network)
        if service["recorded"].any():
            service = _guess_absent_times(_complete_trips(_with_usual_times(service)))
            service = _judge_absent_trips(service, route.capacity, absent_trips)
            yield RouteService(index, _with_riders(service))


def _pattern_stops(network: Network, layout: Layout) -> pl.DataFrame:
    is_timepoint = np.zeros(len(layout.stop), dtype=np.bool_)
    for pattern, positions in enumerate(timepoints(network)):
        is_timepoint[layout.first_pattern_stop[pattern] + positions] = True
    return pl.DataFrame(
        {
            "pattern_stop": np.arange(len(layout.stop)),
            "line": layout.line[layout.pattern],
            "pattern": layout.pattern,
            "position": layout.position,
            "last": np.roll(layout.position, -1) == 0,
            "stop": layout.stop,
            "platform": pl.Series(layout.platform).replace(NO_PLATFORM, None),
            "timepoint": is_timepoint,
            "boarding_share": np.concatenate(
                [journey_shares(pattern).sum(axis=1) for pattern in network.patterns]
            ),
        }
    )


def _scheduled_visits(
    network: Network, layout: Layout, route: int, days: Sequence[date]
) -> pl.DataFrame:
    trips = [n for n, t in enumerate(network.trips) if network.patterns[t.pattern].route == route]
    own = replace(network, trips=tuple(network.trips[n] for n in trips))
    by_calendars: dict[frozenset[int], pl.DataFrame] = {}
    frames = []
    for day in days:
        if (running := calendars_on(network, day)) not in by_calendars:
            timetable = build_timetable(own, layout, day)
            run = timetable.run
            blocks = [None if t.frequencies else t.block_id for t in own.trips]
            by_calendars[running] = pl.DataFrame(
                {
                    "scheduled_run": run,
                    "trip": np.array(trips)[timetable.trip[run]],
                    "block_id": pl.Series(blocks, dtype=pl.String).gather(timetable.trip[run]),
                    "start_s": timetable.start_s[run],
                    "timetabled": timetable.timetabled[run],
                    "trip_riders": timetable.riders[run],
                    "pattern_stop": timetable.pattern_stop,
                    "scheduled_s": timetable.departure_s,
                    "target_s": timetable.forward_target_s,
                    "mean_headway_s": timetable.mean_headway_s,
                }
            )
        frames.append(by_calendars[running].with_columns(service_date=day))
    return pl.concat(frames)


def _with_records(scheduled: pl.DataFrame, records: pl.DataFrame, network: Network) -> pl.DataFrame:
    """A second bus on one scheduled run gets a copy of its visits, marked `extra`."""
    records = records.with_columns(pl.col("trip", "position").cast(pl.Int64))
    performed = (
        records.group_by("service_date", "run_id", "trip")
        .agg(pl.col("start_s").first().fill_null(0.0), pl.col("vehicle_id").first(), size=pl.len())
        .sort("start_s", "run_id")
    )
    runs = scheduled.filter(position=0).select("service_date", "scheduled_run", "trip", "start_s")
    performed = performed.join_asof(
        runs, on="start_s", by=["service_date", "trip"], strategy="nearest", check_sortedness=False
    )
    performed = _fill_nominal_runs(performed, scheduled.filter(position=0, timetabled=False))
    key = ["service_date", "scheduled_run"]
    runs = (
        runs.select(key)
        .join(performed.drop("trip", "start_s"), key, "left")
        .sort(*key, -pl.col("size").cast(pl.Int64), "run_id")
        .with_columns(run=pl.int_range(pl.len()), extra=~pl.struct(key).is_first_distinct())
    )
    origins_s = {day: day_start_s(day, network.timezone) for day in runs["service_date"].unique()}
    origin_s = pl.col("service_date").replace_strict(origins_s, return_dtype=pl.Float64)
    counts = pl.col("boardings").fill_null(0.0)
    facts = records.select(
        *(visit := ["service_date", "run_id", "trip", "position"]),
        pl.col("arrival", "departure") - origin_s,
        "departure_load",
        "averaged",
        # A bus with a counter may leave its zeros blank, and one with none may write them.
        boardings=pl.when(counts.sum().over("service_date", "run_id") > 0).then(counts),
    )
    time_s = (
        pl.when("last")
        .then(pl.min_horizontal("arrival", "departure"))
        .when(position=0)  # An arrival there begins the layover.
        .then("departure")
        .otherwise(pl.coalesce("departure", "arrival"))
    )
    service = scheduled.join(runs.drop("size"), key).join(facts, visit, "left")
    service = service.with_columns(time_s=time_s, recorded=time_s.is_not_null())
    return service.drop("arrival", "departure").sort("run", "position")


def _fill_nominal_runs(performed: pl.DataFrame, nominal: pl.DataFrame) -> pl.DataFrame:
    """Where buses keep to no timetable, two may be nearest to one run. One takes an empty run."""
    key = ["service_date", "scheduled_run"]
    empty: defaultdict[tuple[date, int], dict[int, float]] = defaultdict(dict)
    vacant = nominal.join(performed, key, "anti", maintain_order="left")
    for day, run, trip, start_s in vacant.select(*key, "trip", "start_s").iter_rows():
        empty[day, trip][run] = start_s
    runs = performed["scheduled_run"].to_list()
    seconds = performed.with_row_index().filter(~pl.struct(key).is_first_distinct())
    for row, day, trip, start_s in seconds["index", "service_date", "trip", "start_s"].iter_rows():
        near = [(abs(other_s - start_s), run) for run, other_s in empty[day, trip].items()]
        if near and min(near)[0] <= LONGEST_HEADWAY_S:
            runs[row] = min(near)[1]
            del empty[day, trip][runs[row]]
    return performed.with_columns(scheduled_run=pl.Series(runs, dtype=pl.Int64))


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
        service.group_by(*RUN, "vehicle_id")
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
    unserved = (pl.col("joined") & (due_s < from_s)) | (pl.col("turned") & (due_s > to_s))
    service = service.join(ends, "run", "left", maintain_order="left").with_columns(
        time_s=_estimate_s("usual_s", RUN),
        has_record=from_s.is_not_null(),
        missed=unserved.fill_null(False),
        known=due_s.is_between(from_s - NEAR_S, to_s + NEAR_S).fill_null(False),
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
        time_s=_estimate_s("scheduled_s", RUN).fill_null(pl.col("scheduled_s"))
    )


def _judge_absent_trips(service: pl.DataFrame, capacity: int, choice: AbsentTrips) -> pl.DataFrame:
    """Adds each trip's `evidence`, and marks the visits of the missed ones."""
    recorded_s, has_record = pl.when("recorded").then("time_s"), pl.col("has_record")
    service = service.with_columns(
        from_s=recorded_s.min().over("service_date"), to_s=recorded_s.max().over("service_date")
    ).with_columns(during=pl.col("time_s").is_between("from_s", "to_s"))
    runs = _runs_in_hours(service).join(
        _gap_riders_taken(service, capacity), "run", "left", maintain_order="left"
    )
    silent = ~has_record.any() & (pl.col("inside").sum() > 1)
    failing = pl.col("patchy").shift(1) | pl.col("patchy").shift(-1)
    bad_radio = (silent | failing).over("service_date", "block_id")
    tests = [(has_record, Evidence.RECORDED), (~pl.col("inside"), Evidence.OUTSIDE)]
    if choice is AbsentTrips.AUTO:
        tests += [
            (pl.col("taken") < SHARED_GAP, Evidence.RIDERS_TAKEN),
            (pl.col("taken") > WHOLE_GAP, Evidence.RIDERS_LEFT),
            (pl.col("in_a_row"), Evidence.OUTAGE),
            (pl.col("block_id").is_not_null() & bad_radio, Evidence.BAD_RADIO),
        ]
    absent = ~runs.filter("inside")["has_record"]
    usual = USUALLY_MISSED * len(absent)
    few = absent.sum() <= usual + 2 * usual**0.5  # Two standard deviations of chance.
    missed = choice is AbsentTrips.MISSED or (choice is AbsentTrips.AUTO and few)
    evidence = pl.coalesce(
        *(pl.when(test).then(pl.lit(found.value)) for test, found in tests),
        pl.lit((Evidence.ASSUMED_MISSED if missed else Evidence.ASSUMED_UNRECORDED).value),
    )
    runs = runs.select("run", evidence=evidence.cast(pl.Enum(Evidence)))
    service = service.join(runs, "run", maintain_order="left").with_columns(
        pl.col("missed") | pl.col("evidence").is_in(MISSED),
        in_hours=pl.col("during") & (pl.col("evidence") != Evidence.OUTSIDE),
    )
    return service.drop("from_s", "to_s", "during")


def _runs_in_hours(service: pl.DataFrame) -> pl.DataFrame:
    """By run, in order: whether it is `inside` the recorded hours, and how its records fail."""
    line, start_s, has_record = ("service_date", "line"), pl.col("start_s"), pl.col("has_record")
    unknown = pl.col("during") & ~pl.col("known") & ~pl.col("missed")
    runs = (
        service.group_by(*RUN, "line", "block_id", "start_s", "has_record", "from_s", "to_s")
        .agg(end_s=pl.max("scheduled_s"), patchy=has_record.any() & (unknown.mean() > PATCHY))
        .sort("run")
        .with_columns(streak=has_record.rle_id().over(line))
        .with_columns(in_a_row=pl.len().over(*line, "streak") >= OUTAGE_TRIPS)
    )
    recorded_start_s = pl.when(has_record).then(start_s)
    hole_s = (recorded_start_s.backward_fill() - recorded_start_s.forward_fill()).over(line)
    inside = (
        hole_s.is_not_null()
        & ~(pl.col("in_a_row") & (hole_s >= PAUSE_S))
        & (pl.col("end_s") >= pl.col("from_s") + EDGE_S)
        & (start_s <= pl.col("to_s") - EDGE_S)
    )
    return runs.with_columns(inside=has_record | inside.fill_null(False))


def _gap_riders_taken(service: pl.DataFrame, capacity: int) -> pl.DataFrame:
    """By run with no record: the next bus's boardings, over those of a gap with no bus in it."""
    known, absent = pl.col("known"), ~pl.col("has_record")
    usable = ~pl.col("averaged") & (pl.col("departure_load").fill_null(0) < FULL * capacity)
    known_s = pl.when(known).then("time_s")
    passing = (
        service.filter(pl.col("platform").is_not_null(), ~pl.col("missed"))
        .sort("time_s")
        .with_columns(
            on=pl.when(usable & known).then("boardings"),
            gap_s=(known_s - known_s.forward_fill().shift()).over(PLATFORM),
            plain=known.shift().over(PLATFORM),
        )
    )

    def nearby(column: str) -> pl.Expr:
        values = pl.when(pl.col("plain") & pl.col("on").is_not_null()).then(column).fill_null(0)
        return values.rolling_sum(RATE_VISITS, center=True, min_samples=1)

    expected = (pl.col("gap_s") * nearby("on") / nearby("gap_s")).fill_nan(None)
    passing = passing.with_columns(expected=expected.over(PLATFORM))
    of_next = passing.with_columns(pl.col("on", "expected").shift(-1).over(PLATFORM))
    totals = of_next.filter(absent).drop_nulls(["on", "expected"]).group_by("run")
    enough = pl.col("expected").sum() >= FEWEST_RIDERS
    return totals.agg(taken=pl.when(enough).then(pl.col("on").sum() / pl.col("expected").sum()))


def _with_riders(service: pl.DataFrame) -> pl.DataFrame:
    """Counts are averaged over all days, so that no day's weights depend on how it ran."""
    boardings = pl.col("boardings")
    service = service.with_columns(usual=boardings.mean().over("line", "platform").fill_null(0.0))
    busyness = boardings.sum() / pl.col("usual").filter(boardings.is_not_null()).sum()
    by_hour = busyness.over("line", pl.col("start_s") // 3600).fill_nan(1.0)
    assumed = pl.col("trip_riders") * pl.col("boarding_share")
    riders = pl.when(boardings.count().over("line") > 0).then(pl.col("usual") * by_hour)
    return service.with_columns(riders=riders.otherwise(assumed)).drop("usual")
