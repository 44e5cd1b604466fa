"""The two stages of `general`'s training, on drawn networks."""

from functools import cache

import numpy as np

from training.general.evolution import Course
from training.general.networks import draw_conditions, draw_network
from training.general.roles import draw_embeddings, with_even_demand
from training.general.weights import reading_embeddings
from training.simulator.stage import Stage, StagedDay, set_stage, stage_day
from unbunch.arrays import Singles
from unbunch.embeddings.cache import Cache
from unbunch.scenarios.day import TRAINING_SEEDS, draw_day
from unbunch.scenarios.scenario import prepare_scenario


def drawn_course(networks: int, vocabulary: Cache | None = None) -> Course:
    """With a `vocabulary`, stops have roles and only the weights on their embeddings are trained.

    Without, all the others are.
    """

    @cache
    def stage(network: int) -> Stage:
        return set_stage(prepare_scenario(draw_network(TRAINING_SEEDS + network)))

    @cache
    def assumed_stage(network: int) -> Stage:
        return set_stage(prepare_scenario(with_even_demand(stage(network).scenario.network)))

    def draw(random: np.random.Generator) -> tuple[StagedDay, Singles | None]:
        network, seed = int(random.integers(networks)), TRAINING_SEEDS + int(random.integers(2**40))
        staged, embeddings = stage(network), None
        day = draw_day(staged.scenario, seed, draw_conditions(seed))
        if vocabulary:
            embeddings = draw_embeddings(staged.scenario.network, vocabulary, random)
            staged = assumed_stage(network) if random.random() < 0.5 else staged
        return stage_day(staged, day), embeddings

    return Course(draw, reading_embeddings() == (vocabulary is not None))
