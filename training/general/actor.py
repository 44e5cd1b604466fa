"""Freezes the small actor to ONNX. `training/simulator/actor.py` has its formula."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from training.general.evolution import EARLIEST_S, LONGEST_S
from training.simulator.actor import HEADS, Weights
from unbunch.bundle.actor import INPUT, OUTPUT
from unbunch.core.features import UNIT_S

OPSET = 20


def export_weights(weights: Weights, max_hold_s: float = LONGEST_S) -> bytes:
    """`read_weights` finds them again by their names."""
    constants: dict[str, NDArray[Any]] = {
        "weight": weights.rows[:, :-1].T,
        "bias": weights.rows[:, -1],
        "output": weights.output,
        "sizes": np.array([1] * HEADS + [len(weights.output)], np.int64),
        "last_axis": np.array([1], np.int64),
        "unit_s": np.array(UNIT_S, np.float32),
        "least_s": np.array(-EARLIEST_S, np.float32),
        "most_s": np.array(max_hold_s, np.float32),
    }
    node = helper.make_node
    nodes = [
        node("Gemm", [INPUT, "weight", "bias"], ["levels"]),
        node("Split", ["levels", "sizes"], ["linear", "gain", "floor", "ceiling", "units"], axis=1),
        node("Relu", ["units"], ["active"]),
        node("Unsqueeze", ["output", "last_axis"], ["column"]),
        node("Gemm", ["active", "column", "linear"], ["evening"]),
        node("Relu", ["gain"], ["factor"]),
        node("Mul", ["evening", "factor"], ["hold"]),
        node("Max", ["hold", "floor"], ["floored"]),
        node("Min", ["floored", "ceiling"], ["bounded"]),
        node("Mul", ["bounded", "unit_s"], ["hold_s"]),
        node("Clip", ["hold_s", "least_s", "most_s"], ["clipped_s"]),
        node("Squeeze", ["clipped_s", "last_axis"], [OUTPUT]),
    ]
    graph = helper.make_graph(
        nodes,
        "small_actor",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", len(weights.inputs)])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch"])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    frozen: bytes = model.SerializeToString()
    return frozen
