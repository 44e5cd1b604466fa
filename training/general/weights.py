"""The small actor's weights: where training starts, which it moves, and their ONNX file."""

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from training.simulator.actor import CEILING, FLOOR, GAIN, HEADS, LINEAR, Weights
from unbunch.arrays import Flags, Singles
from unbunch.bundle.inputs import EMBEDDING, INPUTS, POSITION, SPACING
from unbunch.bundle.store import Bundle
from unbunch.core.transforms import Transforms
from unbunch.policies import ActorPolicy

TRAINED_INPUTS = tuple(name for name in INPUTS if name not in (*SPACING, POSITION))
"""What a new actor reads: every input that is cheap and means the same on any route."""
UNITS = 8
_CONDITIONS = ("regularity_first", "punctuality_first", "first_stop", "control_gap", "progress")
READ_BY = {
    GAIN: (
        *_CONDITIONS,
        *("log_headway", "load", "instability", "noise", "shared", "few_controls", "clockwork"),
        *("longest_hold", "shortest_hold", "ignored_share", "distrust", "provisional", "loss"),
        *("late_start_risk", "punctual_lateness", "timing_cost", "no_follower", "no_leader"),
        *("follower_not_started", "rate_ahead", "trip_allowance_used"),
    ),
    FLOOR: (
        *_CONDITIONS,
        *("too_early", "gaining_time", "time_lost_ahead", "welfare", "load", "timing_cost"),
        *("shortest_hold", "distrust", "punctual_earliness", "early_price"),
    ),
    CEILING: (
        *_CONDITIONS,
        *("room_here", "late_room", "late_price", "next_trip_price", "log_headway"),
        *("past_saving", "time_lost_ahead", "welfare", "late_start_risk"),
    ),
}
"""The heads that read only some inputs. Each weight left out makes the others train faster."""


def starting_weights(random: np.random.Generator) -> Weights:
    """The welfare rule, kept near the window of punctuality, with hidden units that cancel out."""
    weights = Weights.idle(TRAINED_INPUTS, UNITS)
    rows, columns = weights.rows, weights.columns
    rows[LINEAR, columns("welfare", "sparse_equalising", "no_follower")] = 1.0, 0.5, -1.0
    rows[LINEAR, columns("late_price", "early_price", "next_trip_price")] = -1.0, 0.5, -1.0
    rows[FLOOR, [*columns("too_early", "regularity_first"), -1]] = 1.0, -4.0, 1.0
    rows[CEILING, [*columns("room_here", "past_saving", "welfare"), -1]] = 1.0, 2.0, 0.5, 0.5
    rows[CEILING, columns("regularity_first")] = 15.0
    features = len(TRAINED_INPUTS) - len(EMBEDDING)
    rows[HEADS:, :features] = random.normal(0.0, 0.1, (UNITS // 2, features)).repeat(2, axis=0)
    weights.output[:] = np.tile([0.3, -0.3], UNITS // 2)
    return weights


def trained_weights(
    weights: Weights, *, heads: bool = True, hidden: bool = False, embeddings: bool = False
) -> Flags:
    """By weight. Those on a stop's embedding do nothing at a neutral stop, and are set apart."""
    on_embedding = np.isin([*weights.inputs, ""], EMBEDDING)
    marks = np.zeros(weights.rows.shape, np.bool_)
    if heads:
        marks[LINEAR] = ~on_embedding
        for head, names in READ_BY.items():
            marks[head] = np.isin([*weights.inputs, ""], [*names, ""])
    marks[HEADS:] = hidden & ~on_embedding
    marks[LINEAR] |= embeddings & on_embedding
    return marks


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
    inputs, output = bundle.manifest.features, stored.get("output")
    if output is None or output.ndim != 1 or not set(inputs) <= set(TRAINED_INPUTS):
        return None
    weights = Weights.idle(inputs, len(output))._replace(output=output)
    rows = weights.rows
    try:
        if "hidden" in stored:  # As release 0.1.0 wrote it, with no floor or ceiling.
            rows[LINEAR] = *stored["linear"], *stored["linear_bias"]
            rows[GAIN, :-1] = stored.get("gain", 0.0)
            rows[HEADS:, :-1], rows[HEADS:, -1] = stored["hidden"].T, stored["hidden_bias"]
        else:
            rows[:, :-1], rows[:, -1] = stored["weight"].T, stored["bias"]
    except (KeyError, ValueError):
        return None
    return weights
