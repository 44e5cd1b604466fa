"""The peer: LitServe with the ONNX file of `general`. It is sent ready-made features."""

import litserve
import numpy as np
import typer

from unbunch.bundle.actor import OnnxActor
from unbunch.bundle.store import read_bundle


class Actor(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.actor = OnnxActor(read_bundle("general"))

    def decode_request(self, request: dict[str, list[float]]) -> list[float]:
        return request["features"]

    def predict(self, rows: list[float] | list[list[float]]) -> list[float]:
        return self.actor.propose(np.array(rows, np.float32, ndmin=2))

    def encode_response(self, output: list[float] | float) -> dict[str, list[float] | float]:
        return {"proposal_s": output}


def main(port: int = 8000, batch: int = 1, wait_s: float = 0.0, fast_queue: bool = False) -> None:
    api = Actor(max_batch_size=batch, batch_timeout=wait_s)
    server = litserve.LitServer(api, accelerator="cpu", fast_queue=fast_queue)
    server.run("127.0.0.1", port, log_level="error", generate_client_file=False)


if __name__ == "__main__":
    typer.run(main)
