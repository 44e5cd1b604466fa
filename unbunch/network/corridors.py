"""Finds the streets that several routes share, where a rider takes whichever bus comes first."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise

from unbunch.network.layout import NO_PLATFORM, Layout
from unbunch.network.model import Network

FEWEST_STOPS = 3


@dataclass(frozen=True)
class Corridor:
    """Stops in a row that the same lines, of two routes or more, all call at in this order."""

    lines: tuple[int, ...]
    """Into the layout's."""
    route_ids: tuple[str, ...]
    stops: tuple[int, ...]
    """Into the network's."""
    platforms: tuple[tuple[int, ...], ...]
    """For each stop but the last, those of the lines. The routes may part at the last."""


def find_corridors(network: Network, layout: Layout) -> list[Corridor]:
    """The longest first. Where a route joins or leaves, one corridor ends and another begins."""
    used = sorted({trip.pattern for trip in network.trips})
    lines: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    platforms: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    for pattern in used:
        own = layout.platform[layout.first_pattern_stop[pattern] :]
        for link, platform in zip(pairwise(network.patterns[pattern].stops), own, strict=False):
            if platform != NO_PLATFORM:
                lines[link].add(int(layout.line[pattern]))
                platforms[link].add(int(platform))

    stretches = [
        (tuple(sorted(sharing)), list(links))
        for pattern in used
        for sharing, links in groupby(pairwise(network.patterns[pattern].stops), lines.__getitem__)
    ]
    corridors: list[Corridor] = []
    taken: set[tuple[int, int]] = set()
    for sharing, links in sorted(stretches, key=lambda stretch: -len(stretch[1])):
        routes = sorted({layout.lines[line][0] for line in sharing})
        if len(routes) > 1 and len(links) + 1 >= FEWEST_STOPS and taken.isdisjoint(links):
            taken.update(links)
            corridor = Corridor(
                lines=sharing,
                route_ids=tuple(network.routes[route].id for route in routes),
                stops=(links[0][0], *(end for _, end in links)),
                platforms=tuple(tuple(sorted(platforms[link])) for link in links),
            )
            corridors.append(corridor)
    return corridors
