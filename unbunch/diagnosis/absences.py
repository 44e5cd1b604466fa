"""Judges each trip with no record: it was missed, or it ran unrecorded."""

from enum import StrEnum

import polars as pl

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
    CANCELLED = "cancelled"
    RIDERS_LEFT = "missed_by_riders"
    ASSUMED_MISSED = "assumed_missed"


MISSED = (Evidence.CANCELLED, Evidence.RIDERS_LEFT, Evidence.ASSUMED_MISSED)


def judge_absent_trips(service: pl.DataFrame, capacity: int, choice: AbsentTrips) -> pl.DataFrame:
    """Adds each trip's `evidence`, and marks the visits of the missed ones."""
    recorded_s, has_record = pl.when("recorded").then("time_s"), pl.col("has_record")
    service = service.with_columns(
        from_s=recorded_s.min().over("service_date"), to_s=recorded_s.max().over("service_date")
    ).with_columns(during=pl.col("time_s").is_between("from_s", "to_s"))
    runs = _runs_in_hours(service).join(
        _gap_riders_taken(service, capacity), "run", "left", maintain_order="left"
    )
    silent = ~has_record.any() & ((pl.col("inside") & ~pl.col("cancelled")).sum() > 1)
    failing = pl.col("patchy").shift(1) | pl.col("patchy").shift(-1)
    bad_radio = (silent | failing).over("service_date", "block_id")
    tests = [
        (has_record, Evidence.RECORDED),
        (~pl.col("inside"), Evidence.OUTSIDE),
        (pl.col("cancelled"), Evidence.CANCELLED),
    ]
    if choice is AbsentTrips.AUTO:
        tests += [
            (pl.col("taken") < SHARED_GAP, Evidence.RIDERS_TAKEN),
            (pl.col("taken") > WHOLE_GAP, Evidence.RIDERS_LEFT),
            (pl.col("in_a_row"), Evidence.OUTAGE),
            (pl.col("block_id").is_not_null() & bad_radio, Evidence.BAD_RADIO),
        ]
    absent = ~runs.filter("inside", ~pl.col("cancelled"))["has_record"]
    usual = USUALLY_MISSED * len(absent)
    few = absent.sum() <= usual + 2 * usual**0.5  # Two standard deviations of chance.
    missed = choice is AbsentTrips.MISSED or (choice is AbsentTrips.AUTO and few)
    evidence = pl.coalesce(
        *(pl.when(test).then(pl.lit(found.value)) for test, found in tests),
        pl.lit((Evidence.ASSUMED_MISSED if missed else Evidence.ASSUMED_UNRECORDED).value),
    )
    runs = runs.select("run", evidence=evidence.cast(pl.Enum(Evidence)))
    service = service.join(runs, "run", maintain_order="left").with_columns(
        (pl.col("missed") | pl.col("evidence").is_in(MISSED)) & ~pl.col("closed"),
        in_hours=pl.col("during") & ~pl.col("closed") & (pl.col("evidence") != Evidence.OUTSIDE),
    )
    return service.drop("from_s", "to_s", "during")


def _runs_in_hours(service: pl.DataFrame) -> pl.DataFrame:
    """By run, in order: whether it is `inside` the recorded hours, and how its records fail."""
    line, start_s, has_record = ("service_date", "line"), pl.col("start_s"), pl.col("has_record")
    unknown = pl.col("during") & ~pl.any_horizontal("known", "missed", "closed")
    # A notice of a cancelled trip shows that the recording was alive.
    heard_of = has_record | pl.col("cancelled")
    runs = (
        service.group_by("run")
        .agg(
            pl.first(*line, "block_id", "start_s", "has_record", "cancelled", "from_s", "to_s"),
            end_s=pl.max("scheduled_s"),
            patchy=has_record.any() & (unknown.mean() > PATCHY),
        )
        .sort("run")
        .with_columns(streak=heard_of.rle_id().over(line))
        .with_columns(in_a_row=pl.len().over(*line, "streak") >= OUTAGE_TRIPS)
    )

    def between_s(runs: pl.Expr) -> pl.Expr:
        starts_s = pl.when(runs).then(start_s)
        return (starts_s.backward_fill() - starts_s.forward_fill()).over(line)

    inside = between_s(has_record).is_not_null() & (
        pl.col("cancelled")
        | (
            ~(pl.col("in_a_row") & (between_s(heard_of) >= PAUSE_S))
            & (pl.col("end_s") >= pl.col("from_s") + EDGE_S)
            & (start_s <= pl.col("to_s") - EDGE_S)
        )
    )
    return runs.with_columns(inside=has_record | inside.fill_null(False))


def _gap_riders_taken(service: pl.DataFrame, capacity: int) -> pl.DataFrame:
    """By run with no record: the next bus's boardings, over those of a gap with no bus in it."""
    if service["has_record"].all() or not service["boardings"].count():
        return pl.DataFrame(schema={"run": pl.Int64, "taken": pl.Float64})
    known, absent = pl.col("known"), ~pl.col("has_record")
    usable = ~pl.col("averaged") & (pl.col("departure_load").fill_null(0) < FULL * capacity)
    known_s = pl.when(known).then("time_s")
    passing = (
        service.filter(pl.col("platform").is_not_null(), ~pl.col("missed"))
        .filter(~pl.col("cancelled") | ~absent)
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
