"""Finds which of the timetable's trips some records mean, where they name it in several ways."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from unbunch.control.schedule import Schedule, start_seconds
from unbunch.core.tables import DAY_S
from unbunch.dispatch.commands import RunName
from unbunch.positions.messages import TripName
from unbunch.positions.trip_changes import SAME_START_S, cancelled_runs

NAME = TripName._fields
"""The columns that name a run."""
CANCELLED = pl.Schema({"service_date": pl.Date, "trip_id": pl.String, "start_s": pl.Float64})
EXACT_SHARE = 0.8
"""Some feeds give the time at which a bus really started. Few of those are exactly a trip's."""


def named_at(names: pl.DataFrame) -> list[tuple[TripName, float | None]]:
    """From the columns `NAME`, and the `time_s` at which each was given."""
    direction_id = pl.when(pl.col("direction_id").is_in([0, 1])).then("direction_id")
    rows = names.with_columns(direction_id).select(*NAME, "time_s").iter_rows()
    return [(TripName(*fields), time_s) for *fields, time_s in rows]


def find_cancelled(
    names: Iterable[tuple[TripName, float | None]], schedule: Schedule
) -> pl.DataFrame:
    """Gives `CANCELLED`."""
    found = set[RunName]()
    for name, time_s in names:
        # Where id and start disagree, a start that is exactly a trip's is believed first.
        tries = name, name._replace(trip_id=None), name._replace(start_s=None)
        runs = (cancelled_runs([each], schedule, time_s, None)[0] for each in tries)
        found |= next(filter(None, runs), set())
    rows = [(day, trip_id, start_seconds(start)) for trip_id, day, start in found]
    return pl.DataFrame(rows, CANCELLED, orient="row").sort(*CANCELLED)


def by_start_times(
    positions: pl.DataFrame, schedule: Schedule
) -> tuple[pl.DataFrame, Counter[str]]:
    """Where a `start_time` is not its trip's but exactly another's, the id is another feed's.

    It counts the trips that it `renamed`, and those whose `start_time` is still `unexplained`.
    """
    names = positions.filter(~pl.col("extra")).drop_nulls(["trip_id", "start_s"])
    names = names.group_by(NAME).agg(pl.col("time_s").min())
    differing, meant, far = list[int](), list[str | None](), list[bool]()
    for row, (trip_id, route_id, direction_id, start_s, given, time_s) in enumerate(names.rows()):
        if (trip := schedule.trip_at(trip_id, time_s, given)) is None or trip.frequencies:
            continue
        off_s = abs((start_s - trip.start_s + DAY_S / 2) % DAY_S - DAY_S / 2)
        if off_s < 1 and route_id in (None, schedule.route_of[trip.pattern]):
            continue
        other = schedule.trip_starting(
            route_id or schedule.route_of[trip.pattern],
            direction_id if direction_id in (0, 1) else schedule.direction_of(trip),
            start_s,
            schedule.date_of_run(time_s, start_s, given),
        )
        if other is not trip:
            differing.append(row)
            meant.append(other.id if other else None)
            far.append(off_s > SAME_START_S)
    if not differing or meant.count(None) > (1 - EXACT_SHARE) * len(meant):
        return positions, Counter(unexplained=sum(far))
    renamed = names[differing].select(*NAME, meant=pl.Series(meant, dtype=pl.String))
    positions = positions.join(renamed, NAME, "left", nulls_equal=True, maintain_order="left")
    trip_id = pl.when("extra").then("trip_id").otherwise(pl.coalesce("meant", "trip_id"))
    counts = Counter(renamed=renamed["meant"].count(), unexplained=meant.count(None))
    return positions.with_columns(trip_id).drop("meant"), counts
