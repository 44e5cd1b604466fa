"""Says where operating rules rest on a guess, or are not those that a model was fitted under."""

from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationError

from unbunch.core.network_index import OperatingRules
from unbunch.dispatch.limits_file import settings_of
from unbunch.network.model import Network
from unbunch.network.timetable import routes_without_blocks
from unbunch.policies import ActorPolicy, Policy, RulePolicy

FITTED_UNDER = "operating_rules"
"""The key, in a manifest's `training`, of what `settings_by_route` gave."""
ROUTES_NAMED = 10
_RECORD = TypeAdapter(dict[str, dict[str, JsonValue]])


def settings_by_route(network: Network, rules: OperatingRules) -> dict[str, dict[str, Any]]:
    """What applies on each route, whether a limits file or the network says it."""
    holding, served = network.holding, [set[int]() for _ in network.routes]
    for pattern in network.patterns:
        served[pattern.route].update(pattern.stops)
    found = {}
    for route, stops in zip(network.routes, served, strict=True):
        settings: dict[str, Any] = {"max_hold_s": holding.max_hold_s, "control_stops": "all"}
        if holding.control_stops is not None:
            chosen = stops.intersection(holding.control_stops)
            settings["control_stops"] = sorted(network.stops[stop].id for stop in chosen)
        capped = sorted(rules.stops.keys() & {network.stops[stop].id for stop in stops})
        caps = {f"max_hold_s of stop {stop_id!r}": rules.stops[stop_id] for stop_id in capped}
        found[route.id] = settings | settings_of(rules.of(route.id)) | caps
    return found


def changed_rules(policy: Policy, network: Network, rules: OperatingRules) -> list[str]:
    """A warning, if the policy's bundle records that it was fitted under other rules."""
    if not (fitted := _recorded(policy)):
        return []
    served = settings_by_route(network, rules)
    changed = {
        route_id: {name for name in now | then if now.get(name) != then.get(name)}
        for route_id, now in served.items()
        if (then := fitted.get(route_id, now)) != now
    }
    if not changed:
        return []
    names = ", ".join(sorted(set[str]().union(*changed.values())))
    return [
        f"the model was fitted under other values of {names} on {_routes(list(changed))}, so its "
        "report does not apply: serve it with the network.json and limits.toml that fit wrote, "
        "or fit again under these rules"
    ]


def inferred_turnarounds(network: Network, rules: OperatingRules) -> list[str]:
    """A caution if departures from terminals are advised on a route without vehicle blocks."""
    routes = [each for each in routes_without_blocks(network) if rules.of(each).terminal_dispatch]
    if not routes:
        return []
    return [
        f"Turnarounds are inferred on {_routes(routes)}, where trips have no block_id. Breaks, "
        "late starts and advice at terminals rest on that guess of each bus's next trip."
    ]


def _recorded(policy: Policy) -> dict[str, dict[str, JsonValue]]:
    if isinstance(policy, ActorPolicy):
        training = policy.bundle.manifest.training
    else:
        training = policy.training if isinstance(policy, RulePolicy) else {}
    try:
        return _RECORD.validate_python(training.get(FITTED_UNDER, {}))
    except ValidationError:  # `training` is free-form, and others may have used the key.
        return {}


def _routes(ids: list[str]) -> str:
    more = f" and {len(ids) - ROUTES_NAMED} more" * (len(ids) > ROUTES_NAMED)
    return f"route{'s' * (len(ids) > 1)} {', '.join(map(repr, ids[:ROUTES_NAMED]))}{more}"
