"""Reads the TOML file of limits, and checks it against the network."""

import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, WrapValidator, create_model

from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import DAY_S, Limits, Span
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
BUILT_IN = {"published": OperatingRules(defaults=RouteRules(Limits(**_OFF)))}
"""`published` has no guards, as in the papers."""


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


class _Shared(_Numbers):
    hours: list[Annotated[Span, PlainValidator(_window)]] | None = None


class _Route(_Shared):
    control_stops: list[StopId] | None = None


class _File(Settings):
    defaults: _Shared = _Shared()
    routes: dict[str, _Route] = Field(default_factory=dict)


def read_limits(path: str | Path, network: Network) -> OperatingRules:
    """`path` may be a built-in name, unless a file has that name."""
    if str(path) in BUILT_IN and not Path(path).is_file():
        return BUILT_IN[str(path)]
    file = read_settings(Path(path), _File)
    if not file.model_fields_set:  # Or a file cut short would lift every limit on a reload.
        raise SettingsError(f"{path} is empty: for no limits, write the one line [defaults]")
    pickups: dict[str, set[str]] = {route.id: set() for route in network.routes}
    for pattern in network.patterns:
        served = zip(pattern.stops[:-1], pattern.pickup, strict=False)
        stops = (network.stops[stop].id for stop, pickup in served if pickup)
        pickups[network.routes[pattern.route].id].update(stops)
    for route_id, route in file.routes.items():
        if route_id not in pickups:
            raise SettingsError(f"{path}: the network has no route_id {route_id!r}")
        if strangers := set(route.control_stops or ()) - pickups[route_id]:
            raise SettingsError(
                f"{path}: route {route_id!r} picks nobody up at stop_id {min(strangers)!r}, "
                "so it cannot be a control stop"
            )
    return OperatingRules(
        {id_: _route_rules(file.defaults, file.routes.get(id_, _Route())) for id_ in pickups},
        _route_rules(file.defaults),
    )


def _route_rules(*tables: _Shared) -> RouteRules:
    """A later table overrides an earlier one, a setting at a time."""
    given = {name: value for table in tables for name, value in table if value is not None}
    stops, hours = given.pop("control_stops", None), given.pop("hours", None)
    return RouteRules(
        Limits(**{name: _OFF[name] if value is False else value for name, value in given.items()}),
        None if stops is None else frozenset(stops),
        None if hours is None else tuple(hours),
    )
