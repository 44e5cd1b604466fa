"""Runs one day under one behaviour policy, and records its decisions with their costs."""

from dataclasses import dataclass

import numpy as np

from training.evaluation.specs import Simulator
from training.offline.behaviours import BEHAVIOURS
from training.offline.process import Batch, DecisionProcess
from training.offline.trajectory import Trajectory
from unbunch.bundle.batch import ACTION, action_of
from unbunch.control.decisions import Advisor
from unbunch.core.limits import limit_s
from unbunch.errors import TrainingError
from unbunch.results.trace import Ledger
from unbunch.scenarios.day import Day


@dataclass(frozen=True)
class Account:
    """An episode's totals: Y = (`opening_cost_s` + the decisions' costs) / `riders`."""

    riders: int
    opening_cost_s: float
    """Before the first decision."""
    y_s: float
    """From the ledger itself."""
    teleports: int


def record_day(day: Day, behaviour: str, simulator: Simulator) -> tuple[Trajectory, Account]:
    batches: list[Batch] = []
    level = round(100 * day.conditions.demand)
    random = np.random.default_rng([day.seed, level, *behaviour.encode()])

    def decide(batch: Batch) -> None:
        holds_s = [limit_s(s, BEHAVIOURS[behaviour](s, random)) for s in batch.observations]
        batch.rows[:, ACTION] = [action_of(hold_s) for hold_s in holds_s]
        batches.append(batch)

    ledger, teleports = _simulate(day, DecisionProcess(day, decide).handle, simulator)
    if not batches:
        raise TrainingError(f"no bus of {day.scenario.network.name!r} asks for a decision")
    end_s, wait_weight = day.scenario.end_s, day.scenario.network.holding.wait_weight
    rows = np.concatenate([batch.rows for batch in batches])
    times_s = np.array([*(batch.time_s for batch in batches for _ in batch.rows), end_s])
    costs_s = ledger.cost_curve_s(times_s, wait_weight)
    terminal = np.arange(len(rows)) == len(rows) - 1
    y_s = ledger.y_s(end_s, wait_weight)
    account = Account(ledger.started(end_s), float(costs_s[0]), y_s, teleports)
    return Trajectory(rows, np.diff(costs_s), np.diff(times_s), terminal), account


def _simulate(day: Day, advise: Advisor, simulator: Simulator) -> tuple[Ledger, int]:
    # Each simulator has an extra of its own, so only the one that is used is imported.
    if simulator is Simulator.SUMO:
        from sumo_bridge.episode import run_day

        run = run_day(day, advise)
        return run.trace.ledger, run.teleports
    from training.simulator.simulation import Simulation
    from training.simulator.stage import set_stage, stage_day

    staged = stage_day(set_stage(day.scenario), day, whole_seconds=True)
    return Simulation(staged).run_feed(advise).ledger, 0
