"""Measures how many advised holds drivers follow, from a journal's visits.

Each hold is compared with visits at which none was issued, whether in shadow mode or because the
bus needed none: those at the same stop, or with too few there, those of the route.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from unbunch.control.hold_checks import (
    CHECKED_HOLD_S,
    FEWEST_COMPARED,
    Stay,
    chance_of_passing,
    departure_error_s,
)

FEWEST_CHECKED = 30
MOST_COMPARED = 400
LENGTHS_S = (CHECKED_HOLD_S, 30.0, 60.0, 120.0)
"""Where each class of holds by length begins."""
Z_95 = 1.96


@dataclass(frozen=True)
class Compliance:
    """`share` and its 95% interval are None where compliance is unknown."""

    holds: int
    checked: int
    """The holds for which the feed was fine enough."""
    share: float | None = None
    low: float | None = None
    high: float | None = None
    acknowledged: int = 0
    """The holds that the driver was reported to have seen."""


@dataclass(frozen=True)
class ComplianceTables:
    overall: Compliance
    by_route: dict[str, Compliance]
    by_stop: dict[tuple[str, str], Compliance]
    """By `route_id` and `stop_id`."""
    by_length: dict[float, Compliance]
    """By the start of the class in `LENGTHS_S`."""


def measure_compliance(visits: pl.DataFrame) -> ComplianceTables:
    """`visits` are those of `Records`. Without a journal's advice, compliance is unknown."""
    holds = _checked_holds(visits)

    def by(*columns: str) -> dict[tuple[object, ...], Compliance]:
        parts = holds.sort(columns).partition_by(*columns, as_dict=True)
        return {key: _estimate(part) for key, part in parts.items()}

    return ComplianceTables(
        _estimate(holds),
        {str(route): each for (route,), each in by("route_id").items()},
        {
            (str(route), str(stop)): each
            for (route, stop), each in by("route_id", "stop_id").items()
        },
        {LENGTHS_S[int(str(index))]: each for (index,), each in by("length").items()},
    )


def _checked_holds(visits: pl.DataFrame) -> pl.DataFrame:
    """A row for each issued hold. Its `chance` is null if it cannot be checked."""
    advised_s, leave = pl.col("advised_hold_s"), pl.col("advised_departure")
    early = (pl.col("position") == 0) & (leave < pl.col("scheduled") - 1.0)
    stays = visits.filter(leave.is_not_null() & ~early.fill_null(False)).select(
        "route_id",
        "stop_id",
        "departure",
        "interpolated_over_s",
        "acknowledged",
        hold_s=pl.when("issued").then(advised_s).otherwise(0.0),
        waited_s=pl.col("departure") - leave + advised_s,
        ready_reported=pl.col("ready").is_not_null(),
        provisional="provisional",
        first=pl.col("position") == 0,
    )
    alike = "route_id", "first", "provisional", "ready_reported"
    unheld = stays.filter((pl.col("hold_s") == 0) & pl.col("waited_s").is_not_null())
    on_route, at_stop = (_samples(unheld, key) for key in (alike, (*alike, "stop_id")))

    holds = stays.filter(pl.col("hold_s") >= CHECKED_HOLD_S)
    checks: list[tuple[bool | None, float | None]] = []
    for hold in holds.iter_rows(named=True):
        if hold["departure"] is None:
            checks.append((None, None))
            continue
        key = tuple(hold[column] for column in alike)
        unheld_s = at_stop[*key, hold["stop_id"]]
        error_s = departure_error_s(hold["departure"], hold["interpolated_over_s"])
        stay = Stay(hold["hold_s"], hold["waited_s"], error_s, hold["ready_reported"])
        compared_s = unheld_s if len(unheld_s) >= FEWEST_COMPARED else on_route[key]
        checks.append((stay.passed, chance_of_passing(stay, compared_s)))
    length = pl.sum_horizontal(pl.col("hold_s") >= from_s for from_s in LENGTHS_S) - 1
    found = pl.DataFrame(checks, {"passed": pl.Boolean, "chance": pl.Float64}, orient="row")
    return holds.select("route_id", "stop_id", "acknowledged", length=length).hstack(found)


def _samples(
    unheld: pl.DataFrame, key: tuple[str, ...]
) -> defaultdict[tuple[object, ...], list[float]]:
    """Waits by key, thinned evenly through time where there are many."""
    samples: defaultdict[tuple[object, ...], list[float]] = defaultdict(list)
    for *values, waits_s in unheld.sort("departure").group_by(key).agg("waited_s").iter_rows():
        samples[tuple(values)] = waits_s[:: math.ceil(len(waits_s) / MOST_COMPARED)]
    return samples


def _estimate(holds: pl.DataFrame) -> Compliance:
    checked = holds.drop_nulls("chance")
    count, acknowledged = len(checked), int(holds["acknowledged"].sum())
    if count < FEWEST_CHECKED:
        return Compliance(len(holds), count, acknowledged=acknowledged)
    passed, chance = float(checked["passed"].sum()), float(checked["chance"].sum())
    share = (passed - chance) / (count - chance)
    # Agresti and Coull's variance, which is not 0 when all pass or none does.
    rate = (passed + 2) / (count + 4)
    margin = Z_95 * math.sqrt(count * rate * (1 - rate)) / (count - chance)
    share, low, high = (
        min(max(value, 0.0), 1.0) for value in (share, share - margin, share + margin)
    )
    return Compliance(len(holds), count, share, low, high, acknowledged)
