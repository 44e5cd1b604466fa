"""Works out who gains from a model, and where: by route and by control stop."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from training.evaluation.fast import run_fast
from training.simulator.stage import Stage, set_stage, stage_day, thinned
from unbunch.arrays import Floats
from unbunch.core.network_index import OperatingRules
from unbunch.policies import Policy, load_policy
from unbunch.pool.local import cores
from unbunch.results.statistics import Estimate, estimate
from unbunch.scenarios.day import Day, draw_day
from unbunch.scenarios.scenario import Conditions, Scenario, prepare_scenario

STOPS_TRIED, STOPS_SHOWN = 8, 5


@dataclass(frozen=True)
class RouteSaving:
    """Minutes are rider-minutes saved in a day."""

    route: int
    riders: float
    waiting_min: float
    riding_min: float
    weighted_min: Estimate
    objective_min: Estimate
    """With what its change of punctuality is worth."""
    added_trip_s: float
    held_s: float
    """On each trip. An early departure counts by its size."""
    assumed: bool
    """Some of its riders are assumed, not counted."""

    @property
    def helps(self) -> bool:
        return (self.objective_min.low or 0.0) > 0


@dataclass(frozen=True)
class Savings:
    days: int
    routes: list[RouteSaving]
    weighted_min: Estimate
    stops: dict[int, Estimate]
    """Weighted minutes saved by holding only there, for the best few stops."""
    together_min: Estimate | None
    """By holding only at those."""


def find_savings(
    scenario: Scenario, policy: Policy, seeds: range, conditions: Conditions
) -> Savings:
    """In the fast simulator. A rider counts toward the route whose timetable brought them."""
    network, timetable, stage = scenario.network, scenario.timetable, set_stage(scenario)
    days = [draw_day(scenario, seed, conditions) for seed in seeds]
    none, weight = load_policy("none", network), network.holding.wait_weight
    before, _ = _run_days(stage, days, none)
    after, holds_s = _run_days(stage, days, policy)
    routes, overall = _route_savings(scenario, before, after)

    def only_at(stops: Sequence[int]) -> Floats:
        limited = set_stage(prepare_scenario(network, rules_holding_only_at(scenario, stops)))
        table, _ = _run_days(limited, days, policy)
        saved_min: Floats = (before - table)[:, :, 1:3].sum(axis=1) @ [weight, 1.0] / 60
        return saved_min

    stop = scenario.network_index.layout.stop[timetable.pattern_stop]
    held_s = np.bincount(stop, holds_s, len(network.stops))
    tried = [int(n) for n in np.argsort(-held_s, kind="stable")[:STOPS_TRIED] if held_s[n] > 0]
    alone = {n: estimate(only_at([n])) for n in tried}
    best = [n for n in sorted(tried, key=lambda n: -alone[n].mean) if alone[n].mean > 0]
    best = best[:STOPS_SHOWN]
    together = estimate(only_at(best)) if len(best) > 1 else None
    return Savings(len(days), routes, overall, {n: alone[n] for n in best}, together)


def best_route_savings(
    scenario: Scenario, policies: Sequence[Policy], seeds: range, conditions: Conditions
) -> list[RouteSaving]:
    """Those of the policy that saves the most on all routes together."""
    stage = set_stage(scenario)
    days = [thinned(draw_day(scenario, seed, conditions)) for seed in seeds]
    before, *after = (
        _run_days(stage, days, policy)[0]
        for policy in (load_policy("none", scenario.network), *policies)
    )
    savings = (_route_savings(scenario, before, each)[0] for each in after)
    return max(savings, key=lambda routes: sum(route.objective_min.mean for route in routes))


def _route_savings(
    scenario: Scenario, before: Floats, after: Floats
) -> tuple[list[RouteSaving], Estimate]:
    """And the weighted minutes of all routes. The arrays are `_by_route`'s tables, by day."""
    network = scenario.network
    waiting_min, riding_min = ((before - after)[:, :, column] / 60 for column in (1, 2))
    weighted_min = network.holding.wait_weight * waiting_min + riding_min
    cost_min = before[:, :, 1:3].sum(axis=1) @ [network.holding.wait_weight, 1.0] / 60
    objective_min = weighted_min + cost_min[:, None] * (before - after)[:, :, 5]
    assumed = {p.route for p in network.patterns if p.demand.source == "assumed"}
    routes = [
        RouteSaving(
            route=n,
            riders=float(after[:, n, 0].mean()),
            waiting_min=float(waiting_min[:, n].mean()),
            riding_min=float(riding_min[:, n].mean()),
            weighted_min=estimate(weighted_min[:, n]),
            objective_min=estimate(objective_min[:, n]),
            added_trip_s=float((after - before)[:, n, 3].mean()),
            held_s=float(after[:, n, 4].mean()),
            assumed=n in assumed,
        )
        for n in sorted({network.patterns[each].route for each in scenario.timetable.pattern})
    ]
    return routes, estimate(weighted_min.sum(axis=1))


def rules_holding_only_at(scenario: Scenario, stops: Sequence[int]) -> OperatingRules:
    """Each route keeps its limits, and those of its control stops that are among `stops`."""
    network, tables, rules = scenario.network, scenario.network_index, scenario.rules
    kept: list[set[str]] = [set() for _ in network.routes]
    for pattern, at in zip(tables.layout.pattern, tables.pattern_stops, strict=True):
        if at.control and at.stop in stops:
            kept[network.patterns[pattern].route].add(network.stops[at.stop].id)
    routes = {
        route.id: replace(rules.of(route.id), control_stops=frozenset(stop_ids))
        for route, stop_ids in zip(network.routes, kept, strict=True)
    }
    return replace(rules, routes=routes)


def _run_days(stage: Stage, days: Sequence[Day], policy: Policy) -> tuple[Floats, Floats]:
    """Each day's table by route, and all the days' holds by visit."""
    with ThreadPoolExecutor(cores()) as pool:
        tables, holds_s = zip(
            *pool.map(lambda day: _by_route(stage, day, policy), days), strict=True
        )
    return np.array(tables), np.sum(holds_s, axis=0)


def _by_route(stage: Stage, day: Day, policy: Policy) -> tuple[Floats, Floats]:
    """By route: boardings, waiting, riding, a trip's time and holds, and the cost of lateness.

    Then holds by visit.
    """
    scenario, staged = stage.scenario, stage_day(stage, day)
    network, first = scenario.network, scenario.timetable.first_visit
    trace = run_fast(staged, policy)
    route = np.array([pattern.route for pattern in network.patterns])
    of_leg, of_run = route[day.riders.pattern[staged.order]], route[scenario.timetable.pattern]
    trip_s = trace.arrival_s[first[1:] - 1] - trace.departure_s[first[:-1]]
    hold_s = np.abs(np.nan_to_num(trace.hold_s))
    held_s = np.add.reduceat(hold_s, first[:-1])
    table = np.zeros((len(network.routes), 6))
    lateness = stage.objective.lateness(trace.departure_s)
    of_judged = of_run[scenario.timetable.run[stage.objective.judged]]
    for n in np.unique(of_run):
        ledger, ran = trace.ledger.of(of_leg == n), (of_run == n) & ~np.isnan(trip_s)
        times_s = ledger.waiting_s(scenario.end_s), ledger.riding_s(scenario.end_s)
        by_trip_s = (each[ran].sum() / max(ran.sum(), 1) for each in (trip_s, held_s))
        table[n] = len(ledger.start_s), *times_s, *by_trip_s, lateness[of_judged == n].sum()
    return table, hold_s
