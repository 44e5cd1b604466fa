"""Works out which other lines a decision on a line depends on."""

from collections import defaultdict

from unbunch.core.chart import Chart


def watched_lines(chart: Chart) -> list[tuple[int, ...]]:
    """For each line, those whose buses it looks at: its own and its rivals."""
    line_of = chart.layout.line.tolist()
    watched = [{line} for line in range(len(chart.layout.lines))]
    for call, pattern in zip(chart.calls, chart.layout.pattern.tolist(), strict=True):
        for rival in chart.rivals[call.first_rival : call.end_rival]:
            peer = chart.peers[chart.platforms[rival.platform].first_peer]
            watched[line_of[pattern]].add(line_of[peer.pattern])
    return [tuple(sorted(lines)) for lines in watched]


def lines_depended_on(chart: Chart, watched: list[tuple[int, ...]]) -> list[frozenset[int]]:
    """The watched lines, and those in their blocks, where a hold delays the bus's next trip."""
    blocks: defaultdict[str, set[int]] = defaultdict(set)
    for trip in chart.network.trips:
        if trip.block_id is not None:
            blocks[trip.block_id].add(int(chart.layout.line[trip.pattern]))
    interlined = [{line} for line in range(len(watched))]
    for block in set(map(frozenset, blocks.values())):
        for line in block:
            interlined[line] |= block
    return [frozenset().union(*(interlined[line] for line in lines)) for lines in watched]
