"""Adapts `general` to one network: first its transforms' constants, then its weights."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np

from training.fit.effort import DAYS, PAIRS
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
FLOOR_SHARES = (0.5, 0.75, 1.0)
RESERVES_S = (0.0, 20.0, 60.0)


def adapt(
    start: ActorPolicy,
    tuning: Sequence[StagedDay],
    generations: int,
    folder: Path,
    on_generation: Callable[[int, float], None],
) -> Bundle:
    """Training days are new ones, under the conditions of the `tuning` days."""
    stage, embeddings, general = tuning[0].stage, start.stops.vectors, read_weights(start.bundle)
    network, max_hold_s = stage.scenario.network, stage.scenario.network.holding.max_hold_s
    assert general is not None

    def y_s(transforms: Transforms) -> float:
        actor = general, transforms, embeddings, max_hold_s
        return sum(Simulation(day).run_actor(*actor).y_s for day in tuning)

    def draw(random: np.random.Generator) -> tuple[StagedDay, Singles]:
        conditions = tuning[int(random.integers(len(tuning)))].day.conditions
        seed = TRAINING_SEEDS + int(random.integers(2**40))
        return stage_day(stage, draw_day(stage.scenario, seed, conditions)), embeddings

    choices = (
        replace(
            start.transforms,
            floor_share=floor_share,
            balance_cap_s=max_hold_s,
            reserve_s=reserve_s,
            parent_reserve_s=min(reserve_s, start.transforms.parent_reserve_s),
        )
        for floor_share, reserve_s in product(FLOOR_SHARES, RESERVES_S)
    )
    settings = Settings(generations, DAYS, PAIRS, networks=1, transforms=min(choices, key=y_s))
    course = Course(draw, ~reading_embeddings() | bool(embeddings.any()), max_hold_s)
    weights, _ = evolve(settings, course, folder / "checkpoint.npz", on_generation, general)
    training = {name: value for name, value in asdict(settings).items() if name != "transforms"}
    return write_bundle(
        folder,
        export_weights(weights, max_hold_s),
        name=FITTED,
        features=start.bundle.manifest.features,
        transforms=settings.transforms,
        max_hold_s=max_hold_s,
        training={"network": network.name, "warm_start": start.label, **training},
        basis=start.bundle.manifest.basis,
    )
