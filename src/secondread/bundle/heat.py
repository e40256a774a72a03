"""Heat maps: where in a picture the network found the predicted class."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from secondread.cohort.case import Case
from secondread.deep.settings import Network
from secondread.features.embedding import bag_of
from secondread.features.families import prefixed
from secondread.features.plan import Plan
from secondread.features.sets import EMBEDDING
from secondread.imaging.files import read_image
from secondread.models.vote import Verdict
from secondread.ownership import OutputFolder

_SHORTEST, _LONGEST = 384, 1024
_MOST_CELLS = 7  # a side; each costs four predictions
_STEPS = np.array([-1, -0.25, 0.25, 1])


@dataclass(frozen=True)
class HeatMaps:
    plan: Plan
    names: list[str]
    """Of the features that `decide` takes."""
    decide: Callable[[np.ndarray], Verdict]

    def maps(self, case: Case, features: np.ndarray, label: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each picture, and the evidence in favour over it, scaled to its strongest. Of a volume, the middle slice
        of each scan and region."""
        return [
            (grey, _spread(self._evidence(picture, bag, features, label), self.plan.network))
            for bag, grey, picture in self._pictures(case)
        ]

    def paint(self, case: Case, features: np.ndarray, label: int) -> np.ndarray:
        return np.hstack([_overlaid(grey, heat) for grey, heat in self.maps(case, features, label)])

    def draw(self, folder: OutputFolder, number: int, case: Case, features: np.ndarray, label: int) -> Path:
        """The number keeps cases of like names apart."""
        stem = re.sub(r"[^\w-]+", "_", Path(case.name).stem, flags=re.ASCII)[-80:]
        name = f"{number}_{stem}.heat.png"
        folder.write(name, [cv2.imencode(".png", self.paint(case, features, label))[1].tobytes()])
        return folder.path / name

    def _pictures(self, case: Case) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Its bag's name, what is drawn on, and what the network is given."""
        if self.plan.volumes:
            from secondread.features.volumes import describe_volumes

            plan = replace(self.plan, embedder=None, features=self.plan.features.model_copy(update={"set": EMBEDDING}))
            seen = describe_volumes(case.scans, plan, lambda key, compute: compute())
            return [(name, *[bag[len(bag) // 2]] * 2) for name, bag in zip(seen.names, seen.bags, strict=True)]  # type: ignore[misc]
        grey = self.plan.preparation.grey(read_image(str(case.file)))
        return [("", grey, bag_of(self.plan.preparation.apply(grey), self.plan.network)[0])]

    def _evidence(self, picture: np.ndarray, bag: str, features: np.ndarray, label: int) -> np.ndarray:
        """For each cell of the last feature map. A frozen network has no classes of its own, so there it is the
        gain in the model's log odds as the embedding moves towards that cell's."""
        assert self.plan.embedder
        cells = self.plan.embedder.cells(picture)
        if self.plan.network.epochs:
            return cells[label]
        if cells.shape[-1] > _MOST_CELLS:
            cells = np.array([cv2.resize(one, (_MOST_CELLS,) * 2, interpolation=cv2.INTER_AREA) for one in cells])
        own = [prefixed(bag, name) for name in self.plan.embedder.names[: len(cells)]]
        columns = pd.Index(self.names).get_indexer(own)
        # Several steps both ways, since the vote of k-NN or a tree is flat over a short one.
        moves = np.multiply.outer(_STEPS, (cells - cells.mean(axis=(1, 2), keepdims=True)).reshape(len(cells), -1).T)
        rows = np.tile(features, (moves[..., 0].size, 1))
        rows[:, columns[columns >= 0]] += moves.reshape(len(rows), -1)[:, columns >= 0]
        chances = self.decide(rows).probabilities + 1e-30
        odds = np.log(chances[:, label] / np.delete(chances, label, axis=1).sum(axis=1))
        return (np.sign(_STEPS) @ odds.reshape(len(_STEPS), -1)).reshape(cells.shape[1:])


def _spread(cells: np.ndarray, network: Network) -> np.ndarray:
    """The margin that the network does not see stays 0."""
    heat = np.zeros((network.side, network.side), np.float32)
    seen = cv2.resize(cells.astype(np.float32), (network.size, network.size), interpolation=cv2.INTER_CUBIC)
    heat[network.middle, network.middle] = seen.clip(0) / max(seen.max(), 1e-9)
    return heat


def _overlaid(grey: np.ndarray, heat: np.ndarray) -> np.ndarray:
    scale = np.clip(max(grey.shape), _SHORTEST, _LONGEST) / max(grey.shape)
    size = np.maximum(np.rint(scale * np.array(grey.shape[::-1])), 1).astype(int).tolist()
    share = cv2.resize(heat, size)
    colour = cv2.applyColorMap(np.rint(110 + 105 * share).astype(np.uint8), cv2.COLORMAP_INFERNO)
    under = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)[..., None]
    return np.rint(under + 0.65 * share[..., None] * (colour.astype(np.float32) - under)).astype(np.uint8)
