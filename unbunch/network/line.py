"""Builds a network of one line from a few numbers, for a simulator of one's own."""

from collections.abc import Sequence
from datetime import date
from math import isfinite

import numpy as np

from unbunch.errors import NetworkError
from unbunch.network.checks import MAX_TIME_S, MIN_HEADWAY_S, check_network
from unbunch.network.distances import TYPICAL_SPEED_M_S
from unbunch.network.model import (
    Calendar,
    Demand,
    Frequency,
    Network,
    Pattern,
    Route,
    Stop,
    Timing,
    Trip,
)

EVERY_DAY = Calendar("daily", tuple(range(7)), date(2000, 1, 1), date(2099, 12, 31))


def build_line(
    run_s: Sequence[float],
    headway_s: float,
    riders_per_hour: float | Sequence[float],
    capacity: int = 70,
    *,
    loop: bool = False,
    start_s: float = 0.0,
    end_s: float = 86_400.0,
) -> Network:
    """The route `"line"`, with stops `"0"`, `"1"`, ... whose `stop_sequence` is the same number.

    `run_s` has the mean time from leaving each stop to leaving the next, so dwell is in it. On a
    `loop`, the last leads back to stop `"0"`. `riders_per_hour` come to each stop but the last:
    one rate for all, or one for each time in `run_s`.

    Every day, from `start_s` after midnight UTC until before `end_s`, a bus leaves every
    `headway_s`. The trips are `"0"`, `"1"`, ... A loop has no timetable, and one trip, `"lap"`.
    """
    links_s, rates = np.array(run_s, float), np.array(riders_per_hour, float)
    if links_s.ndim != 1 or len(links_s) < 1 + loop or not (links_s > 0).all():
        raise NetworkError("run_s: needs a time above 0 from each stop to the next")
    if rates.shape not in ((), links_s.shape) or not (rates >= 0).all():
        raise NetworkError(f"riders_per_hour: needs one rate of 0 or more, or {len(links_s)}")
    if not (isfinite(headway_s) and headway_s >= MIN_HEADWAY_S):
        raise NetworkError(f"headway_s: {headway_s} is not a time of {MIN_HEADWAY_S} s or more")
    if not 0 <= start_s < end_s <= MAX_TIME_S:
        raise NetworkError("start_s and end_s: must be in order, in seconds after midnight")

    times_s, count = tuple(np.cumsum([0.0, *links_s]).tolist()), len(links_s) + 1
    boarding = (*np.broadcast_to(rates, links_s.shape).tolist(), 0.0)
    pattern = Pattern(
        route=0,
        direction_id=0,
        stops=(*range(count - 1), 0 if loop else count - 1),
        distance_m=tuple(time_s * TYPICAL_SPEED_M_S for time_s in times_s),
        pickup=(True,) * count,
        drop_off=(True,) * count,
        demand=Demand(
            (sum(boarding) * headway_s / 3600,), boarding, (1.0,) * count, source="scenario"
        ),
        loop=loop,
    )
    if loop:
        laps = Frequency(float(start_s), float(end_s), float(headway_s))
        trips = [Trip("lap", 0, 0, 0, 0.0, frequencies=(laps,))]
    else:
        starts_s = np.arange(start_s, end_s, headway_s, dtype=float).tolist()
        trips = [Trip(str(n), 0, 0, 0, at_s) for n, at_s in enumerate(starts_s)]
    network = Network(
        name="line",
        timezone="UTC",
        stops=tuple(Stop(str(n), f"Stop {n}", None, None) for n in range(count - loop)),
        routes=(Route("line", "line", int(capacity)),),
        patterns=(pattern,),
        timings=(Timing(times_s, times_s, tuple(range(count))),),
        calendars=(EVERY_DAY,),
        trips=tuple(trips),
    )
    check_network(network)
    return network
