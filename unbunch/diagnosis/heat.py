"""Grades a line's headways by stop and hour, and finds the worst stretch of that map."""

from dataclasses import dataclass
from math import inf

import polars as pl

from unbunch.diagnosis.causes import LineStop
from unbunch.diagnosis.headways import HEADWAY_CV, MEASURES

GRADES = {"A": 0.21, "B": 0.30, "C": 0.39, "D": 0.52, "E": 0.74, "F": inf}
"""The highest headway CV of each, to two places."""
FEWEST_IN_CELL = 3
FEWEST_STOPS = 2
"""One stop alone may be chance, so it is the worst stretch only if there is no other."""


@dataclass(frozen=True)
class WorstStretch:
    """The most stops in a row that have the map's worst grade in one hour."""

    hour: int
    start: str
    end: str
    start_position: int
    end_position: int
    headway_cv: float
    """Their mean."""


def grade(cv: float) -> str:
    return next(letter for letter, highest in GRADES.items() if round(cv, 2) <= highest)


def heat_map(cells: pl.DataFrame, platforms: pl.DataFrame) -> pl.DataFrame:
    """By `hour` and `position`, over all dates. `platforms` has the `position` of each."""
    excess_s = MEASURES["excess_wait_s"]
    heat = cells.group_by("hour", "platform").agg(
        pl.sum("headways"),
        headway_cv=HEADWAY_CV,
        excess_wait_s=excess_s,
        lost_s=excess_s * pl.sum("riders"),
    )
    heat = heat.filter(pl.col("headways") >= FEWEST_IN_CELL).drop_nulls("headway_cv")
    grades = pl.Series([grade(cv) for cv in heat["headway_cv"]], dtype=pl.Enum(list(GRADES)))
    heat = heat.with_columns(grade=grades).join(platforms, "platform")
    return heat.drop("platform").sort("hour", "position")


def worst_stretch(heat: pl.DataFrame, stops: list[LineStop]) -> WorstStretch | None:
    """Of those that are as bad, it takes the one where riders lose most. None if all is A."""
    names, rank = {stop.position: stop.name for stop in stops}, pl.col("grade").to_physical()
    stretches = (
        heat.filter(pl.col("position").is_in(list(names)))
        .group_by("hour", rank.alias("rank"), rank.rle_id())
        .agg(
            start=pl.min("position"),
            end=pl.max("position"),
            cv=pl.mean("headway_cv"),
            lost_s=pl.sum("lost_s"),
            stops=pl.len(),
        )
        .filter(pl.col("rank") > 0)
        .sort(pl.col("stops") >= FEWEST_STOPS, "rank", "stops", "lost_s", -pl.col("hour"), "start")
    )
    if stretches.is_empty():
        return None
    hour, start, end, cv = stretches.select("hour", "start", "end", "cv").row(-1)
    return WorstStretch(hour, names[start], names[end], start, end, cv)
