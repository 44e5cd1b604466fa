"""Sets the trips' starts, once each bus's trips are known: a linear programme.

It minimises riders' waiting by the timetable, plus a charge for layovers that are shorter than the
plan wants. Breaks, pinned trips, the fleet and the bus-hours are hard limits.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from training.retime.blocks import Block, NewTrip
from training.retime.plan import STEP_S, TimetablePlan
from training.retime.service import Market, Service
from unbunch.network.spacing import BREAK_S

FARTHEST_S = 1500.0
"""A trip moves no further than this from its rough start."""
HEADWAY_SHARES = (0.0, 0.4, 0.6, 0.75, 0.85, 0.95, 1.05, 1.15, 1.3, 1.5, 1.8, 2.4, 3.2)
"""Of the usual headway: the corners of the broken line that stands for its square."""
SMOOTHING_S = 1800.0
"""The rate at which riders come is the mean over this long on each side."""


class _Programme:
    """The first variables are the trips' starts, each in steps from a time of its own."""

    def __init__(self, trips: Sequence[NewTrip]) -> None:
        self._origin_s = [trip.start_s % STEP_S * trip.pinned for trip in trips]
        self._costs, self._lows, self._highs = list[float](), list[float](), list[float]()
        self._rows: list[tuple[dict[int, float], float]] = []

    def start(self, earliest_s: float, latest_s: float) -> None:
        origin_s = self._origin_s[len(self._costs)]
        low, high = (earliest_s - origin_s) / STEP_S, (latest_s - origin_s) / STEP_S
        self._variable(0.0, math.ceil(low - 1e-6), math.floor(high + 1e-6))

    def require(self, terms: dict[int, float], least_s: float) -> None:
        """That this sum of starts is at least `least_s`."""
        self._rows.append((terms, math.ceil(self._steps(terms, least_s) - 1e-6)))

    def charge(
        self, terms: dict[int, float], corners_s: Sequence[float], slopes: Sequence[float]
    ) -> None:
        """For each second by which this sum of starts is past a corner, until the next."""
        widths = [*np.diff(corners_s) / STEP_S, np.inf]
        parts = [
            self._variable(slope, 0, width) for slope, width in zip(slopes, widths, strict=True)
        ]
        row = {trip: -sign for trip, sign in terms.items()} | dict.fromkeys(parts, 1.0)
        self._rows.append((row, -self._steps(terms, corners_s[0])))

    def solve(self) -> list[float] | None:
        """Every hard limit but the bus-hours is on a difference, and so survives the rounding."""
        entries = [(v, n, c) for n, (row, _) in enumerate(self._rows) for c, v in row.items()]
        values, rows, columns = zip(*entries, strict=True)
        matrix = coo_array((values, (rows, columns)), (len(self._rows), len(self._costs)))
        limits = LinearConstraint(matrix, [least for _, least in self._rows])
        found = milp(self._costs, bounds=Bounds(self._lows, self._highs), constraints=limits)
        if not found.success:
            return None
        steps = np.floor(found.x[: len(self._origin_s)] + 0.501)
        starts_s: list[float] = (self._origin_s + STEP_S * steps).tolist()
        return starts_s

    def _steps(self, terms: dict[int, float], sum_s: float) -> float:
        return (sum_s - sum(sign * self._origin_s[trip] for trip, sign in terms.items())) / STEP_S

    def _variable(self, cost: float, low: float, high: float) -> int:
        self._costs.append(cost)
        self._lows.append(low)
        self._highs.append(high)
        return len(self._costs) - 1


