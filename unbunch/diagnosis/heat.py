"""Grades a line's headways by stop and hour, and finds the worst stretch of that map."""

from dataclasses import dataclass
from math import inf

import polars as pl

from unbunch.diagnosis.causes import LineStop
from unbunch.diagnosis.headways import HEADWAY_CV, MEASURES

GRADES = {"A": 0.21, "B": 0.30, "C": 0.39, "D": 0.52, "E": 0.74, "F": inf}
"""The highest headway CV of each, to two places."""
FEWEST_IN_CELL = 3


@dataclass(frozen=True)
class WorstStretch:
    """In the hour whose grades are worst, the stops in a row that have the lowest one."""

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
    """Of hours that are as bad, it takes the one in which riders lose most. None if all is A."""
    names, rank = {stop.position: stop.name for stop in stops}, pl.col("grade").to_physical()
    heat = heat.filter(pl.col("position").is_in(list(names)))
    hours = heat.filter((rank > 0).any().over("hour")).group_by("hour")
    # An hour with few graded stops counts for less, as it shows less on the map.
    hours = hours.agg(shade=(rank.sum() / len(names)).round(1), lost_s=pl.sum("lost_s"))
    if hours.is_empty():
        return None
    hour = hours.sort("shade", "lost_s", -pl.col("hour"))["hour"][-1]
    own = heat.filter(hour=hour).with_columns(stretch=rank.rle_id()).filter(rank == rank.max())
    longest = own.group_by("stretch", maintain_order=True).agg(
        start=pl.min("position"), end=pl.max("position"), cv=pl.mean("headway_cv"), stops=pl.len()
    )
    _, start, end, cv, _ = longest.sort("stops", "cv").row(-1)
    return WorstStretch(hour, names[start], names[end], start, end, cv)
