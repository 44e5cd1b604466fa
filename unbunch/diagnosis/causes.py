"""Finds where a line's irregularity starts, and whether and where holding is likely to help.

Each function takes one line's tables, from its `Sums`.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl

from unbunch.diagnosis.absences import PLATFORM
from unbunch.diagnosis.headways import HEADWAY_CV, MEASURES
from unbunch.diagnosis.sums import OFTEN_RECORDED
from unbunch.network.demand import journey_shares
from unbunch.network.model import Network

MOST_LINKS = 3
FEWEST_HEADWAYS = 8
"""At one stop, to say anything of causes."""
INFREQUENT_S = 900.0
"""With buses further apart, most riders come by the timetable."""
REGULAR_CV, LITTLE_WAIT_S = 0.3, 20.0
LEAST_WAIT_S = 1e-6
"""A smaller excess is only rounding."""
MOST_HOLDING_STOPS = 3
DISPATCH_MATTERS = 0.25
"""With this share of the excess wait from dispatch, the terminal is a place to hold."""

Cause = Literal["dispatch", "missed_trips", "running"]
Prospect = Literal["likely", "missed_trips_first", "infrequent", "regular", "unknown"]


@dataclass(frozen=True)
class LineStop:
    """A stop of the line's main pattern."""

    position: int
    stop_id: str
    name: str
    timepoint: bool
    recorded_share: float
    headways: int
    headway_cv: float | None
    excess_wait_s: float | None
    riders: float
    """Boardings a trip, in the recorded hours."""


@dataclass(frozen=True)
class Link:
    """From leaving one recorded stop to leaving the next."""

    start: str
    end: str
    share: float
    """Of the squared changes in headway along the line."""
    quick_s: float
    slow_s: float
    """A tenth of the buses took less than `quick_s`, and a tenth more than this."""


@dataclass(frozen=True)
class HoldingAdvice:
    outlook: Prospect
    stops: list[LineStop]
    """In order along the line."""


def excess_waits_if(what_ifs: pl.DataFrame) -> dict[str, float | None]:
    """By case."""
    return dict(what_ifs.group_by("case").agg(MEASURES["excess_wait_s"]).iter_rows())


def share_out(total_s: float, if_s: dict[str, float | None]) -> dict[Cause, float]:
    """Shares of the excess wait. Missed trips' is what goes with the headways beside them.

    Dispatch's is what would be left of the rest if each bus stayed as late as it started.
    """
    ran_s, dispatch_s = if_s["no_gaps"], if_s["dispatch"]
    if total_s < LEAST_WAIT_S or ran_s is None or dispatch_s is None:
        return {}
    ran = min(max(ran_s / total_s, 0.0), 1.0)
    dispatch = min(max(dispatch_s / total_s, 0.0), ran)
    return {"dispatch": dispatch, "missed_trips": 1.0 - ran, "running": ran - dispatch}


def line_stops(cells: pl.DataFrame, stops: pl.DataFrame, network: Network) -> list[LineStop]:
    """Those of a pattern's `stops` where riders board, with the headways of all the patterns."""
    cv = cells.group_by(PLATFORM).agg(cv=HEADWAY_CV).group_by("platform").agg(pl.mean("cv"))
    figures = cells.group_by("platform").agg(
        (pl.sum("recorded", "riders") / pl.sum("visits")).fill_nan(0.0),
        pl.sum("headways"),
        wait_s=MEASURES["excess_wait_s"],
    )
    stops = stops.join(figures.join(cv, "platform"), "platform").sort("position")
    return [
        LineStop(
            position=row["position"],
            stop_id=network.stops[row["stop"]].id,
            name=network.stops[row["stop"]].name or network.stops[row["stop"]].id,
            timepoint=row["timepoint"],
            recorded_share=row["recorded"],
            headways=row["headways"],
            headway_cv=row["cv"],
            excess_wait_s=row["wait_s"],
            riders=row["riders"],
        )
        for row in stops.iter_rows(named=True)
    ]


