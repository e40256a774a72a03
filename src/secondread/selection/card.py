"""The neighbour search in PyTorch, for a graphics card. It fills the arrays that `neighbors.py` does."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from secondread.selection.lanes import WIDTH
from secondread.selection.layout import Layout
from secondread.selection.teams import group_columns

_TEAM = 5
_ONE_AT_A_TIME = threading.Lock()  # the precision is set for the whole process
_VALUES = 1 << 27  # of the products held at once
_SEGMENT = 32
_WORTH_GROUPS = 64  # columns in each; with fewer, adding up the groups costs more than sharing them saves


class Card:
    def __init__(self, table: np.ndarray, layout: Layout, unsearched: np.ndarray, device: Any) -> None:
        self._device = torch.device(device)
        # [column, row], and a last column of zeros to pad groups with
        self._table = torch.nn.functional.pad(self._put(table).transpose(0, 1).flatten(1), (0, 0, 0, 1))
        self._unsearched = self._put(unsearched)
        self._splits = []
        for split, counts in enumerate(layout.trained):
            slot, lane = np.nonzero(layout.tested * (layout.split == split)[:, None])
            train = np.repeat(np.arange(len(counts)), counts)
            padding = np.zeros(max(-len(train) % _SEGMENT, unsearched.shape[1] * _SEGMENT - len(train)), int)
            barred = np.append(np.zeros(len(train)), padding + np.inf).astype(np.float32)
            arrays = (slot, lane, layout.block[slot] * WIDTH + lane, np.append(train, padding), barred)
            self._splits.append([self._put(array) for array in arrays])

    def _put(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self._device)

    def teams(self, masks: np.ndarray) -> list[np.ndarray]:
        kept = np.flatnonzero(masks.any(axis=1))
        return [kept[start : start + _TEAM] for start in range(0, len(kept), _TEAM)]

    def search(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each mask, the scale of each row's rounding, and its nearest rows."""
        columns, keepers = _padded_groups(masks)
        shared, sums = (
            keepers is not None,
            self._put(np.eye(len(masks), dtype=np.float32) if keepers is None else keepers),
        )
        values, found = self._table[self._put(columns)], self._unsearched.repeat(len(masks), 1, 1, 1, 1)
        with _ONE_AT_A_TIME, _full_precision(), torch.autocast(self._device.type, enabled=False):
            norms = sums @ values.square().sum(dim=1) / 2
            for slot, lane, test, train, barred in self._splits:
                others, bias = values[:, :, train], (norms[:, train] + barred)[:, None]
                step = max(1, _VALUES // (len(values) * len(train)))
                for chunk in (slice(start, start + step) for start in range(0, len(test), step)):
                    queries = values[:, :, test[chunk]].mT
                    if shared:
                        distances = bias - torch.tensordot(sums, queries @ others, dims=1)
                    else:
                        distances = torch.baddbmm(bias, queries, others, alpha=-1)
                    nearest, places = _smallest(distances, found.shape[2])
                    entries = torch.stack([nearest + norms[:, test[chunk], None], train[places].float()], dim=-1)
                    found[:, slot[chunk], :, :, lane[chunk]] = entries.transpose(0, 1)
        # A card may add a whole group up in one run, which rounds more than the CPU's short runs do.
        return norms.cpu().numpy() * np.float32(1 + columns.shape[1] / 1024), found.cpu().numpy()


def _padded_groups(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """[group, place] of columns, and [member, group] of who keeps them: None if each member is one group."""
    patterns = 2 ** len(masks) - 1
    length = -(-np.count_nonzero(masks.any(axis=0)) // patterns)
    keepers = None
    if length < _WORTH_GROUPS or len(masks) == 1:
        runs = [np.flatnonzero(mask) for mask in masks]
    else:
        groups = group_columns(masks, np.arange(len(masks)), length + 3 * int(length**0.5))
        runs = np.split(groups.columns, groups.bounds[1:-1])
        keepers = (groups.keepers >> np.arange(len(masks))[:, None] & 1).astype(np.float32)
    columns = np.full((len(runs), -(-max(map(len, runs)) // 8) * 8), masks.shape[1])
    for row, run in zip(columns, runs, strict=True):
        row[: len(run)] = run
    return columns, keepers


def _smallest(distances: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """As `topk`, in one pass over the distances: the smallest lie in the segments with the smallest minima."""
    segments = distances.unflatten(-1, (-1, _SEGMENT)).amin(dim=-1).topk(count, largest=False, sorted=False).indices
    places = (segments[..., None] * _SEGMENT + torch.arange(_SEGMENT, device=distances.device)).flatten(-2)
    nearest, among = distances.gather(-1, places).topk(count, largest=False)
    return nearest, places.gather(-1, among)


@contextmanager
def _full_precision() -> Iterator[None]:
    """The caller may have allowed TF32, whose rounding is beyond what the vote's check expects."""
    products = torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "ieee"
    try:
        yield
    finally:
        products.fp32_precision = before
