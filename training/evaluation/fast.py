"""Runs any model in the fast simulator: compiled where it can be, else through the controller."""

from functools import lru_cache

from training.audit.calibration import Calibration, calibrate
from training.evaluation.jobs import Ground, scenario_of
from training.general.weights import read_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import Stage, StagedDay, set_stage, stage_day
from unbunch.control.decisions import Advisor
from unbunch.network.model import MAX_HOLD_S
from unbunch.policies import ActorPolicy, Policy, RulePolicy
from unbunch.results.trace import Trace
from unbunch.scenarios.day import Day


def staged_day(ground: Ground, day: Day, calibration: Calibration) -> StagedDay:
    """On SUMO's 1 s clock for every model, so that rounding is never part of a difference."""
    return calibrate(stage_day(_stage(ground), day, whole_seconds=True), calibration)


def run_fast(staged: StagedDay, policy: Policy, advise: Advisor) -> Trace:
    """`advise` is the controller of `policy`."""
    simulation = Simulation(staged)
    if isinstance(policy, RulePolicy):
        return simulation.run_rule(policy.rule).trace
    if isinstance(policy, ActorPolicy) and policy.bundle.manifest.max_hold_s == MAX_HOLD_S:
        weights = read_weights(policy.bundle)
        if weights is not None:
            return simulation.run_actor(weights, policy.transforms, policy.stops.vectors).trace
    return simulation.run_feed(advise).trace


@lru_cache(maxsize=1)
def _stage(ground: Ground) -> Stage:
    return set_stage(scenario_of(ground))
