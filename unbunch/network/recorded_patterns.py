"""Infers one line's stop patterns from the stops at which its runs were recorded, with gaps."""

from bisect import insort
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, pairwise

Stops = tuple[str, ...]

LEAST_RUNS = 3
LEAST_SHARE = 0.01
"""Of the line's runs. Fewer, that miss the same stops, were not fully recorded."""
BEYOND_CHANCE = 5.0
"""How much more often than by chance runs must miss the same stops, for that to be their plan."""
MOST_COMPARED = 500
"""The commonest sequences say which stops go together. More would only cost time."""


def infer_patterns(runs: Mapping[Stops, int]) -> dict[Stops, Stops]:
    """`runs` counts each recorded sequence. Each is given a pattern that has it, in order."""
    whole = _whole_patterns(runs)
    fullest = {stops: _fitting(whole, stops) for stops in runs}
    stretches, steps = Counter[Stops](), Counter[int]()
    for stops, count in runs.items():
        positions = positions_on(fullest[stops], stops)
        stretches[fullest[stops][positions[0] : positions[-1] + 1]] += count
        for a, b in pairwise(positions):
            steps[b - a] += count
    total, missed = stretches.total(), steps[2] / max(steps[1], steps[2], 1)
    patterns = sorted(whole, key=len)
    for counts in (stretches, runs):  # Short turns, and then runs that skip stops.
        for stops in sorted(counts, key=len, reverse=True):
            if counts[stops] >= max(LEAST_RUNS, total * LEAST_SHARE):
                lacking = len(_fitting(patterns, stops)) - len(stops)
                if lacking > 1 and counts[stops] >= total * BEYOND_CHANCE * missed**lacking:
                    insort(patterns, stops, key=len)
    return {stops: _fitting(patterns, stops) for stops in runs}


def _whole_patterns(runs: Mapping[Stops, int]) -> list[Stops]:
    """Enough to hold every run. One with a stray call comes last, and is no model for others."""
    before, calls = Counter[tuple[str, str]](), Counter[tuple[str, int]]()
    for stops, count in Counter(runs).most_common(MOST_COMPARED):
        for pair in combinations(dict.fromkeys(stops), 2):
            before[pair] += count
    for stops, count in runs.items():
        for call in Counter(stops).items():
            calls[call] += count
    total = sum(runs.values())
    least = min(max(LEAST_RUNS, total * LEAST_SHARE), total / 2)
    usual = dict.fromkeys(stop for (stop, _), count in calls.most_common() if count >= least)

    def rank(stops: Stops) -> tuple[bool, int, int, int]:
        stray = any(calls[call] < least for call in Counter(stops).items())
        return stray, len(set(stops)) - len(stops), -len(stops), -runs[stops]

    whole: list[Stops] = []
    for stops in sorted(runs, key=rank):
        if not any(positions_on(pattern, stops) for pattern in whole):
            whole.append(_completed(stops, usual, before))
    return whole


def positions_on(pattern: Stops, stops: Stops) -> list[int]:
    """Where on the pattern the stops are, or nothing if it does not have them all in order."""
    positions = [-1]
    try:
        for stop in stops:
            positions.append(pattern.index(stop, positions[-1] + 1))
    except ValueError:
        return []
    return positions[1:]


def runs_backwards(stops: Stops, along: Stops) -> bool:
    order = [along.index(stop) for stop in stops if stop in along]
    return sum(a > b for a, b in pairwise(order)) > len(stops) / 2 - 0.5


def _fitting(patterns: Sequence[Stops], stops: Stops) -> Stops:
    return next(pattern for pattern in patterns if positions_on(pattern, stops))


def _completed(stops: Stops, served: Iterable[str], before: Counter[tuple[str, str]]) -> Stops:
    """With each stop that has shared a run with all the others. Those of two branches never do."""
    pattern = list(stops)
    for new in served:
        if new not in pattern and all(before[new, each] or before[each, new] for each in pattern):
            earlier = [before[each, new] > before[new, each] for each in pattern]
            # The last stop of a loop is also its first, which comes before all others.
            if len(pattern) > 1 and pattern[-1] == pattern[0]:
                earlier[-1] = False
            if earlier == sorted(earlier, reverse=True):
                pattern.insert(sum(earlier), new)
    return tuple(pattern)
