"""Tiny real ONNX bundles. Each function writes one to `folder` and returns its path as text."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from unbunch.bundle.store import write_bundle
from unbunch.core.transforms import PAPER

GAPS = ("backward_gap", "forward_gap")


def linear_bundle(folder, weights=None, bias_s=20.0, transforms=PAPER, name="tiny"):
    """bias + weights · features, within 0-60 s. By default, longer for a bunched bus."""
    weights = {"backward_gap": 10.0, "forward_gap": -10.0} if weights is None else weights
    nodes = [
        helper.make_node("MatMul", ["features", "weights"], ["sum"]),
        helper.make_node("Add", ["sum", "bias"], ["free"]),
        helper.make_node("Clip", ["free", "low", "high"], ["proposal_s"]),
    ]
    constants = {"weights": list(weights.values()), "bias": bias_s, "low": 0.0, "high": 60.0}
    return bundle_of(folder, onnx_of(nodes, constants, len(weights)), weights, transforms, name)


def constant_bundle(folder, proposal_s=40.0, transforms=PAPER):
    return linear_bundle(folder, {"load": 0.0}, proposal_s, transforms)


def nan_bundle(folder):
    """Loads, but gives NaN wherever the forward headway is below the mean. Otherwise a few s."""
    nodes = [
        helper.make_node("MatMul", ["features", "weights"], ["sum"]),
        helper.make_node("Sqrt", ["sum"], ["proposal_s"]),
    ]
    return bundle_of(folder, onnx_of(nodes, {"weights": [0.0, 1.0]}))


def failing_bundle(folder):
    """Loads, but raises wherever the forward headway is well below the mean. Otherwise 10 s."""
    nodes = [
        helper.make_node("MatMul", ["features", "weights"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["shortfall"]),
        helper.make_node("Cast", ["shortfall"], ["index"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "index"], ["proposal_s"]),
    ]
    return bundle_of(folder, onnx_of(nodes, {"weights": [0.0, -10.0], "table": [10.0]}))


def onnx_of(nodes, constants, width=2, batch="batch"):
    graph = helper.make_graph(
        nodes,
        "actor",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [batch, width])],
        [helper.make_tensor_value_info("proposal_s", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.array(v, np.float32), name) for name, v in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return model.SerializeToString()


def bundle_of(folder, onnx, features=GAPS, transforms=PAPER, name="tiny"):
    settings = {"transforms": transforms, "max_hold_s": 60.0, "training": {}}
    return str(write_bundle(folder, onnx, name=name, features=list(features), **settings).path)
