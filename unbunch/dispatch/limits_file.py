"""Reads the TOML file of limits and checks it against the network, or writes one."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated, Any, get_args

import tomlkit
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WrapValidator,
    create_model,
)

from unbunch.core.network_index import ControlStops, OperatingRules, RouteRules
from unbunch.core.tables import DAY_S, LONGEST_HOLD_S, NONE, PRIORITIES, Limits, Span
from unbunch.errors import SettingsError
from unbunch.network.model import Network
from unbunch.settings_file import Settings, read_settings

_CLOCK = r"\s*([0-3]?[0-9]):([0-5][0-9])(?::([0-5][0-9]))?\s*"
_WINDOW = re.compile(f"{_CLOCK}[-\N{EN DASH}]{_CLOCK}")


def _window(text: object) -> Span:
    """A time past 24:00, as GTFS writes it, is that hour of the next morning."""
    if not isinstance(text, str) or not (found := _WINDOW.fullmatch(text)):
        raise ValueError('expected a span on the 24-hour clock, such as "06:30-19:00"')
    parts = list(map(int, found.groups("0")))
    from_s, until_s = (3600 * h + 60 * m + s for h, m, s in (parts[:3], parts[3:]))
    if from_s == until_s or until_s - from_s > DAY_S:
        raise ValueError("a span must be longer than nothing, and at most 24 hours")
    return Span(from_s % DAY_S, until_s % DAY_S)


StopId = Annotated[str, BeforeValidator(lambda id_: str(id_) if type(id_) is int else id_)]
_OFF = {
    each.name: each.metadata["off"]
    for each in fields(Limits)
    if each.metadata.get("off") is not None
}
BUILT_IN = {
    "street": """[defaults]
