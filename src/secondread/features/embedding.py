"""The feature set `embedding`: a network's values for each picture, and their mean over a volume's slices."""

from collections.abc import Sequence

import numpy as np

from secondread.deep.runtime import Embedder
from secondread.deep.settings import Network, require_extra
from secondread.features.cache import Cache
from secondread.features.families import prefixed
from secondread.imaging.preparation import resize


def frozen(network: Network) -> Embedder:
    return Embedder(frozen_graph(network), network)


def frozen_graph(network: Network) -> bytes:
    """PyTorch is needed only until the exported backbone is in the cache."""

    def exported() -> list[np.ndarray]:
        require_extra()
        from secondread.deep.backbone import load_backbone
        from secondread.deep.export import export

        return [np.frombuffer(export(load_backbone(network), network).graph, np.uint8)]

    return Cache().fetch(("backbone", *network.origin(), network.stages), exported)[0].tobytes()


def bag_of(grey: np.ndarray, network: Network) -> np.ndarray:
    """A 2D image's one picture."""
    return resize(grey, network.side, network.side)[None]


def pooled(values: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return np.array(np.mean(values, axis=0, dtype=np.float64), np.float32)


def names_of(bags: Sequence[str], width: int) -> list[str]:
    """A bag's name is its modality and region, if any."""
    return [prefixed(bag, f"embedding_{number}") for bag in bags for number in range(width)]
