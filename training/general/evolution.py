"""Trains the small actor by antithetic evolution strategies (Salimans et al., arXiv:1703.03864).

Each pair of opposite perturbations runs on one and the same day, so the difference between them
owes nothing to the luck of riders or traffic. Every generation draws new days.

The features overlap, and some are rarely on. So weights are not perturbed one by one, but along
the features' principal directions, scaled so that each changes the holds by as much as any other.
Directions in which the features do not vary, as most do not on one route, are left out.
"""

import hashlib
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from training.checkpoint import load_checkpoint, save_checkpoint
from training.simulator.actor import Weights
from training.simulator.simulation import Simulation
from training.simulator.stage import StagedDay
from unbunch.arrays import Flags, Floats, Singles
from unbunch.core.rules import DEFAULT_RULES
from unbunch.core.transforms import Transforms
from unbunch.errors import TrainingError
from unbunch.pool.local import cores

LONGEST_S, EARLIEST_S = 300.0, 180.0
"""The longest hold that a new actor proposes, and its earliest departure."""
LEAST_SPREAD = 0.002
"""In the log objective. A day's differences are divided by the root of their spread, so that a
day with much at stake counts for more, and no wild day steers a step."""
REACH = (1.0, 1.2, 2.0, 3.0)
"""How far each head is perturbed, beside the first. The bounds matter to few decisions."""
SAMPLED_DAYS, SAMPLED_DECISIONS = 4, 200
"""The directions come from so many generations' days, and so many decisions of each."""
CHECKPOINT_EVERY = 10

TRANSFORMS = Transforms(
    floor_share=0.9,
    balance_cap_s=LONGEST_S,
    cutoff_fraction=2.0,
    reserve_s=20.0,
    reserve_load_share=0.05,
    count_scheduled=True,
)
"""No cut-off, since an all-day service needs control in the evening too."""

TrainingDay = tuple[StagedDay, Singles | None]
"""With its stops' embeddings."""


@dataclass(frozen=True)
class EvolutionSettings:
    generations: int = 220
    days: int = 48
    """Drawn for each generation."""
    pairs: int = 4
    """Of perturbations, on each day."""
    sigma: float = 0.2
    """In minutes: how much a perturbation changes a hold. More biases the actor to hold less."""
    sparse_sigma: float = 0.4
    """Where holds are few and long, a small change would drown in the luck of the day."""
    learning_rate: float = 0.05
    """Adam's at the start, in the same unit. It falls to 0 along a cosine."""
    damping: float = 0.01
    """A direction whose features have less variance than this is left out."""
    weight_decay: float = 0.01
    """Toward the starting weights."""
    harm_cost: float = 0.0
    """What is added to the log objective, for each part by which Y is above no control's."""
    seed: int = 0
    transforms: Transforms = field(default_factory=lambda: TRANSFORMS)

    def describe(self) -> dict[str, object]:
        """For a manifest, which has a place of its own for the transforms."""
        return {name: value for name, value in asdict(self).items() if name != "transforms"}


@dataclass(frozen=True)
class TrainingDistribution:
    """What the actor practises on."""

    draw: Callable[[np.random.Generator], TrainingDay]
    trained: Flags
    """By weight. The others stay as they start."""
    max_hold_s: float = LONGEST_S