def recorded_stops(stops: list[LineStop]) -> list[LineStop]:
    least = OFTEN_RECORDED * max(stop.recorded_share for stop in stops)
    return [stop for stop in stops if stop.recorded_share >= least]


def uneven_links(links: pl.DataFrame, pattern: int, stops: list[LineStop]) -> list[Link]:
    """Where one bus's time differs most from the bus ahead's, which is how a headway changes."""

    def taken_s(share: float) -> pl.Expr:
        reached = pl.col("buses").cum_sum() > (share * (pl.sum("buses") - 1) + 0.5).floor()
        return pl.col("taken_s").filter(reached).first()

    names = {stop.position: stop.name for stop in stops}
    links = (
        links.filter(pattern=pattern)
        .sort("taken_s")
        .group_by("start", "position")
        .agg(
            spread=pl.sum("squares") / pl.sum("changes"),
            quick_s=taken_s(0.1),
            slow_s=taken_s(0.9),
            changes=pl.sum("changes"),
        )
        .filter(pl.col("changes") >= FEWEST_HEADWAYS, pl.col("spread") > 0)
        .with_columns(share=pl.col("spread") / pl.sum("spread"))
        .sort(-pl.col("share"), "position")
    )
    worst = links.head(MOST_LINKS).select("start", "position", "share", "quick_s", "slow_s")
    return [Link(names[start], names[end], *figures) for start, end, *figures in worst.iter_rows()]


def advise_holding(
    network: Network,
    pattern: int,
    stops: list[LineStop],
    causes: dict[Cause, float],
    *,
    headway_s: float,
    cv: float | None,
    wait_s: float,
) -> HoldingAdvice:
    """`headway_s` is the scheduled one, and `wait_s` the excess."""
    if headway_s > INFREQUENT_S:
        return HoldingAdvice("infrequent", [])
    if cv is None or max(stop.headways for stop in stops) < FEWEST_HEADWAYS:
        return HoldingAdvice("unknown", [])
    if cv <= REGULAR_CV or wait_s < LITTLE_WAIT_S:
        return HoldingAdvice("regular", [])
    if causes.get("missed_trips", 0.0) > 0.5:
        return HoldingAdvice("missed_trips_first", stops[:1])
    from_terminal = causes.get("dispatch", 0.0) >= DISPATCH_MATTERS
    return HoldingAdvice("likely", _holding_stops(network, pattern, stops, from_terminal))


def _holding_stops(
    network: Network, index: int, stops: list[LineStop], from_terminal: bool
) -> list[LineStop]:
    """The timepoints that between them would spare riders the most.

    A hold takes out the excess wait that has built up since the last, for the riders still to
    board. It is worth less where many are aboard to sit through it.
    """
    pattern, boarding = network.patterns[index], np.zeros(len(network.patterns[index].stops))
    boarding[[stop.position for stop in stops]] = [stop.riders for stop in stops]
    demand = replace(pattern.demand, boarding=tuple(boarding.tolist()))
    journeys = journey_shares(replace(pattern, demand=demand))
    worth = {}
    for stop in stops:
        if stop.timepoint or stop is stops[0]:
            waiting = network.holding.wait_weight * journeys[stop.position :].sum()
            aboard = journeys[: stop.position, stop.position + 1 :].sum()
            worth[stop] = waiting**2 / max(waiting + aboard, 1e-9)

    def gain(chosen: tuple[LineStop, ...]) -> float:
        built_up_s = np.diff([0.0, *(round(stop.excess_wait_s or 0.0, 3) for stop in chosen)])
        return float(built_up_s @ [worth[stop] for stop in chosen])

    choices = (
        chosen
        for count in range(1, MOST_HOLDING_STOPS + 1)
        for chosen in combinations(worth, count)
        if chosen[0] is stops[0] or not from_terminal
    )
    return list(max(choices, key=gain))
