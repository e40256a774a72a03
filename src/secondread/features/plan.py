"""What to compute from each case, and what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from secondread.deep.runtime import Embedder
from secondread.deep.settings import Network
from secondread.features.appearance import Clues
from secondread.features.sets import Features
from secondread.imaging.augmentation import Augmentation
from secondread.imaging.likeness import Sketch
from secondread.imaging.preparation import Preparation

Fetch = Callable[[Sequence[object], Callable[[], Sequence[np.ndarray]]], Sequence[np.ndarray]]
"""From a key and a way to compute its arrays, to the arrays."""


@dataclass(frozen=True)
class Plan:
    features: Features
    volumes: bool
    preparation: Preparation = field(default_factory=Preparation)
    augmentation: Augmentation = field(default_factory=Augmentation)
    seed: int = 0
    purpose: Literal["extract", "predict", "study"] = "extract"
    """Prediction also needs each case's look, and a study its other clues and its sketch."""
    checking: bool = False
    """Only read the files, and draw each mask over its image."""
    network: Network = field(default_factory=Network)
    embedder: Embedder | None = None
    """Without one, the set `embedding` gives pictures to fine-tune on in place of values."""


@dataclass
class Description:
    patient: str = ""
    """From DICOM."""
    names: list[str] = field(default_factory=list)
    values: list[np.ndarray] = field(default_factory=list)
    """Of the case itself, then of each augmented copy."""
    bags: list[np.ndarray] = field(default_factory=list)
    """Of pictures, one for each name."""
    sketch: Sketch | None = None
    clues: Clues = field(default_factory=dict)
    origin: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    overlays: dict[str, bytes] = field(default_factory=dict)
