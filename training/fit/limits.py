"""The operating rules of a fit: its options for them, and the routes that they leave out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from unbunch.core.network_index import OperatingRules
from unbunch.core.tables import NONE
from unbunch.dispatch.cautions import settings_by_route
from unbunch.errors import NetworkError, SettingsError
from unbunch.network.checks import check_network
from unbunch.network.model import Network
from unbunch.scenarios import options


@dataclass(frozen=True)
class HoldingOptions:
    """Where and how long buses may be held, and what for."""

    limits: options.Limits = None
    control_stop: Annotated[list[str] | None, typer.Option(help="Hold only at these stop ids.")] = (
        None
    )
    max_hold: Annotated[
        float | None, typer.Option(min=1, help="The longest hold, in seconds. Default: 60.")
    ] = None
    wait_weight: Annotated[
        float | None,
        typer.Option(min=0.1, help="The weight of waiting, against riding. Default: 2."),
    ] = None

    def apply(self, network: Network) -> tuple[Network, OperatingRules]:
        network = with_holding(network, self.control_stop or (), self.max_hold, self.wait_weight)
        rules = options.rules_from(self.limits, network)
        _refuse_contradictions(network, rules, bool(self.control_stop), self.max_hold)
        return network, rules


def with_holding(
    network: Network, stop_ids: Sequence[str], max_hold_s: float | None, wait_weight: float | None
) -> Network:
    holding, index_of = network.holding, {stop.id: n for n, stop in enumerate(network.stops)}
    named = [stop_id.strip() for given in stop_ids for stop_id in _listed(given, index_of)]
    if unknown := [stop_id for stop_id in named if stop_id not in index_of]:
        raise NetworkError(
            f"there is no stop {unknown[0]!r} on these routes: ids are like {network.stops[0].id!r}"
        )
    holding = replace(
        holding,
        control_stops=tuple(sorted({index_of[each] for each in named})) or holding.control_stops,
        max_hold_s=holding.max_hold_s if max_hold_s is None else max_hold_s,
        wait_weight=holding.wait_weight if wait_weight is None else wait_weight,
    )
    network = replace(network, holding=holding)
    check_network(network)
    return network


def _listed(given: str, known: dict[str, int]) -> list[str]:
    return [given] if given in known else given.split(",")


def _refuse_contradictions(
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
