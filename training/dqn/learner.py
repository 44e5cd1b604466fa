"""Deep Q-learning (Mnih et al. 2015), with one network and one memory for all buses.

In order: the Q-network, the environment, the learner, and a run that writes the bundle.
"""

import copy
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from training.checkpoint import CHECKPOINT, load_checkpoint, save_checkpoint
from training.curves import Curves
from training.dqn.settings import TIMES, DqnSettings, Preset, StopInputs
from training.evaluation.specs import hash_as_published, hash_network, scenario_of
from training.export import export_actor
from training.seeds import DAYS_PER_SEED
from training.simulator.simulation import Simulation
from training.simulator.stage import Stage, set_stage, stage_day
from training.torch_state import Parts, flatten, restore
from unbunch.arrays import Singles
from unbunch.bundle.inputs import SPACING, ActorInputs
from unbunch.bundle.store import Bundle, read_bundle, write_bundle
from unbunch.core.observation import Observation
from unbunch.core.transforms import PUBLISHED
from unbunch.embeddings.basis import TextBasis
from unbunch.embeddings.cache import FAMILY_BASIS_CACHE, Cache, find_cache, read_cache, stop_table
from unbunch.errors import EmbeddingError, ModelError, TrainingError
from unbunch.network.model import Network
from unbunch.network.spacing import SPACING as THRESHOLDS
from unbunch.results.measures import Measures, measure
from unbunch.scenarios.day import TRAINING_SEEDS, TUNING_SEEDS, draw_day
from unbunch.scenarios.scenario import Conditions

HOLDS_S = (0.0, 20.0, 40.0, 60.0)
HIDDEN = 64
CONDITIONS = Conditions(drained=True, events=("ready",))
"""The paper acts as a bus is about to depart."""
CHECK_EVERY, CHECK_DAYS = 5, 3
"""The curves come from the greedy policy, on the same few days each time. They select nothing."""


class QNetwork(nn.Module):
    def __init__(self, settings: DqnSettings, stops: int) -> None:
        """A stop's id is its position on the route, one-hot over `stops`."""
        super().__init__()
        self.stops = stops if settings.inputs is StopInputs.STOP_ID else 0
        self.bus_width = len(settings.preset.features)
        width = self.bus_width + (self.stops or len(settings.inputs.features))
        self.layers = nn.Sequential(
            nn.Linear(width, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, len(HOLDS_S)),
        )

    def forward(self, features: Tensor) -> Tensor:
        spacing, times, stop = features.tensor_split([len(SPACING), self.bus_width], 1)
        # Scaled so that each kind of stop input is about as long as the spacings are.
        stop = (stop == torch.arange(self.stops)).float() if self.stops else stop / 4
        q: Tensor = self.layers(torch.cat([2 * (spacing - 1), 2 * times, stop], 1))
        return q


class GreedyActor(nn.Module):
    def __init__(self, q: QNetwork) -> None:
        super().__init__()
        self.q = q

    def forward(self, features: Tensor) -> Tensor:
        q = self.q(features)
        # A Q that is not a number must not pass for a choice: the service has a fallback for it.
        hold_s: Tensor = torch.tensor(HOLDS_S)[q.argmax(1)] + 0 * q.sum(1)
        return hold_s


def load_weights(network: QNetwork, bundle: Bundle) -> None:
    """From the bundle's ONNX file, for a warm start."""
    stored = onnx.load_from_string(bundle.onnx).graph.initializer
    weights = {one.name.removeprefix("q."): torch.tensor(to_array(one)) for one in stored}
    try:
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except (KeyError, RuntimeError):
        raise ModelError(f"{bundle.path} is not a DQN with these --inputs") from None


def reward(before: Observation, hold_s: float, after: Observation, settings: DqnSettings) -> float:
    """A term for even gaps, a penalty for a new bunching, and a small cost of holding."""
    if settings.preset is Preset.PAPER:
        uneven = (abs(after.forward_spacing - 1.0) + abs(after.backward_spacing - 1.0)) / 2.0
    else:
        ahead = after.forward_headway_s / after.mean_headway_s
        behind = after.backward_headway_s / after.mean_headway_s
        # Equal gaps alone would let the whole fleet slow down together.
        uneven = abs(ahead - behind) + settings.drift_cost * (abs(ahead - 1) + abs(behind - 1))
        # A follower cannot speed up, so only this bus can close the gap behind it.
        uneven += settings.behind_cost * max(behind - ahead, 0.0)
        # The middle of a bunch has equal gaps too, and must be no better a place than its ends.
        uneven = min(uneven, 1.0) + max(1.0 - ahead, 0.0) + max(1.0 - behind, 0.0)
    bunching = settings.bunching_penalty * (_bunched(after) and not _bunched(before))
    return -uneven - bunching - settings.hold_cost * hold_s / HOLDS_S[-1]


