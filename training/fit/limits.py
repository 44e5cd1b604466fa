"""The operating rules of a fit: what contradicts them, whom they leave out, and their file."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from unbunch.core.network_index import OperatingRules
from unbunch.core.tables import NONE
from unbunch.dispatch.cautions import settings_by_route
from unbunch.dispatch.limits_file import dump_limits
from unbunch.errors import SettingsError
from unbunch.files import write_atomically
from unbunch.network.model import Network

LIMITS_FILE = "limits.toml"
HEADER = "# The rules that `unbunch fit` fitted the model under. Another fit here replaces them.\n"


def refuse_contradictions(
    network: Network, rules: OperatingRules, stops_given: bool, max_hold_s: float | None
) -> None:
    """`network` has the options' values, which the rules would silently override."""
    for route_id, given in settings_by_route(network, OperatingRules()).items():
        own = rules.of(route_id)
        if max_hold_s is not None and own.limits.max_hold_s not in (NONE, max_hold_s):
            raise SettingsError(
                f"--max-hold {max_hold_s:g} contradicts --limits, which gives route {route_id!r} "
                f"max_hold_s = {own.limits.max_hold_s:g}: leave one out"
            )
        if stops_given and own.control_stops not in (None, frozenset(given["control_stops"])):
            raise SettingsError(
                f"--control-stop contradicts --limits, which gives route {route_id!r} other "
                "control_stops: list the stops in a limits file instead"
            )


def leave_unadvised(
    network: Network, rules: OperatingRules, route_ids: Collection[str]
) -> OperatingRules:
    routes = {route.id: rules.of(route.id) for route in network.routes}
    unadvised = {id_: replace(routes[id_], control_stops=frozenset()) for id_ in route_ids}
    return replace(rules, routes=routes | unadvised)


def refuse_overwriting(folder: Path, limits: str | None) -> None:
    """Only a file that an earlier fit wrote, and that this one does not read, may be replaced."""
    path = folder / LIMITS_FILE
    if not path.exists():
        return
    read = limits is not None and Path(limits).exists() and path.samefile(limits)
    if read or not (path.is_file() and path.read_bytes().startswith(HEADER.encode())):
        raise SettingsError(
            f"fit would overwrite {path} with the rules that it fits under: move that file, "
            "or give another --out"
        )


def write_limits(folder: Path, rules: OperatingRules) -> None:
    write_atomically(folder / LIMITS_FILE, HEADER + dump_limits(rules))
