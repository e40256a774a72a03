"""The `[network]` section of a recipe."""

import hashlib
import os
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from secondread.errors import InputError
from secondread.settings import Settings

BACKBONES = {
    "mobilenet": "mobilenetv3_large_100.ra_in1k",
    "vgg19": "vgg19.tv_in1k",
    "densenet": "densenet121.ra_in1k",
    "efficientnet": "efficientnet_b0.ra_in1k",
}
"""The paper's four, by timm's names."""
_SPELLINGS = {"mobilenetv3": "mobilenet", "vgg": "vgg19"}


class Network(Settings):
    """It serves the feature set `embedding`. Without epochs the backbone is frozen, and the keys after
    `epochs` do not apply."""

    backbone: str = BACKBONES["mobilenet"]
    weights: str = ""
    size: Annotated[int, Field(ge=32, le=1024)] = 224
    stages: bool = False
    slices: Annotated[int, Field(ge=1, le=1000)] = 32
    window: tuple[float, Annotated[float, Field(gt=0)]] | tuple[()] = ()
    epochs: Annotated[int, Field(ge=0, le=10_000)] = 0
    runs: Annotated[int, Field(ge=1, le=100)] = 1
    batch: Annotated[int, Field(ge=2, le=4096)] = 32
    rate: Annotated[float, Field(gt=0, le=1)] = 1e-4
    averaging: Annotated[float, Field(ge=0, le=1000)] = 0.0
    tolerance: Annotated[float, Field(ge=0, le=10)] = 0.0
    embedding: Annotated[int, Field(ge=2, le=8192)] = 128
    output: Literal["embedding", "scores"] = "embedding"
    margin: Annotated[int, Field(ge=0, le=256)] = 32
    zoom: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    flips: tuple[Literal["horizontal", "vertical"], ...] = ("horizontal", "vertical")
    jitter: Annotated[float, Field(ge=0, lt=1)] = 0.2
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"

    @field_validator("backbone")
    @classmethod
    def _in_full(cls, name: str) -> str:
        short = name.strip().lower()
        return BACKBONES.get(_SPELLINGS.get(short, short), name.strip() if ":" in name else short)

    @property
    def side(self) -> int:
        """Of the pictures that the network is given. It sees the middle `size` of them, or in training any."""
        return self.size + self.margin * bool(self.epochs)

    @property
    def middle(self) -> slice:
        start = (self.side - self.size) // 2
        return slice(start, start + self.size)

    def width(self, classes: int) -> int:
        """Of a fine-tuned network's output."""
        return self.embedding if self.output == "embedding" else classes

    def best_epoch(self, history: Any, validated: int) -> int:
        """A place in `history`, which has the accuracy and loss on `validated` pictures after each epoch of each run.

        It is the most accurate, and among those the one with least loss. A small validation set often peaks by luck
        while the network is still learning, so a later epoch of that run within `tolerance` standard errors wins.
        """
        best = min(range(len(history)), key=lambda epoch: (-history[epoch][0], history[epoch][1]))
        top, end = history[best][0], min(len(history), (best // self.epochs + 1) * self.epochs)
        floor = top - self.tolerance * (top * (1 - top) / validated) ** 0.5
        return max(
            epoch for epoch in range(best, end) if epoch == best or (self.tolerance and history[epoch][0] >= floor)
        )

    def origin(self) -> tuple[str, str, int]:
        """What tells one untuned backbone from another."""
        if not self.weights:
            return self.backbone, "", self.size
        if not os.path.isfile(self.weights):
            raise InputError(f"There is no weights file '{self.weights}'. Correct the path.")
        with open(self.weights, "rb") as file:
            return self.backbone, hashlib.file_digest(file, "sha256").hexdigest(), self.size

    def shareable(self) -> "Network":
        """Without the names of files."""
        backbone = "local-dir" if self.backbone.startswith("local-dir:") else self.backbone
        return self.model_copy(update={"backbone": backbone, "weights": "a local file" if self.weights else ""})


def has_extra() -> bool:
    return all(map(find_spec, ("torch", "torchvision", "timm", "onnx")))


def require_extra() -> None:
    if not has_extra():
        raise InputError('Networks need the extra "deep". Install it with: pip install "secondread[deep]"')
