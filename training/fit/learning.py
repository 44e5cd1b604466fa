"""Adapts `general` to one network: first its transforms' constants, then its weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.checkpoint import CHECKPOINT
from training.general.actor import export_weights
from training.general.evolution import (
    EARLIEST_S,
    EvolutionSettings,
    TrainingDistribution,
    evolve,
)
from training.general.weights import TRAINED_INPUTS, read_weights, trained_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay, stage_day, thinned
from unbunch.arrays import Singles
from unbunch.bundle.store import Bundle, write_bundle
from unbunch.core.transforms import Transforms
from unbunch.policies import ActorPolicy
from unbunch.scenarios.day import TRAINING_SEEDS, draw_day

FITTED = "fitted"
STEPS = EvolutionSettings(days=4, pairs=3, sigma=0.3, sparse_sigma=0.6, damping=0.05)
"""Few directions and wide steps: on few days, small changes drown in the luck of who catches which
bus."""
RATE = 0.01
"""The learning rate, over the root of the generations: few have no time to undo a wrong step."""
PARTLY_FOLLOWED = 0.25
"""The share of training days on which drivers ignore much of the advice."""
FLOOR_SHARES = (0.5, 0.75, 1.0)


def adapt(
    start: ActorPolicy,
    tuning: Sequence[StagedDay],
    generations: int,
    folder: Path,
    on_generation: Callable[[int], None],
) -> Bundle:
    """Training days are new ones, under the conditions of the `tuning` days."""
    stage, embeddings, general = tuning[0].stage, start.stops.vectors, read_weights(start.bundle)
    network, stops = stage.scenario.network, stage.scenario.network_index.pattern_stops
    max_hold_s = max(stop.max_hold_s for stop in stops)
    assert general is not None
    general = general.widened(TRAINED_INPUTS)

    def objective_s(transforms: Transforms) -> float:
        actor = general, transforms, embeddings, max_hold_s, EARLIEST_S
        return sum(Simulation(day).run_actor(*actor).objective_s for day in tuning)

    def draw(random: np.random.Generator) -> tuple[StagedDay, Singles]:
        conditions = tuning[int(random.integers(len(tuning)))].day.conditions
        if random.random() < PARTLY_FOLLOWED:
            compliance = conditions.compliance * random.uniform(0.4, 0.8)
            conditions = replace(conditions, compliance=compliance)
        seed = TRAINING_SEEDS + int(random.integers(2**40))
        return stage_day(stage, thinned(draw_day(stage.scenario, seed, conditions))), embeddings

    transforms = choose_transforms(start.transforms, max_hold_s, objective_s)
    rate = RATE * math.sqrt(generations)
    settings = replace(STEPS, generations=generations, learning_rate=rate, transforms=transforms)
    trained = trained_weights(general, embeddings=bool(embeddings.any()))
    distribution = TrainingDistribution(draw, trained, max_hold_s)
    weights, _ = evolve(
        settings, distribution, general, folder / CHECKPOINT, lambda done, _: on_generation(done)
    )
    training = {"network": network.name, "warm_start": start.label}
    return write_bundle(
        folder,
        export_weights(weights, max_hold_s),
        name=FITTED,
        features=weights.inputs,
        transforms=settings.transforms,
        max_hold_s=max_hold_s,
        max_early_s=EARLIEST_S,
        training=training | settings.describe(),
        basis=start.bundle.manifest.basis,
    )


def choose_transforms(
    start: Transforms, max_hold_s: float, score: Callable[[Transforms], float]
) -> Transforms:
    """First the floor, then the reserve, which must lower `score` to be kept."""
    bare = replace(start, balance_cap_s=max_hold_s, reserve_s=0.0, parent_reserve_s=0.0)
    floored = min((replace(bare, floor_share=share) for share in FLOOR_SHARES), key=score)
    reserved = replace(floored, reserve_s=start.reserve_s, parent_reserve_s=start.parent_reserve_s)
    return min(floored, reserved, key=score)
