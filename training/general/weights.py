"""The small actor's weights: where training starts, how far each moves, and their ONNX file."""

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from training.simulator.actor import BASE_FEATURES, HIDDEN, Parts, Weights
from unbunch.arrays import Flags, Singles
from unbunch.bundle.inputs import EMBEDDING, INPUTS, POSITION, SPACING
from unbunch.bundle.store import Bundle
from unbunch.core.transforms import Transforms
from unbunch.policies import ActorPolicy

TRAINED_INPUTS = tuple(name for name in INPUTS if name not in (*SPACING, POSITION))
"""What a new actor reads: every input that is cheap and means the same on any route."""


def starting_weights(random: np.random.Generator) -> Weights:
    """The welfare rule, with hidden units that add almost nothing to it yet."""
    weights = Weights.zeros(TRAINED_INPUTS)
    parts, features = weights.parts, len(TRAINED_INPUTS) - len(EMBEDDING)
    parts.hidden[:features] = random.normal(0.0, 0.2, (features, HIDDEN))
    parts.output[:] = random.normal(0.0, 0.01, HIDDEN)
    parts.linear[TRAINED_INPUTS.index("welfare")] = 0.7
    parts.linear[TRAINED_INPUTS.index("no_follower")] = -1.0
    return weights


def perturbation_scale() -> Singles:
    """Hidden weights act only through small output weights, so they move further.

    So do the weights on features that are 0 for most buses.
    """
    scale = Weights.zeros(TRAINED_INPUTS)
    scale.values[:] = 1.0
    scale.parts.hidden[:] = scale.parts.hidden_bias[:] = 2.0
    occasional = ~np.isin(TRAINED_INPUTS, BASE_FEATURES + EMBEDDING)
    scale.parts.linear[occasional] = scale.parts.gain[occasional] = 3.0
    return scale.values


def reading_embeddings() -> Flags:
    """The weights that multiply a stop's embedding, and so do nothing at a neutral stop."""
    marks, rows = Weights.zeros(TRAINED_INPUTS), np.isin(TRAINED_INPUTS, EMBEDDING)
    marks.parts.hidden[rows] = marks.parts.linear[rows] = marks.parts.gain[rows] = 1.0
    return marks.values > 0


def linear_terms() -> Flags:
    """The weights of the linear term, of the gain, and on the hidden units' outputs."""
    marks = Weights.zeros(TRAINED_INPUTS)
    marks.parts.linear[:] = marks.parts.linear_bias[:] = marks.parts.gain[:] = 1.0
    marks.parts.output[:] = 1.0
    return marks.values > 0


def compiled_actor(policy: ActorPolicy) -> tuple[Weights, Transforms, Singles, float, float] | None:
    """The arguments of `Simulation.run_actor`. None for an actor that cannot be compiled."""
    if (weights := read_weights(policy.bundle)) is None:
        return None
    manifest = policy.bundle.manifest
    return (
        weights,
        policy.transforms,
        policy.stops.vectors,
        manifest.max_hold_s,
        manifest.max_early_s,
    )


def read_weights(bundle: Bundle) -> Weights | None:
    """From the ONNX file. None if the bundle holds another kind of actor."""
    stored = {t.name: to_array(t) for t in onnx.load_from_string(bundle.onnx).graph.initializer}
    inputs = bundle.manifest.features
    names = [name for name in Parts._fields if name != "gain" or name in stored]
    if not set(inputs) <= set(TRAINED_INPUTS) or not stored.keys() >= set(names):
        return None
    values = np.concatenate([stored[name].ravel() for name in names]).astype(np.float32)
    size = len(Weights.zeros(inputs).values) - len(inputs) * ("gain" not in stored)
    return Weights(values, inputs) if len(values) == size else None
