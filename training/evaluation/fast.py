"""Runs any model in the fast simulator: compiled where it can be, else through the controller."""

from collections.abc import Iterable
from functools import lru_cache

from training.audit.calibration import Calibration, calibrate
from training.evaluation.specs import EpisodeSpec, HashedNetwork, scenario_of
from training.general.weights import compiled_actor
from training.simulator.simulation import Simulation
from training.simulator.stage import Stage, StagedDay, set_stage, stage_day, thinned
from unbunch.control.controller import Controller
from unbunch.control.decisions import Advisor
from unbunch.policies import ActorPolicy, Policy, RulePolicy
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day, draw_day


def staged_day(hashed: HashedNetwork, day: Day, calibration: Calibration) -> StagedDay:
    """On SUMO's 1 s clock for every model, so that rounding is never part of a difference."""
    return calibrate(stage_day(_stage(hashed), day, whole_seconds=True), calibration)


def staged_days(
    hashed: HashedNetwork,
    specs: Iterable[EpisodeSpec],
    calibration: Calibration,
    *,
    thin: bool = False,
) -> list[StagedDay]:
    days = (draw_day(scenario_of(hashed), *spec) for spec in specs)
    return [staged_day(hashed, thinned(day) if thin else day, calibration) for day in days]


@lru_cache(maxsize=1)
def episode_day(hashed: HashedNetwork, spec: EpisodeSpec, calibration: Calibration) -> StagedDay:
    """Every model's episode on one day comes in a row."""
    return staged_days(hashed, [spec], calibration)[0]


def run_fast(staged: StagedDay, policy: Policy, advise: Advisor | None = None) -> Trace:
    """`advise` is the controller of `policy`, where the caller has one."""
    simulation = Simulation(staged)
    if isinstance(policy, RulePolicy):
        return simulation.run_rule(policy.rule).trace
    if isinstance(policy, ActorPolicy) and (actor := compiled_actor(policy)):
        return simulation.run_actor(*actor).trace
    scenario = staged.stage.scenario
    advise = advise or Controller(scenario.network, policy, limits=scenario.rules).handle
    return simulation.run_feed(advise).trace


@lru_cache(maxsize=1)
def _stage(hashed: HashedNetwork) -> Stage:
    return set_stage(scenario_of(hashed))
