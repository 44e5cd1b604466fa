"""Where to hold: terminals, timepoints and every stop compared, and each line's control stops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from training.evaluation.jobs import Job
from training.evaluation.specs import EpisodeSpec, Simulator
from training.fit.stages import Stages
from unbunch.core.network_index import ControlStops, OperatingRules
from unbunch.network.model import Network, Stop
from unbunch.results.charts import busiest_patterns, line_name
from unbunch.results.comparison import NO_CONTROL
from unbunch.results.measures import Episode
from unbunch.results.objective import COUNTED_HOLD_S
from unbunch.scenarios.scenario import Scenario

PLACES: dict[ControlStops, str] = {
    "terminals": "Terminals only",
    "timepoints": "Timepoints",
    "all": "Every stop",
}


@dataclass(frozen=True)
class ControlStop:
    stop: Stop
    held_share: float
    """Of the line's departures from it, those that were held or sent early."""


def plan_places(
    stages: Stages, network: Network, model: str, specs: Sequence[EpisodeSpec]
) -> list[list[Job]]:
    """For each of PLACES, at the usual demand.

    Each has its own baseline, since dispatch from terminals can link a bus's trips.
    """
    usual = [spec for spec in specs if spec.conditions.demand == 1]
    there = (replace(stages, rules=rules_holding_at(network, stages.rules, p)) for p in PLACES)
    return [each.plan(network, [NO_CONTROL, model], Simulator.FAST, usual) for each in there]


def rules_holding_at(
    network: Network, rules: OperatingRules, place: ControlStops
) -> OperatingRules:
    """A route with no control stops stays unadvised."""
    routes = {route.id: rules.of(route.id) for route in network.routes}
    moved = {
        route_id: replace(own, control_stops=place)
        for route_id, own in routes.items()
        if own.control_stops != frozenset()
    }
    return replace(rules, routes=routes | moved)


def control_stops_by_line(
    scenario: Scenario, episodes: Sequence[Episode]
) -> list[tuple[str, list[ControlStop]]]:
    """Each advised line's name, and its control stops in the order of its main pattern first."""
    network, tables, at = scenario.network, scenario.network_index, scenario.timetable.pattern_stop
    layout = tables.layout
    left = np.bincount(at, sum(~np.isnan(e.departure_s) for e in episodes), len(layout.stop))
    changed = sum(np.abs(episode.hold_s) >= COUNTED_HOLD_S for episode in episodes)
    held = np.bincount(at, changed, len(layout.stop))
    control = np.array([stop.control for stop in tables.pattern_stops]) & (left > 0)
    lines = []
    for main in sorted(busiest_patterns(scenario, len(layout.lines)), key=lambda n: layout.line[n]):
        own = np.flatnonzero(control & (layout.line[layout.pattern] == layout.line[main]))
        own = own[np.argsort(layout.pattern[own] != main, kind="stable")]
        calls = {stop: own[layout.stop[own] == stop] for stop in layout.stop[own].tolist()}
        stops = [
            ControlStop(network.stops[stop], float(held[here].sum() / left[here].sum()))
            for stop, here in calls.items()
        ]
        lines += [(line_name(network, main), stops)] if stops else []
    return lines
