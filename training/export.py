"""Freezes a torch actor to ONNX, and checks that both give the same holds."""

import logging
import warnings

import numpy as np
import torch

from unbunch.arrays import Singles
from unbunch.bundle.actor import open_session
from unbunch.errors import TrainingError

PARITY_S = 1e-3


def export_actor(actor: torch.nn.Module, examples: Singles) -> bytes:
    """`actor` maps `features` to `proposal_s`. Parity is checked on `examples`, in three sizes."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # The exporter's own use of torch.
        program = torch.onnx.export(
            actor.eval(),
            (torch.from_numpy(examples[:2]),),
            input_names=["features"],
            output_names=["proposal_s"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            external_data=False,
            optimize=False,  # It would rename the weights, which the simulator reads back.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        del part.metadata_props[:]  # Stack traces, with the paths of this checkout.
    frozen: bytes = model.SerializeToString()

    session = open_session(frozen)
    for batch in (examples[:1], examples[:7], examples):
        with torch.no_grad():
            expected = actor(torch.from_numpy(batch)).numpy()
        gap_s = np.abs(session.run(None, {"features": batch})[0] - expected).max()
        if not gap_s <= PARITY_S:
            raise TrainingError(f"the ONNX actor differs from torch by {gap_s:.3g} s")
    return frozen
