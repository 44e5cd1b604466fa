"""Runs a bundle's actor with ONNX Runtime."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from unbunch.bundle.store import ACTOR, Bundle
from unbunch.core.features import FEATURES, fill_features
from unbunch.core.observation import Observation
from unbunch.errors import ModelError

INPUT, OUTPUT = "features", "proposal_s"
_FATAL_ONLY = 4


class Actor(Protocol):
    def propose(self, observations: Sequence[Observation]) -> list[float]:
        """A hold in seconds for each, which may not be finite. Raises ModelError on failure."""


class OnnxActor:
    """Decides each observation on its own, so a batch is one call."""

    def __init__(self, bundle: Bundle) -> None:
        self._columns = np.array([FEATURES.index(name) for name in bundle.manifest.features])
        try:
            self._session = open_session(bundle.onnx)
            self._try_out()
        except ModelError as error:
            raise ModelError(f"{bundle.path / ACTOR}: {error}") from None

    def propose(self, observations: Sequence[Observation]) -> list[float]:
        rows = [[0.0] * len(FEATURES) for _ in observations]
        for seen, row in zip(observations, rows, strict=True):
            fill_features(seen, row)
        return self._run(np.array(rows, dtype=np.float32).take(self._columns, axis=1))

    def _run(self, features: np.ndarray[Any, Any]) -> list[float]:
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
            if not np.isfinite(self._run(np.zeros((batch, len(self._columns)), np.float32))).all():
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
