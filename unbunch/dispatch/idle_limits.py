"""Finds the settings of a limits file that cannot do on this network what their author meant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from unbunch.core.advice import FREQUENT_HEADWAY_S
from unbunch.core.network_index import NetworkIndex, RouteRules
from unbunch.core.tables import DAY_S, NEVER, Span
from unbunch.dispatch.limits_file import STREET, settings_of
from unbunch.network.calendar import busiest_weekday, calendars_on, departures
from unbunch.network.promises import EARLY_GAP_S

SHORTEST_USEFUL_S = 10
"""A longest hold or a break under this was probably meant in minutes."""
MAX_LISTED = 20
_DURATIONS = (
    *("max_hold_s", "max_terminal_hold_s", "max_stop_hold_s", "max_trip_hold_s"),
    *("max_early_departure_s", "min_break_s"),
)


@dataclass
class _Service:
    """What one route's timetable and control stops give a limit to act on."""

    timetabled: bool = False
    blocks: bool = False
    """Some bus's next trip is known without inference, and it lays over before it."""
    closest_s: float = 0.0
    """The least headway of the busiest weekday, or 0 if the route has none then."""
    running: list[tuple[float, float]] = field(default_factory=list)
    """Each trip's start and end."""
    at_terminals: list[str] = field(default_factory=list)
    on_the_way: list[str] = field(default_factory=list)
    """The ids of its control stops."""
    longest_hold_s: float = 0.0


def idle_limits(index: NetworkIndex) -> list[str]:
    """Warnings. A default is idle only if it is so on every advised route that takes it."""
    rules, found = index.rules, list[str]()
    own = {id_: settings_of(each, rules.defaults) for id_, each in rules.routes.items()}
    defaults = {} if rules.defaults == STREET.defaults else settings_of(rules.defaults)
    if not (defaults or rules.stops or any(own.values())):
        return []
    services = _services(index)
    idle = {
        route_id: dict(_idle(rules.of(route_id), service))
        for route_id, service in services.items()
        if rules.of(route_id).control_stops != frozenset()
    }
    for name in defaults:
        causes = [idle[id_].get(name) for id_ in idle if name not in own.get(id_, ())]
        if causes and all(causes):
            found.append(f"defaults.{name} {causes[0]}")
    for route_id, causes_by_name in idle.items():
        found += [
            f"{name} of route {route_id!r} {cause}"
            for name, cause in causes_by_name.items()
            if name in own.get(route_id, ())
        ]
    held_at = {id_ for each in services.values() for id_ in (*each.at_terminals, *each.on_the_way)}
    for stop_id, most_s in rules.stops.items():
        if most_s and stop_id not in held_at:
            found.append(f"max_hold_s of stop {stop_id!r} has no effect: it is no control stop")
    more = [f"{len(found) - MAX_LISTED:,} more settings are in doubt"] * (len(found) > MAX_LISTED)
    return [f"in the limits, {each}" for each in found[:MAX_LISTED] + more]


def _idle(rules: RouteRules, service: _Service) -> Iterator[tuple[str, str]]:
    """Settings with what is wrong with them, whether or not they are given."""
    limits, none = rules.limits, "has no effect: "
    for name in _DURATIONS:
        if 0 < (value := getattr(limits, name)) < SHORTEST_USEFUL_S:
            yield name, f"is only {value:g} seconds: was it meant in minutes?"
    if not service.timetabled:
        for name in ("max_lateness_s", "timetable_headway_s"):
            yield name, none + "the trips run by frequency, with no timetable"
    if not (service.blocks or rules.terminal_dispatch):
        yield "min_layover_s", none + "no block_id says which trip a bus makes next"
    if service.longest_hold_s < limits.max_stop_hold_s < NEVER:
        cause = f"it can only lower the longest hold, which is {service.longest_hold_s:g} s"
        yield "max_stop_hold_s", f"{none}{cause}; raise max_hold_s"
    if not service.at_terminals:
        for name in ("max_terminal_hold_s", "max_early_departure_s"):
            if getattr(limits, name):
                yield name, none + "no terminal is a control stop"
    elif not service.on_the_way and limits.max_terminal_hold_s >= 0:
        yield "max_hold_s", none + "only terminals are control stops, with max_terminal_hold_s"
    if limits.max_early_departure_s and service.closest_s > EARLY_GAP_S:
        cause = f"buses are always over {EARLY_GAP_S / 60:.0f} minutes apart"
        yield "max_early_departure_s", none + cause
    if service.closest_s > FREQUENT_HEADWAY_S:
        cause = f"buses are always over {FREQUENT_HEADWAY_S / 60:.0f} minutes apart, and never held"
        yield from ((name, none + cause) for name in ("max_hold_s", "max_terminal_hold_s"))
    if rules.hours and not any(_meets(span, service.running) for span in rules.hours):
        yield "hours", "has no time at which a bus runs, so none is ever held"


def _meets(span: Span, running: Sequence[tuple[float, float]]) -> bool:
    length_s = (span.until_s - span.from_s) % DAY_S or DAY_S
    return any(
        (start_s - span.from_s) % DAY_S < length_s
        or (span.from_s - start_s) % DAY_S <= end_s - start_s
        for start_s, end_s in running
    )


def _services(index: NetworkIndex) -> dict[str, _Service]:
    network, layout = index.network, index.layout
    services = [_Service() for _ in network.routes]
    for at, stop in enumerate(index.pattern_stops):
        if stop.control:
            service = services[network.patterns[layout.pattern[at]].route]
            ids = service.on_the_way if layout.position[at] else service.at_terminals
            ids.append(network.stops[stop.stop].id)
            service.longest_hold_s = max(service.longest_hold_s, stop.max_hold_s)
    busiest = calendars_on(network, busiest_weekday(network))
    starts_s: defaultdict[tuple[int, int | None], list[float]] = defaultdict(list)
    for trip in network.trips:
        pattern, runs = network.patterns[trip.pattern], departures(trip)
        service, timetabled = services[pattern.route], any(exact for _, exact in runs)
        service.timetabled |= timetabled
        service.blocks |= timetabled if pattern.loop else bool(trip.block_id and len(runs) == 1)
        service.running.append(
            (runs[0][0], runs[-1][0] + network.timings[trip.timing].arrival_s[-1])
        )
        if trip.calendar in busiest:
            starts_s[pattern.route, pattern.direction_id] += [start_s for start_s, _ in runs]
    closest_s: defaultdict[int, list[float]] = defaultdict(list)
    for (route, _), times_s in starts_s.items():
        closest_s[route] += [later - sooner for sooner, later in pairwise(sorted(times_s))]
    for route, service in enumerate(services):
        service.closest_s = min(closest_s[route], default=0.0)
    return {route.id: service for route, service in zip(network.routes, services, strict=True)}
