"""The street as it runs today: no advice, and none of the operating rules that come with it."""

from unbunch.core.network_index import OperatingRules, RouteRules
from unbunch.core.tables import Limits

TODAY = "today"
"""Its name among the models of a comparison."""


def todays_rules(rules: OperatingRules) -> OperatingRules:
    """As the network was calibrated, and judged by the same priorities and windows as `rules`."""
    routes = {route_id: _judging_only(own) for route_id, own in rules.routes.items()}
    return OperatingRules(routes, _judging_only(rules.defaults))


def _judging_only(rules: RouteRules) -> RouteRules:
    limits = rules.limits
    return RouteRules(
        Limits(
            priority=limits.priority,
            on_time_from_s=limits.on_time_from_s,
            on_time_until_s=limits.on_time_until_s,
        )
    )
