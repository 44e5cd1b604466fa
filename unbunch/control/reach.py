"""Works out which other lines a decision on a line depends on."""

from collections import defaultdict

from unbunch.core.network_index import NetworkIndex


def watched_lines(network_index: NetworkIndex) -> list[tuple[int, ...]]:
    """For each line, those whose buses it looks at: its own and its rivals."""
    line_of = network_index.layout.line.tolist()
    watched = [{line} for line in range(len(network_index.layout.lines))]
    for pattern_stop, pattern in zip(
        network_index.pattern_stops, network_index.layout.pattern.tolist(), strict=True
    ):
        for rival in network_index.common_lines[
            pattern_stop.first_common_line : pattern_stop.end_common_line
        ]:
            peer = network_index.platform_stops[network_index.platforms[rival.platform].first_stop]
            watched[line_of[pattern]].add(line_of[peer.pattern])
    return [tuple(sorted(lines)) for lines in watched]


def lines_depended_on(
    network_index: NetworkIndex, watched: list[tuple[int, ...]]
) -> list[frozenset[int]]:
    """The watched lines, and those in their blocks, where a hold delays the bus's next trip."""
    blocks: defaultdict[str, set[int]] = defaultdict(set)
    for trip in network_index.network.trips:
        if trip.block_id is not None:
            blocks[trip.block_id].add(int(network_index.layout.line[trip.pattern]))
    interlined = [{line} for line in range(len(watched))]
    for block in set(map(frozenset, blocks.values())):
        for line in block:
            interlined[line] |= block
    return [frozenset().union(*(interlined[line] for line in lines)) for lines in watched]
