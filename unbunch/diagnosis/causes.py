"""Finds where a line's irregularity starts, and whether and where holding is likely to help.

Each function takes one line's visits, from `with_headways`.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl

from unbunch.diagnosis.headways import excess_wait_s, headway_cv, with_headways
from unbunch.diagnosis.service import PLATFORM
from unbunch.network.demand import journey_shares
from unbunch.network.model import Network

OFTEN_RECORDED = 0.3
"""A stop with a record on a smaller share of its visits is between timepoints, or closed."""
MOST_LINKS = 3
FEWEST_HEADWAYS = 8
"""At one stop, to say anything of causes."""
INFREQUENT_S = 900.0
"""With buses further apart, most riders come by the timetable."""
REGULAR_CV, LITTLE_WAIT_S = 0.3, 20.0
MOST_HOLDING_STOPS = 3
DISPATCH_MATTERS = 0.25
"""With this share of the excess wait from dispatch, the terminal is a place to hold."""

Cause = Literal["dispatch", "missed_trips", "running"]
Outlook = Literal["likely", "missed_trips_first", "infrequent", "regular", "unknown"]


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
    """Boardings a trip."""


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
    outlook: Outlook
    stops: list[LineStop]
    """In order along the line."""


def excess_wait_if(line: pl.DataFrame, **changes: pl.Expr) -> float | None:
    """With some of the visits' columns changed."""
    wait_s: float | None = (
        with_headways(line.with_columns(**changes)).select(excess_wait_s()).item()
    )
    return wait_s


def share_out(line: pl.DataFrame, total_s: float, all_ran_s: float | None) -> dict[Cause, float]:
    """Shares of the excess wait, of which `all_ran_s` is left beside no missed visit.

    Dispatch's is what would be left of that if each bus stayed as late as it started.
    """
    start_late_s = (pl.col("time_s") - pl.col("scheduled_s")).first().over("run")
    dispatch_s = excess_wait_if(
        line,
        time_s=pl.col("scheduled_s") + start_late_s,
        known=pl.col("known") & pl.col("known").first().over("run"),
        missed=pl.lit(False),
    )
    if total_s <= 0 or all_ran_s is None or dispatch_s is None:
        return {}
    ran = min(max(all_ran_s / total_s, 0.0), 1.0)
    dispatch = min(max(dispatch_s / total_s, 0.0), ran)
    return {"dispatch": dispatch, "missed_trips": 1.0 - ran, "running": ran - dispatch}


def line_stops(line: pl.DataFrame, network: Network, pattern: int) -> list[LineStop]:
    """Those where riders board, with the headways of all the patterns that serve them."""
    cv = line.group_by(PLATFORM).agg(cv=headway_cv()).group_by("platform").agg(pl.mean("cv"))
    figures = line.group_by("platform").agg(
        recorded_share=pl.col("recorded").filter("in_hours").mean().fill_null(0.0),
        headways=pl.col("headway_s").count(),
        riders=pl.mean("riders"),
    )
    # Unweighted, since a stop where nobody boards has headways too.
    waits = line.with_columns(riders=1.0).group_by("platform").agg(wait_s=excess_wait_s())
    stops = line.filter(pattern=pattern).unique("position").sort("position")
    stops = stops.select("position", "stop", "platform", "timepoint")
    for table in (figures, cv, waits):
        stops = stops.join(table, "platform", maintain_order="left")
    return [
        LineStop(
            row["position"],
            network.stops[row["stop"]].id,
            network.stops[row["stop"]].name or network.stops[row["stop"]].id,
            row["timepoint"],
            row["recorded_share"],
            row["headways"],
            row["cv"],
            row["wait_s"],
            row["riders"],
        )
        for row in stops.iter_rows(named=True)
    ]


def recorded_stops(stops: list[LineStop]) -> list[LineStop]:
    least = OFTEN_RECORDED * max(stop.recorded_share for stop in stops)
    return [stop for stop in stops if stop.recorded_share >= least]


def uneven_links(line: pl.DataFrame, pattern: int, stops: list[LineStop]) -> list[Link]:
    """Where one bus's time differs most from the bus ahead's, which is how a headway changes."""
    names = {stop.position: stop.name for stop in recorded_stops(stops)}
    recorded_s = pl.when("recorded").then("time_s")
    links = (
        line.filter(pl.col("position").is_in(list(names)), pattern=pattern)
        .with_columns(
            start=pl.col("position").shift().over("run"), taken_s=recorded_s.diff().over("run")
        )
        .filter(pl.col("taken_s") >= 0)
        .sort(pl.col("time_s") - pl.col("taken_s"))
        .with_columns(change_s=pl.col("taken_s").diff().over("service_date", "position"))
        .group_by("start", "position")
        .agg(
            spread=(pl.col("change_s") ** 2).mean(),
            quick_s=pl.col("taken_s").quantile(0.1),
            slow_s=pl.col("taken_s").quantile(0.9),
            changes=pl.col("change_s").count(),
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
        built_up_s = np.diff([0.0, *(stop.excess_wait_s or 0.0 for stop in chosen)])
        return float(built_up_s @ [worth[stop] for stop in chosen])

    choices = (
        chosen
        for count in range(1, MOST_HOLDING_STOPS + 1)
        for chosen in combinations(worth, count)
        if chosen[0] is stops[0] or not from_terminal
    )
    return list(max(choices, key=gain))
