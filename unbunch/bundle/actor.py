"""Runs a bundle's actor with ONNX Runtime."""

import os
from typing import Any

import numpy as np

from unbunch.arrays import Singles
from unbunch.bundle.batch import RAW_WIDTH
from unbunch.bundle.store import ACTOR, Bundle
from unbunch.errors import ModelError

INPUT, OUTPUT = "features", "proposal_s"
_FATAL_ONLY = 4


class OnnxActor:
    def __init__(self, bundle: Bundle) -> None:
        self._width = RAW_WIDTH if bundle.manifest.batch else len(bundle.manifest.features)
        try:
            self._session = open_session(bundle.onnx)
            self._try_out()
        except ModelError as error:
            raise ModelError(f"{bundle.path / ACTOR}: {error}") from None

    def propose(self, features: Singles) -> list[float]:
        """A hold in seconds for each row, which may not be finite. Raises ModelError on failure."""
        try:
            (answer,) = self._session.run([OUTPUT], {INPUT: features})
        except Exception as error:  # ONNX Runtime's errors have no other base in common.
            raise ModelError(f"the actor failed: {error}") from error
        if not isinstance(answer, np.ndarray) or answer.dtype != np.float32:
            raise ModelError(f"{OUTPUT} must be float32")
        if answer.shape != (len(features),):
            raise ModelError(f"{OUTPUT} must have the shape [batch], not {list(answer.shape)}")
        proposals_s: list[float] = answer.tolist()
        return proposals_s

    def _try_out(self) -> None:
        """An export with a fixed batch size would otherwise first fail under load."""
        for batch in (1, 3):
            if not np.isfinite(self.propose(np.zeros((batch, self._width), np.float32))).all():
                raise ModelError("the actor gives a non-finite value for a typical bus")


def open_session(onnx: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # More would spin while idle.
    options.log_severity_level = _FATAL_ONLY
    try:
        return onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise ModelError(f"not an ONNX model that can be run: {error}") from None
