"""Builds a network's fixed tables, under its operating rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from unbunch.arrays import Flags, Floats, Ints
from unbunch.core.tables import (
    NONE,
    CommonLine,
    Fleet,
    Limits,
    Line,
    LinePattern,
    Links,
    Parameters,
    PatternStop,
    Platform,
    PlatformStop,
    Span,
    Visits,
)
from unbunch.network.demand import Sharing, find_sharing, journey_shares
from unbunch.network.layout import NO_PLATFORM, Layout, lay_out
from unbunch.network.model import Network
from unbunch.network.timepoints import timepoints

AHEAD_M = 4000.0
"""A hold matters less to a far stop, since later holds and noise intervene: by 1/e at this."""
MEET_M = 2500.0
"""A line that joins ours further on than this is too uncertain to hold for."""
MAX_COMMON_LINES = 4
MIN_COMMON_SHARE = 0.05
LOAD_AHEAD_STOPS = 4
SCHEDULED_BUSES, OBSERVED_BUSES = 2.0, 30.0
"""How many buses a link's time counts as: the timetable's, and a calibration's."""
CLOCK_CHANGE_S = 900.0
"""Clocks are changed only on the quarter-hour."""

ControlStops = Literal["all", "timepoints", "terminals"]


@dataclass(frozen=True)
class RouteRules:
    """Where, when and how long one route's buses may be held."""

    limits: Limits = field(default_factory=Limits)
    control_stops: frozenset[str] | ControlStops | None = None
    """By `stop_id` or in a word, in place of the network's."""
    hours: tuple[Span, ...] | None = None

    @property
    def terminal_dispatch(self) -> bool:
        limits = self.limits
        return (
            self.control_stops in ("timepoints", "terminals")
            or limits.max_terminal_hold_s != NONE
            or max(limits.max_early_departure_s, limits.min_break_s) > 0
        )


@dataclass(frozen=True)
class OperatingRules:
    """What a limits file holds."""

    routes: Mapping[str, RouteRules] = field(default_factory=dict)
    """By `route_id`."""
    defaults: RouteRules = field(default_factory=RouteRules)
    stops: Mapping[str, float] = field(default_factory=dict)
    """By `stop_id`: the longest hold there."""

    def of(self, route_id: str | None) -> RouteRules:
        return self.routes.get(route_id or "", self.defaults)


class StopColumns(NamedTuple):
    """Some fields of one pattern's stops, as arrays."""

    position: Ints
    pickup: Flags
    timepoint: Flags
    boarding: Floats
    alighting: Floats
    eligible: Floats


@dataclass(frozen=True)
class NetworkIndex:
    """A network under its operating rules, as tables. Any number of fleets can share one."""

    network: Network
    rules: OperatingRules
    layout: Layout
    parameters: Parameters
    platforms: list[Platform]
    platform_stops: list[PlatformStop]
    limits: list[Limits] = field(default_factory=list)
    """By line, and then the defaults."""
    spans: list[Span] = field(default_factory=list)
    pattern_stops: list[PatternStop] = field(default_factory=list)
    common_lines: list[CommonLine] = field(default_factory=list)
    stop_columns: list[StopColumns] = field(default_factory=list)
    """By pattern."""

    @property
    def turnarounds(self) -> dict[int, float]:
        """The routes whose missing vehicle blocks are inferred, with the least turnaround."""
        rules = (self.rules.of(route.id) for route in self.network.routes)
        return {
            route: max(self.parameters.min_layover_s, own.limits.min_break_s)
            for route, own in enumerate(rules)
            if own.terminal_dispatch
        }

    @cached_property
    def journeys(self) -> list[Floats]:
        """By pattern. They are large, and a service has no use for them."""
        return [journey_shares(pattern) for pattern in self.network.patterns]

    @cached_property
    def timepoints(self) -> list[tuple[int, ...]]:
        """By pattern, their positions."""
        return timepoints(self.network)

    @property
    def sparse(self) -> bool:
        """Whether most stops are not control stops, so that holds are few and long."""
        return 2 * sum(stop.control for stop in self.pattern_stops) < len(self.pattern_stops)

    def line_at(self, platform: int) -> int:
        pattern = self.platform_stops[self.platforms[platform].first_stop].pattern
        return int(self.layout.line[pattern])