def _bunched(observation: Observation) -> bool:
    return observation.has_leader and THRESHOLDS.is_bunched(
        observation.forward_headway_s, observation.mean_headway_s
    )


class ChosenAction(NamedTuple):
    observation: Observation
    state: Singles
    action: int


@dataclass(frozen=True)
class Environment:
    """Days in the fast simulator. A transition takes one bus from a stop to its next.

    A waiting bus may be advised again. Each of its answers at a stop then starts a transition to
    the next stop, and all are charged for the last, which is the hold that was kept.
    """

    stage: Stage
    embeddings: Singles
    settings: DqnSettings

    def run_day(self, seed: int, choose: Callable[[Singles], int]) -> tuple[Singles, Measures]:
        """A row for each transition: the action, the reward, the state and the next state."""
        scenario, features = self.stage.scenario, self.settings.features
        day = draw_day(scenario, seed, CONDITIONS)
        simulation = Simulation(stage_day(self.stage, day), spacing=True)
        answers: defaultdict[int, list[ChosenAction]] = defaultdict(list)
        rows, action, inputs = [], 0, ActorInputs(features, self.embeddings)
        while observation := simulation.ask(HOLDS_S[action]):
            earlier = answers[int(day.bus[simulation.clock.asking_run])]
            state = inputs([observation])
            if not observation.revising:
                for before, seen, chosen in earlier:
                    gained = reward(before, HOLDS_S[earlier[-1].action], observation, self.settings)
                    rows.append(np.concatenate([[chosen, gained], seen[0], state[0]]))
                earlier.clear()
            action = choose(state)
            earlier.append(ChosenAction(observation, state, action))
        transitions = np.array(rows, np.float32).reshape(len(rows), 2 + 2 * len(features))
        return transitions, measure(scenario, simulation.trace)


class Dqn:
    def __init__(self, network: QNetwork, environment: Environment) -> None:
        self.network, self.environment, self.settings = network, environment, environment.settings
        self.target = copy.deepcopy(network)
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True)
        self.memory = np.zeros((0, 2 + 2 * len(self.settings.features)), np.float32)
        self.curves = Curves()

    def train(
        self, checkpoint: Path, inputs: Mapping[str, Any], on_day: Callable[[int], object]
    ) -> None:
        """`inputs` names what it trains on, so that another run's checkpoint is refused."""
        settings, run = self.settings, asdict(self.settings) | dict(inputs)
        parts: Parts = {"network": self.network, "target": self.target, "adam": self.optimiser}
        if saved := load_checkpoint(checkpoint, run):
            restore(parts, saved)
            self.memory, self.curves.rows = saved["memory"], json.loads(str(saved["curves"]))
        else:
            self._check(0)
        for day in range(int(self.curves.rows[-1]["step"]), settings.days):
            random = np.random.default_rng([settings.seed, day])
            seed = TRAINING_SEEDS + DAYS_PER_SEED * settings.seed + day
            transitions, _ = self.environment.run_day(seed, partial(self.explore, random, day))
            self.memory = np.concatenate([self.memory, transitions])[-settings.memory :]
            if not len(self.memory):
                raise TrainingError("no bus of this network makes two decisions to learn from")
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate * (
                1 - day / settings.days
            )
            for update in range(day * settings.updates, (day + 1) * settings.updates):
                if update % settings.target_every == 0:
                    self.target.load_state_dict(self.network.state_dict())
                batch = self.memory[random.integers(len(self.memory), size=settings.batch)]
                self.curves.add(day + 1, {"loss": self.update(batch)})
            if (day + 1) % CHECK_EVERY == 0 or day + 1 == settings.days:
                self._check(day + 1)
                progress = {"memory": self.memory, "curves": json.dumps(self.curves.rows)}
                save_checkpoint(checkpoint, run, flatten(parts) | progress)
            on_day(day + 1)

    @torch.no_grad()
    def greedy(self, state: Singles) -> int:
        return int(self.network(torch.from_numpy(state)).argmax())

    def explore(self, random: np.random.Generator, day: int, state: Singles) -> int:
        at_random = random.random() < self.settings.epsilon(day)
        return int(random.integers(len(HOLDS_S))) if at_random else self.greedy(state)

    def update(self, batch: Singles) -> float:
        """Q(s, a) toward r + discount × max Q'(s'). A bus's day is cut off, and never ends."""
        rows = torch.from_numpy(batch)
        action, reward, (state, next_state) = (
            rows[:, :1].long(),
            rows[:, 1],
            rows[:, 2:].chunk(2, 1),
        )
        with torch.no_grad():
            goal = reward + self.settings.discount * self.target(next_state).amax(1)
        loss = huber_loss(self.network(state).gather(1, action)[:, 0], goal)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()
        return loss.item()

    def _check(self, day: int) -> None:
        for seed in range(TUNING_SEEDS, TUNING_SEEDS + CHECK_DAYS):
            transitions, measures = self.environment.run_day(seed, self.greedy)
            names = "headway_cv", "bunching_events", "wait_s", "y_s"
            figures = {name: float(getattr(measures, name)) for name in names}
            reward = float(transitions[:, 1].sum()) / max(len(transitions), 1)
            self.curves.add(day, {"reward": reward} | figures)
        self.curves.close_stretch(day)


