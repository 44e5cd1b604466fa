"""Training days on one small line, where holding every bus plainly costs riders time."""

from tests.networks import line_network
from training.general.evolution import TrainingDistribution
from training.general.weights import linear_terms
from training.simulator.stage import set_stage, stage_day
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import Conditions, prepare_scenario


def calm_line():
    stage = set_stage(prepare_scenario(line_network()))

    def draw(random):
        day = draw_day(stage.scenario, int(random.integers(2**30)), Conditions(drained=True))
        return stage_day(stage, day), None

    return TrainingDistribution(draw, linear_terms())
