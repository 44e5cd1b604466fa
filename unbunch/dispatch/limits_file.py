"""Reads the TOML file of limits, and checks it against the network."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainValidator

from unbunch.dispatch.limits import Limits, RouteLimits
from unbunch.errors import SettingsError
from unbunch.network.model import Network
from unbunch.settings_file import Settings, read_settings

DAY_S = 86_400
_CLOCK = r"\s*([0-3]?[0-9]):([0-5][0-9])(?::([0-5][0-9]))?\s*"
_WINDOW = re.compile(f"{_CLOCK}[-\N{EN DASH}]{_CLOCK}")


def _window(text: object) -> tuple[int, int]:
    """A time past 24:00, as GTFS writes it, is that hour of the next morning."""
    if not isinstance(text, str) or not (found := _WINDOW.fullmatch(text)):
        raise ValueError('expected a span on the 24-hour clock, such as "06:30-19:00"')
    parts = list(map(int, found.groups("0")))
    from_s, until_s = (3600 * h + 60 * m + s for h, m, s in (parts[:3], parts[3:]))
    if from_s == until_s or until_s - from_s > DAY_S:
        raise ValueError("a span must be longer than nothing, and at most 24 hours")
    return from_s % DAY_S, until_s % DAY_S


Seconds = Annotated[float, Field(ge=0, le=DAY_S)]
StopId = Annotated[str, BeforeValidator(lambda id_: str(id_) if type(id_) is int else id_)]


class _Shared(Settings):
    max_stop_hold_s: Seconds | None = None
    max_trip_hold_s: Seconds | None = None
    max_lateness_s: Annotated[float, Field(ge=-DAY_S, le=DAY_S)] | None = None
    min_layover_s: Seconds | None = None
    hours: list[Annotated[tuple[int, int], PlainValidator(_window)]] | None = None


class _Route(_Shared):
    control_stops: list[StopId] | None = None


class _File(Settings):
    defaults: _Shared = _Shared()
    routes: dict[str, _Route] = Field(default_factory=dict)


def read_limits(path: str | Path, network: Network) -> Limits:
    file = read_settings(Path(path), _File)
    if not file.model_fields_set:  # Or a file cut short would lift every limit on a reload.
        raise SettingsError(f"{path} is empty: for no limits, write the one line [defaults]")
    pickups: dict[str, set[str]] = {route.id: set() for route in network.routes}
    for pattern in network.patterns:
        calls = zip(pattern.stops[:-1], pattern.pickup, strict=False)
        stops = (network.stops[stop].id for stop, pickup in calls if pickup)
        pickups[network.routes[pattern.route].id].update(stops)
    for route_id, route in file.routes.items():
        if route_id not in pickups:
            raise SettingsError(f"{path}: the network has no route_id {route_id!r}")
        if strangers := set(route.control_stops or ()) - pickups[route_id]:
            raise SettingsError(
                f"{path}: route {route_id!r} picks nobody up at stop_id {min(strangers)!r}, "
                "so it cannot be a control stop"
            )

    limits = {}
    for route_id in pickups:
        tables = file.defaults, file.routes.get(route_id, _Route())
        if given := {name: value for table in tables for name, value in table if value is not None}:
            for name, kind in (("control_stops", frozenset), ("hours", tuple)):
                if name in given:
                    given[name] = kind(given[name])
            limits[route_id] = RouteLimits(**given)
    return limits
