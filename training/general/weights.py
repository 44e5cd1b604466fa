"""The small actor's weights as one vector: its parts, its starting point, and its ONNX file."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from training.simulator.deciding import HIDDEN, OBSERVED, WEIGHTS, WIDTH
from unbunch.arrays import Flags, Singles
from unbunch.bundle.inputs import EMBEDDING
from unbunch.bundle.store import Bundle
from unbunch.core.features import FEATURES


class Parts(NamedTuple):
    """Views into the vector. The torch module, and so the ONNX file, use the same names."""

    hidden: Singles
    hidden_bias: Singles
    output: Singles
    linear: Singles
    linear_bias: Singles


def split(weights: Singles) -> Parts:
    hidden, *others = np.split(weights, np.cumsum([WIDTH * HIDDEN, HIDDEN, HIDDEN, WIDTH]))
    return Parts(hidden.reshape(WIDTH, HIDDEN), *others)


def starting_weights(random: np.random.Generator) -> Singles:
    """The welfare rule, with hidden units that add almost nothing to it yet."""
    weights = np.zeros(WEIGHTS, np.float32)
    parts = split(weights)
    parts.hidden[:OBSERVED] = random.normal(0.0, 0.2, (OBSERVED, HIDDEN))
    parts.output[:] = random.normal(0.0, 0.01, HIDDEN)
    parts.linear[FEATURES.index("welfare")] = 0.7
    parts.linear[FEATURES.index("no_follower")] = -1.0
    return weights


def perturbation_scale() -> Singles:
    """Hidden weights act on the hold only through small output weights, so they move further."""
    scale = np.ones(WEIGHTS, np.float32)
    parts = split(scale)
    parts.hidden[:] = parts.hidden_bias[:] = 2.0
    return scale


def reading_embeddings() -> Flags:
    """The weights that multiply a stop's embedding, and so do nothing at a neutral stop."""
    marks = np.zeros(WEIGHTS, np.float32)
    parts = split(marks)
    parts.hidden[OBSERVED:] = parts.linear[OBSERVED:] = 1.0
    return marks > 0


def read_weights(bundle: Bundle) -> Singles | None:
    """From the ONNX file. None if the bundle holds another kind of actor."""
    stored = {t.name: to_array(t) for t in onnx.load_from_string(bundle.onnx).graph.initializer}
    features = bundle.manifest.features
    if features not in (FEATURES, FEATURES + EMBEDDING) or not stored.keys() >= set(Parts._fields):
        return None
    given = np.concatenate([stored[name].ravel() for name in Parts._fields])
    present = ~reading_embeddings() | (features != FEATURES)
    if len(given) != present.sum():
        return None
    weights = np.zeros(WEIGHTS, np.float32)
    weights[present] = given
    return weights
