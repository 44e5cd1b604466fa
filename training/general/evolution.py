"""Trains the small actor by antithetic evolution strategies (Salimans et al., arXiv:1703.03864).

Each pair of opposite perturbations runs on one and the same day, so the difference in Y between
them owes nothing to the luck of riders or traffic. Every generation draws new days.
"""

import hashlib
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from training.checkpoint import load_checkpoint, save_checkpoint
from training.general.weights import TRAINED_INPUTS, perturbation_scale, starting_weights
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
"""In log Y. A day's differences are scaled by their spread, so no wild day steers a step."""
CLOCKWORK_GAIN = -5.0
"""Fixed, so that punctual buses are left alone. Too few training days would teach it."""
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


@dataclass(frozen=True)
class Settings:
    generations: int = 800
    days: int = 96
    """Drawn for each generation."""
    pairs: int = 4
    """Of perturbations, on each day."""
    networks: int = 1000
    sigma: float = 0.02
    """Wider changes bias the actor toward holding too little."""
    sparse_sigma: float = 0.035
    """Where holds are few and long, a small change would drown in the luck of the day."""
    instruction_cost: float = 0.001
    """In log Y, for each hold a trip, where the rules have a shortest hold."""
    learning_rate: float = 0.006
    """Adam's, at the start. It falls to 0 along a cosine."""
    weight_decay: float = 0.02
    """Toward the starting weights."""
    seed: int = 0
    transforms: Transforms = field(default_factory=lambda: TRANSFORMS)

    def describe(self) -> dict[str, object]:
        """For a manifest, which has a place of its own for the transforms."""
        return {name: value for name, value in asdict(self).items() if name != "transforms"}

    def for_embeddings(self, generations: int) -> "Settings":
        """The last stage. What stops' roles can add is small, and its steps are too."""
        return replace(self, generations=generations, learning_rate=self.learning_rate / 4)


@dataclass(frozen=True)
class TrainingDistribution:
    """What the actor practises on."""

    draw: Callable[[np.random.Generator], tuple[StagedDay, Singles | None]]
    """A day, and its stops' embeddings."""
    trained: Flags
    """By weight. The others stay as they start."""
    max_hold_s: float = LONGEST_S


def evolve(
    settings: Settings,
    distribution: TrainingDistribution,
    checkpoint: Path,
    on_generation: Callable[[int, float], None] = lambda generation, change: None,
    start: Weights | None = None,
) -> tuple[Weights, list[float]]:
    """The trained weights, and each generation's mean change in log Y from no control."""
    scale = perturbation_scale() * distribution.trained
    start = start or starting_weights(np.random.default_rng(settings.seed))
    start, clockwork = start.widened(TRAINED_INPUTS), TRAINED_INPUTS.index("clockwork")
    start.parts.gain[clockwork], anchor = CLOCKWORK_GAIN, start.values
    Weights(scale, TRAINED_INPUTS).parts.gain[clockwork] = 0.0
    run = asdict(settings) | {"start": hashlib.sha256(anchor.tobytes()).hexdigest()[:12]}
    saved = load_checkpoint(checkpoint, run)
    state = saved["state"] if saved else np.zeros((3, len(anchor)))
    curve: list[float] = saved["curve"].tolist() if saved else []
    offset, momentum, energy = state  # From the starting weights, and Adam's two moments.

    def try_day(key: tuple[int, int]) -> tuple[Floats, float]:
        random = np.random.default_rng([settings.seed, *key])
        day, embeddings = distribution.draw(random)
        if not day.day.riders.count:
            return np.zeros(len(scale)), 0.0

        score = _objective(settings, distribution, day, embeddings)
        sparse = day.stage.scenario.network_index.sparse
        noise = random.standard_normal((settings.pairs, len(scale)))
        sigma = settings.sparse_sigma if sparse else settings.sigma
        tried = anchor + scale * (offset + sigma * np.stack([noise, -noise], axis=1))
        log_y = np.array([[score(Weights(one, TRAINED_INPUTS)) for one in pair] for pair in tried])
        difference = log_y[:, 0] - log_y[:, 1]
        difference /= math.hypot(np.sqrt(np.mean(difference**2)), LEAST_SPREAD)
        unheld = math.log(Simulation(day).run_rule(DEFAULT_RULES["none"]).y_s)
        return difference @ noise, float(log_y.mean()) - unheld

    # Threads suffice: the compiled simulator releases the interpreter's lock.
    with ThreadPoolExecutor(cores()) as pool:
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
                save_checkpoint(checkpoint, run, {"state": state, "curve": curve})
            on_generation(step, curve[-1])
    return Weights((anchor + scale * offset).astype(np.float32), TRAINED_INPUTS), curve


def gain_on_new_days(
    settings: Settings, distribution: TrainingDistribution, old: Weights, new: Weights, days: int
) -> float:
    """The mean fall in the objective, on days that `evolve` did not draw with these settings."""

    def gain(number: int) -> float:
        random = np.random.default_rng([settings.seed, settings.generations, number])
        day, embeddings = distribution.draw(random)
        score = _objective(settings, distribution, day, embeddings)
        return score(old) - score(new) if day.day.riders.count else 0.0

    with ThreadPoolExecutor(cores()) as pool:
        return sum(pool.map(gain, range(days))) / max(days, 1)


def _objective(
    settings: Settings,
    distribution: TrainingDistribution,
    day: StagedDay,
    embeddings: Singles | None,
) -> Callable[[Weights], float]:
    """Log Y on one day, plus the cost of the instructions."""
    instructs = any(limits.min_hold_s > 0 for limits in day.stage.scenario.network_index.limits)
    cost = settings.instruction_cost * instructs / len(day.buses)

    def score(weights: Weights) -> float:
        actor = weights, settings.transforms, embeddings, distribution.max_hold_s, EARLIEST_S
        simulation = Simulation(day).run_actor(*actor)
        return math.log(simulation.y_s) + cost * simulation.holds

    return score