def set_departures(
    service: Service, blocks: Sequence[Block], plan: TimetablePlan, buses: int, bus_s: float
) -> list[Block] | None:
    """`bus_s` is the most for all the blocks, from start to end. None if the limits are not met."""
    trips = [trip for block in blocks for trip in block]
    edges = np.cumsum([0, *map(len, blocks)]).tolist()
    firsts, lasts = edges[:-1], [edge - 1 for edge in edges[1:]]
    programme = _Programme(trips)
    for trip in trips:
        programme.start(*_window_s(service, trip))
    for number in set(range(len(trips))) - set(firsts):
        _add_layover(programme, service, plan, number, trips[number - 1], trips[number])
    for market in service.markets:
        _add_waiting(programme, service, market, trips)

    # No more buses: the one that comes in first makes the first block that would be one too many.
    coming_in = sorted(lasts, key=lambda last: trips[last].start_s + trips[last].length_s)
    going_out = sorted(firsts, key=lambda first: trips[first].start_s)[buses:]
    for last, first in zip(coming_in, going_out, strict=False):
        if last == first:
            return None
        programme.require({first: 1.0, last: -1.0}, trips[last].length_s)
    spans = {first: 1.0 for first in firsts if first not in lasts}
    spans |= {last: -1.0 for last in lasts if last not in firsts}
    programme.require(spans, sum(trips[last].length_s for last in lasts) - bus_s)

    if (starts_s := programme.solve()) is None:
        return None
    moved = [replace(trip, start_s=start_s) for trip, start_s in zip(trips, starts_s, strict=True)]
    return [moved[first:end] for first, end in pairwise(edges)]


def _window_s(service: Service, trip: NewTrip) -> tuple[float, float]:
    if trip.pinned:
        return trip.start_s, trip.start_s
    first_s, last_s = service.hours_s[trip.run]
    return max(trip.start_s - FARTHEST_S, first_s), min(trip.start_s + FARTHEST_S, last_s)


def _add_layover(
    programme: _Programme,
    service: Service,
    plan: TimetablePlan,
    number: int,
    before: NewTrip,
    trip: NewTrip,
) -> None:
    least_s = before.length_s + service.least_layover_s[trip.run]
    programme.require({number: 1.0, number - 1: -1.0}, least_s)
    if service.recovers[trip.run]:
        recovery_s = plan.recovery_at(before.start_s) * before.length_s
        worth = plan.firmness * max(service.scenario.timetable.riders[trip.run], 1.0)
        corners_s = [-least_s - recovery_s * share for share in (1.0, 2 / 3, 1 / 3)]
        programme.charge(
            {number: -1.0, number - 1: 1.0}, corners_s, [worth / 2, worth, 1.5 * worth]
        )


def _add_waiting(
    programme: _Programme, service: Service, market: Market, trips: Sequence[NewTrip]
) -> None:
    """Each headway h costs rate × h² / 2.

    The rate is the geometric mean of the one at that hour and the market's own. With fixed rates,
    that gives headways in inverse proportion to the root of demand, as is best (Newell, 1971).
    """
    pattern = service.scenario.timetable.pattern
    offsets_s = {
        number: trip.timing.departure_s[market.positions[pattern[trip.run]]]
        for number, trip in enumerate(trips)
        if pattern[trip.run] in market.positions
    }
    ends = {market.runs[0]: -1, market.runs[-1]: 1}
    order = sorted(
        offsets_s,
        key=lambda n: (
            ends.get(trips[n].run, 0) * trips[n].pinned,
            trips[n].start_s + offsets_s[n],
        ),
    )
    passes_s = np.array([trips[number].start_s + offsets_s[number] for number in order])
    middles_s, known_s = (passes_s[1:] + passes_s[:-1]) / 2, market.passes_s
    if known_s[-1] <= known_s[0]:
        return
    from_s = np.clip(middles_s - SMOOTHING_S, known_s[0], known_s[-1] - 1.0)
    until_s = np.clip(middles_s + SMOOTHING_S, known_s[0] + 1.0, known_s[-1])
    rate, frequency = (
        (np.interp(until_s, known_s, total) - np.interp(from_s, known_s, total))
        / (until_s - from_s)
        for total in (market.riders, np.arange(len(known_s)))
    )
    weights = np.sqrt(rate * (rate**2).sum() / max(rate.sum(), 1e-12))
    corners = np.array(HEADWAY_SHARES)
    slopes = np.append((corners[1:] + corners[:-1]) / 2, corners[-1])
    for (ahead, own), weight, usual_s, gap_s in zip(
        pairwise(order), weights, 1.0 / frequency, np.diff(passes_s), strict=True
    ):
        if gap_s < BREAK_S + usual_s:
            corners_s = corners * usual_s - offsets_s[own] + offsets_s[ahead]
            programme.charge({own: 1.0, ahead: -1.0}, corners_s, weight * usual_s * slopes)