@dataclass(frozen=True)
class DqnRun:
    network: Network
    settings: DqnSettings
    out: Path
    embeddings: str | None = None
    warm_start: str | None = None


class Sources(NamedTuple):
    """What a run's `warm_start` and `embeddings` name, in memory."""

    start: Bundle | None
    cache: Cache | None


def preset_of(warm_start: str | None) -> Preset:
    """The one that a warm start was trained with, or else the default."""
    features = read_bundle(warm_start).manifest.features if warm_start else TIMES
    return Preset.TIME if set(TIMES) <= set(features) else Preset.PAPER


def read_sources(run: DqnRun) -> Sources:
    inputs, preset = run.settings.inputs, run.settings.preset
    start, cache = read_bundle(run.warm_start) if run.warm_start else None, None
    if start and start.manifest.features != run.settings.features:
        raise ModelError(f"{run.warm_start} is not a DQN with --preset {preset} --inputs {inputs}")
    if inputs is StopInputs.SEMANTIC:
        cache = find_cache(run.network, run.embeddings, start.manifest.basis if start else None)
        if cache is None:
            raise EmbeddingError("give --embeddings from `unbunch stops embed`, or other --inputs")
        if not start and preset is Preset.TIME and isinstance(cache.basis, TextBasis):
            cache = find_cache(run.network, run.embeddings, read_cache(FAMILY_BASIS_CACHE).basis)
    elif run.embeddings:
        raise EmbeddingError(f"--inputs {inputs} reads no --embeddings")
    return Sources(start, cache)


def train_run(
    run: DqnRun, on_day: Callable[[int], object] = lambda day: None, sources: Sources | None = None
) -> dict[str, float]:
    """Gives the last point of the curves. A worker on another machine needs `sources`."""
    network, settings, (start, cache) = run.network, run.settings, sources or read_sources(run)
    torch.set_num_threads(1)
    torch.manual_seed(settings.seed)
    q = QNetwork(settings, max(len(pattern.stops) for pattern in network.patterns))
    if start:
        load_weights(q, start)
        settings = replace(settings, first_epsilon=settings.last_epsilon)
    table = stop_table(network, cache)
    hashed = (hash_as_published if settings.preset is Preset.PAPER else hash_network)(network)
    learner = Dqn(q, Environment(set_stage(scenario_of(hashed)), table.vectors, settings))
    inputs = {
        "network": network.name,
        "network_sha256": hashed.digest,
        "embeddings": table.describe(),
        "warm_start": start.manifest.digest if start else None,
    }
    learner.train(run.out / CHECKPOINT, inputs, on_day)
    learner.curves.write(run.out)
    features = settings.features
    write_bundle(
        run.out,
        export_actor(GreedyActor(q), learner.memory[-512:, 2 : 2 + len(features)].copy()),
        name="dqn",
        features=features,
        transforms=PUBLISHED["raw"],
        max_hold_s=HOLDS_S[-1],
        training={"learner": "DQN", **asdict(settings), **inputs},
        basis=cache.basis if cache else None,
    )
    return learner.curves.rows[-1]