def index_network(network: Network, rules: OperatingRules | None = None) -> NetworkIndex:
    layout, rules = lay_out(network), rules or OperatingRules()
    journeys = [journey_shares(pattern) for pattern in network.patterns]
    operations, holding = network.operations, network.holding
    parameters = Parameters(
        operations.door_s,
        operations.board_s,
        operations.alight_s,
        operations.min_dwell_s,
        operations.min_layover_s,
        holding.wait_weight,
    )
    order = np.argsort(layout.platform, kind="stable")
    edges = np.searchsorted(layout.platform[order], np.arange(layout.platforms + 1)).tolist()
    platforms = [Platform(*edges[n : n + 2]) for n in range(layout.platforms)]
    stops = [PlatformStop(int(layout.pattern[at]), int(layout.position[at])) for at in order]
    tables = NetworkIndex(network, rules, layout, parameters, platforms, stops)
    resting = {network.patterns[t.pattern].route for t in network.trips if t.duty and t.duty.breaks}
    for route, _ in layout.lines:
        _add_limits(tables, rules.of(network.routes[route].id), route in resting)
    _add_limits(tables, rules.defaults)
    sharing = find_sharing(network, layout, journeys)
    for index, control in enumerate(_control_stops(tables)):
        _add_pattern_stops(tables, index, control, journeys[index], sharing)
    _join_twins(tables)
    return tables


def empty_fleet(tables: NetworkIndex) -> Fleet:
    return Fleet(
        [tables.parameters],
        tables.limits,
        tables.spans,
        tables.pattern_stops,
        tables.common_lines,
        tables.platforms,
        tables.platform_stops,
        patterns=_line_patterns(tables.layout),
        listed=[[] for _ in tables.layout.line],
        lines=[Line() for _ in tables.layout.lines],
        links=Links(len(tables.pattern_stops)),
        runs={},
        visits=Visits(),
    )


def _line_patterns(layout: Layout) -> list[LinePattern]:
    lines = layout.line.tolist()
    last = {line: pattern for pattern, line in enumerate(lines)}
    ring = []
    for pattern, line in enumerate(lines):
        ring.append(LinePattern(last[line], int(layout.first_pattern_stop[pattern])))
        last[line] = pattern
    return ring


def utc_offset_s(zone: ZoneInfo, time_s: float) -> float:
    return _offset_from_s(zone, time_s - time_s % CLOCK_CHANGE_S)


@lru_cache(64)
def _offset_from_s(zone: ZoneInfo, time_s: float) -> float:
    offset = datetime.fromtimestamp(time_s, zone).utcoffset()
    return offset.total_seconds() if offset else 0.0


def _add_limits(tables: NetworkIndex, rules: RouteRules, has_breaks: bool = False) -> None:
    limits = replace(rules.limits, terminal_dispatch=rules.terminal_dispatch or has_breaks)
    first = len(tables.spans)
    if limits.max_hold_s == NONE:
        limits = replace(limits, max_hold_s=tables.network.holding.max_hold_s)
    if limits.max_terminal_hold_s == NONE:
        limits = replace(limits, max_terminal_hold_s=limits.max_hold_s)
    if rules.hours is not None:
        tables.spans.extend(rules.hours)
        limits = replace(limits, first_span=first, end_span=len(tables.spans))
    tables.limits.append(limits)


def _control_stops(tables: NetworkIndex) -> Iterator[Flags]:
    """For each pattern: where its buses may be held."""
    network, layout = tables.network, tables.layout
    chosen = [
        tables.rules.of(network.routes[each.route].id).control_stops for each in network.patterns
    ]
    for index, (pattern, own) in enumerate(zip(network.patterns, chosen, strict=True)):
        control = (
            layout.platform[slice(*layout.first_pattern_stop[index : index + 2])] != NO_PLATFORM
        )
        if isinstance(own, frozenset):
            control &= [network.stops[stop].id in own for stop in pattern.stops]
        elif own in ("timepoints", "terminals"):
            positions = tables.timepoints[index] if own == "timepoints" else 0
            control &= np.isin(range(len(control)), positions)
        elif own is None and network.holding.control_stops is not None:
            control &= np.isin(pattern.stops, network.holding.control_stops)
        yield control


