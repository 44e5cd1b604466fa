"""Finds the other lines whose buses can change a line's advice."""

from collections import defaultdict
from collections.abc import Mapping

from unbunch.core.network_index import NetworkIndex


def find_watched_lines(network_index: NetworkIndex) -> list[tuple[int, ...]]:
    """For each line, those whose buses it looks at: its own and its common lines."""
    layout = network_index.layout
    watched = [{line} for line in range(len(layout.lines))]
    lines = layout.line[layout.pattern].tolist()
    for stop, line in zip(network_index.pattern_stops, lines, strict=True):
        common = network_index.common_lines[stop.first_common_line : stop.end_common_line]
        watched[line].update(network_index.line_at(other.platform) for other in common)
    return [tuple(sorted(each)) for each in watched]


def find_met_lines(
    network_index: NetworkIndex, watched: list[tuple[int, ...]]
) -> dict[int, tuple[int, ...]]:
    """For a line with timed transfers: those that they join, with the lines that those watch."""
    network, lines_at = network_index.network, defaultdict[int, set[int]](set)
    if not network.timed_transfers:
        return {}
    for pattern, line in zip(network.patterns, network_index.layout.line.tolist(), strict=True):
        for stop in pattern.stops:
            lines_at[stop].add(line)
    routes = [route for route, _ in network_index.layout.lines]
    feeding = defaultdict[int, set[int]](set)
    for rule in network.timed_transfers:
        own = {line for line in lines_at[rule.from_stop] if rule.from_route in (None, routes[line])}
        for line in lines_at[rule.to_stop] if rule.waits else ():
            if rule.to_route in (None, routes[line]):
                feeding[line] |= own
    met = defaultdict[int, set[int]](set)
    for onward, feeders in feeding.items():
        for line in (onward, *feeders):
            met[line].update(watched[onward], feeders)
    return {line: tuple(sorted(others)) for line, others in met.items()}


def find_line_dependencies(
    network_index: NetworkIndex, watched: list[tuple[int, ...]], met: Mapping[int, tuple[int, ...]]
) -> list[frozenset[int]]:
    """The watched and met lines, and those in their blocks, where a hold delays the next trip."""
    blocks: defaultdict[str | int, set[int]] = defaultdict(set)
    for trip in network_index.network.trips:
        if trip.block_id is not None:
            blocks[trip.block_id].add(int(network_index.layout.line[trip.pattern]))
    turnarounds = network_index.turnarounds
    for line, (route, _) in enumerate(network_index.layout.lines):
        if route in turnarounds:  # Its blocks may be inferred.
            blocks[route].add(line)
    interlined = [{line} for line in range(len(watched))]
    for block in set(map(frozenset, blocks.values())):
        for line in block:
            interlined[line] |= block
    read = [(*lines, *met.get(line, ())) for line, lines in enumerate(watched)]
    needed = [set[int]().union(*(interlined[line] for line in lines)) for lines in read]
    # An event may be answered with advice for the bus's next trip.
    if met or any(limits.terminal_dispatch for limits in network_index.limits):
        needed = [set[int]().union(*(needed[line] for line in lines)) for lines in interlined]
    for line, others in enumerate([set(each) for each in needed]):
        for other in others:  # Both ways, since a line's advice is revised after its events.
            needed[other].add(line)
    return list(map(frozenset, needed))
