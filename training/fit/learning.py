"""Adapts `general` to one network: first its transforms' constants, then its weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.checkpoint import CHECKPOINT
from training.fit.effort import DAYS, PAIRS
from training.fit.transforms import choose_transforms
from training.general.actor import export_weights
from training.general.evolution import Course, Settings, evolve
from training.general.weights import read_weights, reading_embeddings
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay, stage_day
from unbunch.arrays import Singles
from unbunch.bundle.store import Bundle, write_bundle
from unbunch.core.transforms import Transforms
from unbunch.policies import ActorPolicy
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.seeds import TRAINING_SEEDS

FITTED = "fitted"
STEPS = Settings(days=DAYS, pairs=PAIRS, networks=1, sigma=0.05, learning_rate=0.01)
"""Wider than `general`'s: on few days, small changes drown in the luck of who catches which bus."""


def adapt(
    start: ActorPolicy,
    tuning: Sequence[StagedDay],
    generations: int,
    folder: Path,
    on_generation: Callable[[int, float], None],
) -> Bundle:
    """Training days are new ones, under the conditions of the drained `tuning` days.

    So the weights cannot learn to make last buses late. That is left to the reserve.
    """
    stage, embeddings, general = tuning[0].stage, start.stops.vectors, read_weights(start.bundle)
    network, max_hold_s = stage.scenario.network, stage.scenario.network.holding.max_hold_s
    assert general is not None
    drained = [staged.day.conditions for staged in tuning if staged.day.conditions.drained]

    def y_s(transforms: Transforms) -> float:
        actor = general, transforms, embeddings, max_hold_s
        return sum(Simulation(day).run_actor(*actor).y_s for day in tuning)

    def draw(random: np.random.Generator) -> tuple[StagedDay, Singles]:
        conditions = drained[int(random.integers(len(drained)))]
        seed = TRAINING_SEEDS + int(random.integers(2**40))
        return stage_day(stage, draw_day(stage.scenario, seed, conditions)), embeddings

    transforms = choose_transforms(start.transforms, max_hold_s, y_s)
    settings = replace(STEPS, generations=generations, transforms=transforms)
    course = Course(draw, ~reading_embeddings() | bool(embeddings.any()), max_hold_s)
    weights, _ = evolve(settings, course, folder / CHECKPOINT, on_generation, general)
    return write_bundle(
        folder,
        export_weights(weights, max_hold_s),
        name=FITTED,
        features=start.bundle.manifest.features,
        transforms=settings.transforms,
        max_hold_s=max_hold_s,
        training={"network": network.name, "warm_start": start.label, **settings.describe()},
        basis=start.bundle.manifest.basis,
    )
