"""Training days on one small line, where holding every bus plainly costs riders time."""

import numpy as np

from tests.networks import line_network
from training.general.evolution import TrainingDistribution
from training.general.weights import starting_weights, trained_weights
from training.simulator.actor import HEADS, LINEAR, Weights
from training.simulator.stage import set_stage, stage_day
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def holding(minutes):
    """An actor that holds every bus for so long."""
    weights = starting_weights(np.random.default_rng(0))
    weights.rows[:HEADS] = Weights.idle(weights.inputs).rows
    weights.rows[LINEAR, -1] = minutes
    return weights


def calm_line():
    stage = set_stage(prepare_scenario(line_network()))

    def draw(random):
        day = draw_day(stage.scenario, int(random.integers(2**30)), Conditions(drained=True))
        return stage_day(stage, day), None

    return TrainingDistribution(draw, trained_weights(holding(0.0)))