control_stops = "timepoints"
min_hold_s = 30
max_hold_s = 150
max_terminal_hold_s = 300
max_early_departure_s = 120
min_break_s = 180
max_trip_hold_s = 600
max_relief_lateness_s = 180
""",
    "published": '[defaults]\npriority = "regularity"\n'
    + "".join(f"{guard} = false\n" for guard in _OFF),
}
"""`street` is how agencies usually hold. `published` has no guards, as in the papers."""
_WORDS = get_args(ControlStops)
_LONGEST = (
    "max_hold_s",
    "max_terminal_hold_s",
    "max_stop_hold_s",
    "max_trip_hold_s",
    "max_early_departure_s",
)


def _false_or_number(value: object, number: Callable[[object], float]) -> object:
    return value if value is False else number(value)


def _setting(name: str, bounds: dict[str, Any]) -> Any:
    number: Any = Annotated[float, Field(**bounds)]
    return (Annotated[number, WrapValidator(_false_or_number)] if name in _OFF else number) | None


_SETTINGS: dict[str, Any] = {
    each.name: (_setting(each.name, each.metadata["bounds"]), None)
    for each in fields(Limits)
    if each.metadata
}
_Numbers: Any = create_model("_Numbers", __base__=Settings, **_SETTINGS)


def _word_or_ids(value: object, ids: Callable[[object], list[str]]) -> object:
    if not isinstance(value, str):
        return ids(value)
    if (word := value.strip().lower()) not in _WORDS:
        raise ValueError(f"expected a list of stop ids, or one of {', '.join(_WORDS)}")
    return word


def _priority(word: object) -> int:
    if (word := str(word).strip().lower()) not in PRIORITIES:
        raise ValueError(f"expected one of {', '.join(PRIORITIES)}")
    return PRIORITIES.index(word)


def _on_time(window_s: list[float]) -> list[float]:
    if len(window_s) != 2 or not -LONGEST_HOLD_S <= window_s[0] <= 0 < window_s[1] <= DAY_S:
        raise ValueError("expected the seconds early and the seconds late, such as [-120, 420]")
    return window_s


class _Table(_Numbers):
    priority: Annotated[int, PlainValidator(_priority)] | None = None
    on_time_s: Annotated[list[float], AfterValidator(_on_time)] | None = None
    control_stops: Annotated[list[StopId], WrapValidator(_word_or_ids)] | None = None
    hours: list[Annotated[Span, PlainValidator(_window)]] | None = None


class _Stop(Settings):
    max_hold_s: float = Field(ge=0, le=LONGEST_HOLD_S)


class _File(Settings):
    defaults: _Table = _Table()
    routes: dict[str, _Table] = Field(default_factory=dict)
    stops: dict[str, _Stop] = Field(default_factory=dict)


def read_limits(path: str | Path, network: Network) -> OperatingRules:
    """`path` may be a built-in name, unless a file has that name."""
    if str(path) in BUILT_IN and not Path(path).is_file():
        file = _File.model_validate(tomllib.loads(BUILT_IN[str(path)]))
    else:
        file = read_settings(Path(path), _File)
    if not file.model_fields_set:  # Or a file cut short would lift every limit on a reload.
        raise SettingsError(f"{path} is empty: for no limits, write the one line [defaults]")
    try:
        return _operating_rules(file, network)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def _operating_rules(file: _File, network: Network) -> OperatingRules:
    pickups: dict[str, set[str]] = {route.id: set() for route in network.routes}
    terminals: dict[str, set[str]] = {route.id: set() for route in network.routes}
    for pattern in network.patterns:
        route_id, served = (
            network.routes[pattern.route].id,
            zip(pattern.stops[:-1], pattern.pickup, strict=False),
        )
        pickups[route_id].update(network.stops[stop].id for stop, pickup in served if pickup)
        terminals[route_id].add(network.stops[pattern.stops[0]].id)
    if isinstance(file.defaults.control_stops, list):
        raise SettingsError(
            f"defaults.control_stops must be one of {', '.join(_WORDS)}: "
            "a list of stops belongs in a route's table"
        )
    if unknown := file.routes.keys() - pickups.keys():
        raise SettingsError(f"the network has no route_id {min(unknown)!r}")
    if unknown := file.stops.keys() - set().union(*pickups.values()):
        raise SettingsError(f"no route picks anybody up at stop_id {min(unknown)!r}")
    for route_id, table in file.routes.items():
        if isinstance(table.control_stops, list):
            _check_listed(route_id, table, pickups[route_id], terminals[route_id])

    stops = {stop_id: stop.max_hold_s for stop_id, stop in file.stops.items()}
    routes = {id_: _route_rules(file.defaults, file.routes.get(id_, _Table())) for id_ in pickups}
    for route_id, rules in routes.items():
        own = {
            f"max_hold_s of stop {id_!r}": stops[id_] for id_ in pickups[route_id] & stops.keys()
        }
        _check_agreement(
            f"route {route_id!r}" if route_id in file.routes else "defaults", rules, own, network
        )
    return OperatingRules(routes, _route_rules(file.defaults), stops)


def _route_rules(*tables: _Table) -> RouteRules:
    """A later table overrides an earlier one, a setting at a time."""
    given = {name: value for table in tables for name, value in table if value is not None}
    stops, hours = given.pop("control_stops", None), given.pop("hours", None)
    if "on_time_s" in given:
        given["on_time_from_s"], given["on_time_until_s"] = given.pop("on_time_s")
    return RouteRules(
        Limits(**{name: _OFF[name] if value is False else value for name, value in given.items()}),
        frozenset(stops) if isinstance(stops, list) else stops,
        None if hours is None else tuple(hours),
    )


def _check_listed(route_id: str, table: _Table, pickups: set[str], terminals: set[str]) -> None:
    listed = set(table.control_stops or ())
    if strangers := listed - pickups:
        raise SettingsError(
            f"route {route_id!r} picks nobody up at stop_id {min(strangers)!r}, "
            "so it cannot be a control stop"
        )
    for name in ("max_terminal_hold_s", "max_early_departure_s"):
        if getattr(table, name) and listed and listed.isdisjoint(terminals):
            raise SettingsError(
                f"route {route_id!r}: {name} contradicts control_stops, which has no terminal"
            )


def _check_agreement(
    table: str, rules: RouteRules, stops: dict[str, float], network: Network
) -> None:
    """A longest hold of 0 forbids holds on purpose. One under the shortest is a mistake."""
    if rules.control_stops == frozenset():  # The route is unadvised, and keeps its other settings.
        return
    limits = rules.limits
    longest = {name: getattr(limits, name) for name in _LONGEST} | stops
    if limits.max_hold_s == NONE and (
        rules.control_stops != "terminals" or limits.max_terminal_hold_s == NONE
    ):
        longest["the network's max_hold_s"] = network.holding.max_hold_s
    for name, longest_s in longest.items():
        if 0 < longest_s < limits.min_hold_s:
            raise SettingsError(
                f"{table}: min_hold_s ({limits.min_hold_s:g}) "
                f"contradicts {name} ({longest_s:g}), which is shorter"
            )
    if (
        rules.control_stops == "terminals"
        and limits.max_terminal_hold_s == limits.max_early_departure_s == 0
    ):
        raise SettingsError(
            f'{table}: control_stops = "terminals" contradicts max_terminal_hold_s = 0 '
            "with no max_early_departure_s"
        )


def dump_limits(rules: OperatingRules) -> str:
    """TOML that `read_limits` turns back into the rules that it gave."""
    routes = {id_: settings_of(own, rules.defaults) for id_, own in rules.routes.items()}
    tables = {
        "routes": {route_id: table for route_id, table in routes.items() if table},
        "stops": {stop_id: {"max_hold_s": most_s} for stop_id, most_s in rules.stops.items()},
    }
    given = {name: table for name, table in tables.items() if table}
    return tomlkit.dumps({"defaults": settings_of(rules.defaults), **given})


def settings_of(rules: RouteRules, base: RouteRules | None = None) -> dict[str, Any]:
    """Those that differ from `base`, or else from the defaults, as a file would give them."""
    base, stops, table = base or RouteRules(), rules.control_stops, dict[str, Any]()
    if stops is not None and stops != base.control_stops:
        table["control_stops"] = stops if isinstance(stops, str) else sorted(stops)
    if rules.hours is not None and rules.hours != base.hours:
        table["hours"] = [_window_text(span) for span in rules.hours]
    limits, usual = rules.limits, base.limits
    if limits.priority != usual.priority:
        table["priority"] = PRIORITIES[limits.priority]
    window_s = [limits.on_time_from_s, limits.on_time_until_s]
    if window_s != [usual.on_time_from_s, usual.on_time_until_s]:
        table["on_time_s"] = window_s
    for name in _SETTINGS:
        if (value := getattr(limits, name)) != getattr(usual, name):
            table[name] = False if value == _OFF.get(name) else value
    return table


def _window_text(span: Span) -> str:
    from_s, until_s = map(round, astuple(span))
    ends_s = from_s, until_s + round(DAY_S) * (from_s == until_s)
    return "-".join(f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in ends_s)


def _built_in(name: str) -> OperatingRules:
    """For any network."""
    defaults = _File.model_validate(tomllib.loads(BUILT_IN[name])).defaults
    return OperatingRules(defaults=_route_rules(defaults))


STREET, PUBLISHED_RULES = _built_in("street"), _built_in("published")