def _add_pattern_stops(
    tables: NetworkIndex, index: int, control: Flags, journeys: Floats, sharing: Sharing
) -> None:
    network = tables.network
    pattern, limits = network.patterns[index], tables.limits[tables.layout.line[index]]
    span = slice(*tables.layout.first_pattern_stop[index : index + 2])
    platforms, eligible = tables.layout.platform[span], sharing.eligible[span]

    boarding, alighting = journeys.sum(axis=1), journeys.sum(axis=0)
    carried_round = np.tril(journeys).sum()
    load = np.maximum(carried_round + np.cumsum(boarding - alighting), 0.0)
    arriving = np.concatenate([[carried_round], load[:-1]])
    alighting_share = np.minimum(alighting / np.maximum(arriving, 1e-9), 1.0)

    distance = np.array(pattern.distance_m)
    apart_m = distance[None, :] - distance[:, None]
    later = np.triu(np.ones_like(apart_m), 1)
    if pattern.loop:
        later, apart_m = 1.0 - np.eye(len(distance)), apart_m % max(distance[-1], 1.0)
    weight = later * np.exp(-np.abs(apart_m) / AHEAD_M)
    downstream, ahead = later @ eligible, weight @ eligible
    competition = (eligible + ahead + 1e-9) / (boarding + weight @ boarding + 1e-9)
    common_lines = _find_common_lines(
        tables, sharing.shared[span], np.triu(weight), distance, eligible + ahead
    )

    positions = np.arange(len(pattern.stops))
    timepoint = np.isin(positions, tables.timepoints[index])
    if isinstance(tables.rules.of(network.routes[pattern.route].id).control_stops, frozenset):
        timepoint |= control
    pickup = platforms != NO_PLATFORM
    tables.stop_columns.append(
        StopColumns(positions, pickup, timepoint, boarding, alighting, eligible)
    )
    for position, stop in enumerate(pattern.stops):
        controls = np.flatnonzero(control[position + 1 :])
        max_hold_s = limits.max_hold_s if position else limits.max_terminal_hold_s
        coming = load[position + 1 : position + 1 + LOAD_AHEAD_STOPS]
        tables.pattern_stops.append(
            PatternStop(
                stop=stop,
                position=position,
                end=int(span.stop),
                platform=int(platforms[position]),
                twin=len(tables.pattern_stops),
                prior_buses=OBSERVED_BUSES if pattern.running else SCHEDULED_BUSES,
                control=bool(control[position]),
                next_control=position + 1 + int(controls[0]) if len(controls) else NONE,
                controls_left=len(controls),
                max_hold_s=tables.rules.stops.get(network.stops[stop].id, max_hold_s),
                boarding=float(boarding[position]),
                alighting=float(alighting[position]),
                alighting_share=float(alighting_share[position]),
                load=float(load[position]),
                load_ahead=float(coming.mean()) if len(coming) else 0.0,
                eligible=float(eligible[position]),
                downstream=float(downstream[position]),
                ahead=float(ahead[position]),
                competition=float(competition[position]),
                first_common_line=len(tables.common_lines),
                end_common_line=len(tables.common_lines) + len(common_lines[position]),
                distance_m=float(distance[position]),
                loop=pattern.loop,
            )
        )
        tables.common_lines.extend(common_lines[position])


def _join_twins(tables: NetworkIndex) -> None:
    """What a bus shows of a link holds for every pattern of its line that drives it."""
    stops, first = tables.pattern_stops, dict[tuple[int, int, int, bool], PatternStop]()
    for at, line in enumerate(tables.layout.line[tables.layout.pattern].tolist()):
        here = stops[at]
        key = line, stops[at - 1].stop if here.position else NONE, here.stop, at + 1 == here.end
        twin = first.setdefault(key, here)
        here.twin, twin.twin = twin.twin, here.twin


def _find_common_lines(
    tables: NetworkIndex,
    shared: list[dict[int, float]],
    weight: Floats,
    distance: Floats,
    riders: Floats,
) -> list[list[CommonLine]]:
    """For each position, the lines that serve most of the riders here and ahead."""
    meetings: dict[int, dict[int, int]] = {}
    for position, here in enumerate(shared):
        for platform in sorted(here, key=here.__getitem__):
            meetings.setdefault(tables.line_at(platform), {})[position] = platform
    found: list[list[CommonLine]] = [[] for _ in shared]
    for platform_at in meetings.values():
        both = np.zeros(len(shared))
        for position, platform in platform_at.items():
            both[position] = shared[position][platform]
        shares = np.minimum((both + weight @ both) / np.maximum(riders, 1e-9), 1.0)
        meet = NONE
        for position in reversed(range(len(shared))):
            meet = position if position in platform_at else meet
            near = meet != NONE and distance[meet] - distance[position] <= MEET_M
            if near and shares[position] >= MIN_COMMON_SHARE:
                found[position].append(CommonLine(platform_at[meet], meet, float(shares[position])))
    return [sorted(lines, key=lambda line: -line.share)[:MAX_COMMON_LINES] for lines in found]
