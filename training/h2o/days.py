"""The fast simulator's days as the episodes of the online stage."""

from training.audit.calibration import Calibration, calibrate
from training.h2o.rollout import OnBatch
from training.offline.process import Batch, DecisionProcess, published_conditions
from training.simulator.simulation import Simulation
from training.simulator.stage import set_stage, stage_day
from unbunch.errors import TrainingError
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.options import DEMAND_LEVELS
from unbunch.scenarios.scenario import Scenario


class SimulatedDays:
    """Seeds count up from `first_seed`, and the demand levels take turns."""

    def __init__(self, scenario: Scenario, calibration: Calibration, first_seed: int) -> None:
        self._stage, self._calibration = set_stage(scenario), calibration
        self._first_seed = first_seed

    def __call__(self, number: int, on_batch: OnBatch) -> tuple[float, float]:
        scenario, seed = self._stage.scenario, self._first_seed + number
        wait_weight = scenario.network.holding.wait_weight
        day = draw_day(
            scenario, seed, published_conditions(DEMAND_LEVELS[seed % len(DEMAND_LEVELS)])
        )
        staged = calibrate(stage_day(self._stage, day, whole_seconds=True), self._calibration)
        simulation, times_s = Simulation(staged), list[float]()

        def decide(batch: Batch) -> None:
            times_s.append(batch.time_s)
            on_batch(batch.rows, batch.time_s, simulation.ledger.cost_s(batch.time_s, wait_weight))

        simulation.run_feed(DecisionProcess(day, decide).handle)
        if not times_s:
            raise TrainingError(f"no bus of {scenario.network.name!r} asks for a decision")
        return scenario.end_s, simulation.ledger.cost_s(scenario.end_s, wait_weight)
