"""One DQN from start to finish: a network and its embeddings in; a bundle and curves out."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch

from training.checkpoint import CHECKPOINT
from training.dqn.experience import Route
from training.dqn.learner import Dqn
from training.dqn.network import HOLDS_S, GreedyActor, Inputs, QNetwork, load_weights
from training.dqn.settings import Settings
from training.evaluation.specs import hash_network
from training.export import export_actor
from training.simulator.stage import set_stage
from unbunch.bundle.store import Bundle, read_bundle, write_bundle
from unbunch.core.transforms import PUBLISHED
from unbunch.embeddings.cache import Cache, find_cache, stop_table
from unbunch.errors import EmbeddingError, ModelError
from unbunch.network.model import Network
from unbunch.scenarios.scenario import prepare_scenario


@dataclass(frozen=True)
class Run:
    network: Network
    settings: Settings
    out: Path
    embeddings: str | None = None
    warm_start: str | None = None


class Sources(NamedTuple):
    """What a run's `warm_start` and `embeddings` name, in memory."""

    start: Bundle | None
    cache: Cache | None


def read_sources(run: Run) -> Sources:
    inputs = run.settings.inputs
    start, cache = read_bundle(run.warm_start) if run.warm_start else None, None
    if start and start.manifest.features != inputs.features:
        raise ModelError(f"{run.warm_start} is not a DQN with --inputs {inputs}")
    if inputs is Inputs.SEMANTIC:
        cache = find_cache(run.network, run.embeddings, start.manifest.basis if start else None)
        if cache is None:
            raise EmbeddingError("give --embeddings from `unbunch stops embed`, or other --inputs")
    elif run.embeddings:
        raise EmbeddingError(f"--inputs {inputs} reads no --embeddings")
    return Sources(start, cache)


def train_run(
    run: Run, on_day: Callable[[int], object] = lambda day: None, sources: Sources | None = None
) -> dict[str, float]:
    """Gives the last point of the curves. A worker on another machine needs `sources`."""
    network, settings, (start, cache) = run.network, run.settings, sources or read_sources(run)
    torch.set_num_threads(1)
    torch.manual_seed(settings.seed)
    q = QNetwork(settings.inputs, max(len(pattern.stops) for pattern in network.patterns))
    if start:
        load_weights(q, start)
        settings = replace(settings, first_epsilon=settings.last_epsilon)
    table = stop_table(network, cache)
    learner = Dqn(q, Route(set_stage(prepare_scenario(network)), table.vectors, settings))
    inputs = {
        "network": network.name,
        "network_sha256": hash_network(network).digest,
        "embeddings": table.describe(),
        "warm_start": start.manifest.digest if start else None,
    }
    learner.train(run.out / CHECKPOINT, inputs, on_day)
    learner.curves.write(run.out)
    features = settings.inputs.features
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
