"""A network in ONNX Runtime."""

import hashlib
import os
from functools import cached_property

import numpy as np

from secondread.deep.settings import Network

GRID = 3


class Embedder:
    """Takes one 8-bit picture of `network.side` pixels at a time, so that no result depends on its batch.
    Threads may share it."""

    def __init__(self, graph: bytes, network: Network) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it starts on import, before the call below
        import onnxruntime  # slow to import

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.graph, self.network = graph, network
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __reduce__(self) -> tuple[type, tuple[bytes, Network]]:
        return Embedder, (self.graph, self.network)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.graph).hexdigest()

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return self._session.run(["values"], {"picture": picture[None]})[0][0]

    @cached_property
    def names(self) -> list[str]:
        """Of its values: the last feature map's means and, with `network.stages`, the earlier stages' means over the
        whole picture and over each part of a grid."""
        values, cells = self._session.run(None, {"picture": check_picture(self.network.side)[None]})
        early = (values.size - cells.shape[1]) // GRID**2 if self.network.stages else 0
        parts = ["stages"] + [f"grid_r{row}_c{column}" for row in range(GRID) for column in range(GRID)]
        last = [f"embedding_{number}" for number in range(values.size - early * len(parts))]
        return last + [f"{part}_{number}" for part in parts for number in range(early)]

    def gives(self, expected: np.ndarray) -> bool:
        """Whether its values for the check picture are these, to within another processor's rounding."""
        return np.allclose(self(check_picture(self.network.side)), expected, rtol=0, atol=1e-3 * np.abs(expected).max())

    def cells(self, picture: np.ndarray) -> np.ndarray:
        """[value, row, column] over the middle of the picture. A frozen network's first values are their mean; a
        fine-tuned one gives each cell's evidence for each class."""
        return self._session.run(["cells"], {"picture": picture[None]})[0][0]


def check_picture(side: int) -> np.ndarray:
    """A picture to check a network on."""
    across = np.arange(side)
    return ((across[:, None] * across // 97 + across // 3) % 256).astype(np.uint8)