def evolve(
    settings: EvolutionSettings,
    distribution: TrainingDistribution,
    start: Weights,
    checkpoint: Path,
    on_generation: Callable[[int, float], None] = lambda generation, change: None,
) -> tuple[Weights, list[float]]:
    """The trained weights, and each generation's change in the log objective from no control."""
    if not settings.generations:
        return start, []
    run = asdict(settings) | {"start": hashlib.sha256(start.rows.tobytes()).hexdigest()[:12]}
    saved = load_checkpoint(checkpoint, run)
    directions = saved["directions"] if saved else _directions(settings, distribution, start)
    state = saved["state"] if saved else np.zeros((3, len(directions)))
    curve: list[float] = saved["curve"].tolist() if saved else []
    offset, momentum, energy = state  # Along the directions, and Adam's two moments.

    def moved(by: Floats) -> Weights:
        rows = start.rows.copy()
        rows[distribution.trained] += by.astype(np.float32) @ directions
        return start._replace(rows=rows)

    def try_day(key: tuple[int, int]) -> tuple[Floats, float]:
        random = np.random.default_rng([settings.seed, *key])
        day = distribution.draw(random)
        if not day[0].day.riders.count:
            return np.zeros(len(offset)), 0.0
        sparse = day[0].stage.scenario.network_index.sparse
        noise = random.standard_normal((settings.pairs, len(offset)))
        steps = (settings.sparse_sigma if sparse else settings.sigma) * np.stack([noise, -noise])
        unheld = _logs(Simulation(day[0]).run_rule(DEFAULT_RULES["none"]))
        tried = (moved(offset + step) for step in steps.reshape(-1, len(offset)))
        logs = [_logs(_run(settings, distribution, day, weights)) for weights in tried]
        objective, y = np.transpose(np.array(logs) - unheld).reshape(2, 2, -1)
        plus, minus = objective + settings.harm_cost * np.maximum(y, 0.0)
        difference = (plus - minus) / (np.mean((plus - minus) ** 2) + LEAST_SPREAD**2) ** 0.25
        return difference @ noise, float(objective.mean())

    # Threads suffice: the compiled simulator releases the interpreter's lock.
    with ThreadPoolExecutor(cores()) as pool:
        for generation in range(len(curve), settings.generations):
            keys = [(generation, day) for day in range(settings.days)]
            gradients, changes = zip(*pool.map(try_day, keys), strict=True)
            gradient, step = np.mean(gradients, axis=0), generation + 1
            momentum += 0.3 * (gradient - momentum)
            energy += 0.01 * (gradient**2 - energy)
            move = momentum / (1 - 0.7**step) / (np.sqrt(energy / (1 - 0.99**step)) + 1e-12)
            cosine = (1 + math.cos(math.pi * generation / settings.generations)) / 2
            offset -= settings.learning_rate * cosine * (move + settings.weight_decay * offset)
            if not np.isfinite(offset).all():
                raise TrainingError(f"training diverged in generation {step}")
            curve.append(float(np.mean(changes)))
            if step % CHECKPOINT_EVERY == 0 or step == settings.generations:
                arrays = {"state": state, "curve": curve, "directions": directions}
                save_checkpoint(checkpoint, run, arrays)
            on_generation(step, curve[-1])
    return moved(offset), curve


def _directions(
    settings: EvolutionSettings, distribution: TrainingDistribution, start: Weights
) -> Singles:
    """A row for each, over the trained weights. A head's together move it by about its REACH."""
    samples = []
    for number in range(SAMPLED_DAYS * settings.days):
        day = distribution.draw(np.random.default_rng([settings.seed, 2**31, number]))
        samples.append(_run(settings, distribution, day, start, SAMPLED_DECISIONS).sample)
    inputs = np.concatenate(samples, dtype=np.float64)
    moments, blocks = inputs.T @ inputs / max(len(inputs), 1), []
    for row, trained in enumerate(distribution.trained):
        variance, axes = np.linalg.eigh(moments[np.ix_(trained, trained)])
        kept = variance > settings.damping
        reach = REACH[row] if row < len(REACH) else 1.0
        scale = reach / np.sqrt((variance[kept] + settings.damping) * kept.sum())
        blocks.append((axes[:, kept] * scale).T)
    directions: Singles = block_diag(*blocks).astype(np.float32)
    return directions


def _logs(simulation: Simulation) -> tuple[float, float]:
    """Of the objective, and of Y."""
    return math.log(simulation.objective_s), math.log(simulation.y_s)


def _run(
    settings: EvolutionSettings,
    distribution: TrainingDistribution,
    day: TrainingDay,
    weights: Weights,
    sample: int = 0,
) -> Simulation:
    staged, embeddings = day
    return Simulation(staged).run_actor(
        weights, settings.transforms, embeddings, distribution.max_hold_s, EARLIEST_S, sample
    )
