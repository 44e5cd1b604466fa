"""Says which stops are timepoints: those that the feed marks, or else ones chosen here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from unbunch.network.checks import run_count
from unbunch.network.layout import NO_PLATFORM, lay_out
from unbunch.network.model import Network

SPACING_S = 480.0
"""Between chosen timepoints, by the timetable."""
LEAST_SPACING_S = SPACING_S / 2
"""From a chosen timepoint to the next, or to the end of the trip."""
NEARLY_ALL = 2 / 3
"""Marks on more than this share of a line's stops say that times are exact, not where to hold."""
FAR_APART_S = 150.0
"""Unless the line lists so few stops that they are this far apart."""


def timepoints(network: Network) -> list[tuple[int, ...]]:
    """By pattern, the positions in order: always the first stop, and never the last."""
    layout, marked = lay_out(network), marked_lines(network)
    runs: Counter[int] = Counter()
    for trip in network.trips:
        runs[trip.pattern] += run_count(trip)
    times_s = _typical_times_s(network)
    is_timepoint: dict[int, bool] = {}
    found: list[tuple[int, ...]] = [(0,)] * len(network.patterns)
    # A line's busiest pattern chooses first, and the others follow it where they overlap.
    for index, _ in runs.most_common():
        pattern = network.patterns[index]
        if (pattern.route, pattern.direction_id) in marked:
            found[index] = tuple(
                sorted({0, *(pattern.timepoints or ())} - {len(pattern.stops) - 1})
            )
        else:
            first, end = layout.first_pattern_stop[index : index + 2]
            platforms = layout.platform[first:end].tolist()
            found[index] = _choose(platforms, times_s[index], is_timepoint)
            for position, platform in enumerate(platforms):
                is_timepoint.setdefault(platform, position in found[index])
    return found


def marked_lines(network: Network) -> set[tuple[int, int | None]]:
    """The route index and `direction_id` of each line whose timepoints are the feed's."""
    stops: Counter[tuple[int, int | None]] = Counter()
    marks: Counter[tuple[int, int | None]] = Counter()
    for pattern in network.patterns:
        line, between_ends = (pattern.route, pattern.direction_id), range(1, len(pattern.stops) - 1)
        stops[line] += len(between_ends)
        marks[line] += sum(position in between_ends for position in set(pattern.timepoints or ()))
    spare_s: defaultdict[tuple[int, int | None], float] = defaultdict(float)
    for index, times_s in _typical_times_s(network).items():
        pattern = network.patterns[index]
        line = pattern.route, pattern.direction_id
        spare_s[line] += times_s[-1] - FAR_APART_S * (len(times_s) - 1)
    return {
        line
        for line, count in marks.items()
        if count and (count <= NEARLY_ALL * stops[line] or spare_s[line] >= 0)
    }


def _typical_times_s(network: Network) -> dict[int, tuple[float, ...]]:
    """By pattern, the departures of its trip of median length."""
    times_s: defaultdict[int, list[tuple[float, ...]]] = defaultdict(list)
    for trip in network.trips:
        times_s[trip.pattern].append(network.timings[trip.timing].departure_s)
    return {
        pattern: sorted(trips, key=lambda departure_s: departure_s[-1])[len(trips) // 2]
        for pattern, trips in times_s.items()
    }


def _choose(
    platforms: Sequence[int], times_s: Sequence[float], is_timepoint: dict[int, bool]
) -> tuple[int, ...]:
    """Keep the line's timepoints so far, and add others at platforms that are new to it."""
    last = len(platforms) - 1
    allowed = [
        position
        for position in range(1, last)
        if platforms[position] != NO_PLATFORM
        and times_s[last] - times_s[position] >= LEAST_SPACING_S
    ]
    shared = [position for position in allowed if is_timepoint.get(platforms[position])]
    new = [position for position in allowed if platforms[position] not in is_timepoint]
    chosen: list[int] = []
    for start, end in pairwise([0, *shared, last]):
        chosen += [start, *_spaced(new, times_s, times_s[start], times_s[end] - LEAST_SPACING_S)]
    return tuple(chosen)


def _spaced(
    positions: Sequence[int], times_s: Sequence[float], previous_s: float, latest_s: float
) -> Iterator[int]:
    """In turn, the position nearest to `SPACING_S` after the one before."""
    while (target_s := previous_s + SPACING_S) <= latest_s:
        positions = [p for p in positions if previous_s + LEAST_SPACING_S <= times_s[p] <= latest_s]
        if not positions:
            return
        _, position = min((abs(times_s[p] - target_s), p) for p in positions)
        yield position
        previous_s = times_s[position]
