"""Numbers the stops of every pattern, and groups them as headways need.

A *line* is a route and direction. A *pattern stop* is one position of one pattern. A *platform* is
the pattern stops of one line at one stop: buses there are each other's leaders and followers. A
pattern that passes a stop twice has a platform for each pass.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from unbunch.arrays import Ints
from unbunch.network.model import Network

NO_PLATFORM = -1


@dataclass(frozen=True)
class Layout:
    lines: tuple[tuple[int, int | None], ...]
    """Each line's route index and `direction_id`."""
    line: Ints
    """By pattern."""
    first_pattern_stop: Ints
    """By pattern, with one more entry at the end."""
    pattern: Ints
    """By pattern stop, as are `position`, `stop` and `platform`."""
    position: Ints
    stop: Ints
    platform: Ints
    """NO_PLATFORM where nobody can board."""
    platforms: int


def lay_out(network: Network) -> Layout:
    lines: dict[tuple[int, int | None], int] = {}
    platforms: dict[tuple[int, int, int], int] = {}
    line_of, rows = [], []
    for index, pattern in enumerate(network.patterns):
        line = lines.setdefault((pattern.route, pattern.direction_id), len(lines))
        line_of.append(line)
        passes: Counter[int] = Counter()
        for position, stop in enumerate(pattern.stops):
            platform = NO_PLATFORM
            if pattern.pickup[position] and position < len(pattern.stops) - 1:
                platform = platforms.setdefault((line, stop, passes[stop]), len(platforms))
                passes[stop] += 1
            rows.append((index, position, stop, platform))
    columns = np.array(rows, dtype=np.int64).T
    return Layout(
        lines=tuple(lines),
        line=np.array(line_of, dtype=np.int64),
        first_pattern_stop=np.cumsum([0, *(len(pattern.stops) for pattern in network.patterns)]),
        pattern=columns[0],
        position=columns[1],
        stop=columns[2],
        platform=columns[3],
        platforms=len(platforms),
    )
