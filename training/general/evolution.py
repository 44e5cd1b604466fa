"""Trains the small actor by antithetic evolution strategies (Salimans et al., arXiv:1703.03864).

Each pair of opposite perturbations runs on one and the same day, so the difference in Y between
them owes nothing to the luck of riders or traffic. Every generation draws new days.
"""

import io
import json
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from training.general.networks import draw_conditions, draw_network
from training.general.weights import perturbation_scale, starting_weights
from training.simulator.simulation import Simulation
from training.simulator.stage import Stage, set_stage, stage_day
from unbunch.arrays import Floats, Singles
from unbunch.core.rules import DEFAULT_RULES
from unbunch.core.transforms import Transforms
from unbunch.errors import TrainingError
from unbunch.files import write_atomically
from unbunch.scenarios.day import draw_day
from unbunch.scenarios.scenario import prepare_scenario
from unbunch.scenarios.seeds import TRAINING_SEEDS

LARGEST_DIFFERENCE = 0.03
"""In log Y. One rider stranded on a small network must not steer a whole generation."""
CHECKPOINT_EVERY = 10

TRANSFORMS = Transforms(floor_share=0.75, cutoff_fraction=2.0, reserve_s=20.0, count_scheduled=True)
"""No cut-off, since an all-day service needs control in the evening too."""


@dataclass(frozen=True)
class Settings:
    generations: int = 800
    days: int = 48
    """Drawn for each generation."""
    pairs: int = 8
    """Of perturbations, on each day."""
    networks: int = 1000
    sigma: float = 0.02
    learning_rate: float = 0.004
    """Adam's, at the start. It falls to 0 along a cosine."""
    weight_decay: float = 0.02
    """Toward the starting weights."""
    seed: int = 0
    transforms: Transforms = field(default_factory=lambda: TRANSFORMS)


def evolve(
    settings: Settings,
    checkpoint: Path,
    on_generation: Callable[[int, float], None] = lambda generation, change: None,
    start: Singles | None = None,
) -> tuple[Singles, list[float]]:
    """The trained weights, and each generation's mean change in log Y from no control."""
    scale = perturbation_scale()
    anchor = starting_weights(np.random.default_rng(settings.seed)) if start is None else start
    state, curve = _resume(checkpoint, settings, anchor)
    offset, momentum, energy = state

    @cache
    def stage(network: int) -> Stage:
        return set_stage(prepare_scenario(draw_network(TRAINING_SEEDS + network)))

    def try_day(key: tuple[int, int]) -> tuple[Floats, float]:
        random = np.random.default_rng([settings.seed, *key])
        staged, seed = stage(random.integers(settings.networks)), int(random.integers(2**40))
        seed += TRAINING_SEEDS
        day = stage_day(staged, draw_day(staged.scenario, seed, draw_conditions(seed)))
        noise = random.standard_normal((settings.pairs, len(scale)))
        tried = anchor + scale * (offset + settings.sigma * np.stack([noise, -noise], axis=1))
        log_y = np.log(
            [[Simulation(day).run_actor(w, settings.transforms).y_s for w in two] for two in tried]
        )
        difference = np.clip(log_y[:, 0] - log_y[:, 1], -LARGEST_DIFFERENCE, LARGEST_DIFFERENCE)
        unheld = math.log(Simulation(day).run_rule(DEFAULT_RULES["none"]).y_s)
        return difference @ noise, float(log_y.mean()) - unheld

    # Threads suffice: the compiled simulator releases the interpreter's lock.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for generation in range(len(curve), settings.generations):
            keys = [(generation, day) for day in range(settings.days)]
            gradients, changes = zip(*pool.map(try_day, keys), strict=True)
            gradient, step = np.mean(gradients, axis=0), generation + 1
            momentum += 0.1 * (gradient - momentum)
            energy += 0.01 * (gradient**2 - energy)
            move = momentum / (1 - 0.9**step) / (np.sqrt(energy / (1 - 0.99**step)) + 1e-12)
            cosine = (1 + math.cos(math.pi * generation / settings.generations)) / 2
            offset -= settings.learning_rate * cosine * (move + settings.weight_decay * offset)
            if not np.isfinite(offset).all():
                raise TrainingError(f"training diverged in generation {step}")
            curve.append(float(np.mean(changes)))
            if step % CHECKPOINT_EVERY == 0 or step == settings.generations:
                _save(checkpoint, settings, anchor, state, curve)
            on_generation(step, curve[-1])
    return (anchor + scale * offset).astype(np.float32), curve


def _save(
    path: Path, settings: Settings, anchor: Singles, state: Floats, curve: list[float]
) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, settings=json.dumps(asdict(settings)), anchor=anchor, state=state, curve=curve)
    write_atomically(path, buffer.getvalue())


def _resume(path: Path, settings: Settings, anchor: Singles) -> tuple[Floats, list[float]]:
    """The offset from the starting weights and Adam's two moments, and the curve so far."""
    if not path.exists():
        return np.zeros((3, len(anchor))), []
    try:
        with path.open("rb") as file, np.load(file) as saved:
            same = json.loads(str(saved["settings"])) == asdict(settings)
            if same and np.array_equal(saved["anchor"], anchor):
                return saved["state"], saved["curve"].tolist()
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise TrainingError(f"the checkpoint {path} is damaged: {error}") from error
    raise TrainingError(
        f"{path} is from a run with other settings: delete it, or use another --out"
    )
