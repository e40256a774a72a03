"""Rows of features, with the costly things that several classifiers need from them computed once."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Self

import numpy as np

from secondread.kernel import fast_kernel

_WORTH_SHARING, _CHUNK = 6000, 256  # rows
_WIDENED = 64  # basis rows at a time, which then stay in the cache


def class_weights(labels: np.ndarray, classes: int, balance: bool) -> np.ndarray:
    """With `balance`, weights of mean 1 that give every class the same total."""
    return (
        len(labels) / (classes * np.maximum(np.bincount(labels, minlength=classes), 1)) if balance else np.ones(classes)
    )


def mean_squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows, dtype=np.float64) / rows.shape[1]


@fast_kernel
def _products(row: np.ndarray, basis: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(basis)):
        total = 0.0
        for k in range(len(row)):
            total += np.float64(row[k]) * np.float64(basis[i, k])
        out[i] = total


class Rows:
    """`basis` holds the training rows that the SVMs and k-NN compare these rows with."""

    def __init__(self, values: np.ndarray, basis: np.ndarray, lengths: np.ndarray | None = None) -> None:
        """`lengths` are the basis rows' mean squares, if they are known."""
        self._lengths = lengths
        self.values = values
        self.basis = basis
        self._kernel: tuple[object, np.ndarray] | None = None

    def chunks(self) -> Iterator["Rows"]:
        if len(self.values) <= _WORTH_SHARING // 2:  # their products may have been cut from a Gram matrix
            return iter([self])
        lengths = mean_squares(self.basis)
        return (Rows(part, self.basis, lengths) for part in np.array_split(self.values, len(self.values) // _CHUNK))

    @cached_property
    def products(self) -> np.ndarray:
        """Mean products with each basis row. In float64, a row's result does not depend on its batch."""
        if len(self.values) == 1 and self.basis.dtype == self.values.dtype == np.float32:
            # For one row, widening the basis would take several times as long as the products.
            _products(
                np.ascontiguousarray(self.values[0]), np.ascontiguousarray(self.basis), out := np.empty(len(self.basis))
            )
            return out[None] / self.basis.shape[1]
        values = self.values.astype(np.float64)
        if self.values is self.basis:
            return values @ values.T / values.shape[1]
        blocks = np.array_split(self.basis, 1 + len(self.basis) // max(_WIDENED, len(values)))
        return np.hstack([values @ block.astype(np.float64).T for block in blocks]) / values.shape[1]

    @cached_property
    def distances(self) -> np.ndarray:
        """Mean squared differences from each basis row."""
        own, other = mean_squares(self.values), mean_squares(self.basis) if self._lengths is None else self._lengths
        distances = -2 * self.products
        distances += own[:, None]
        distances += other
        return distances

    def kernel(self, key: object, compute: Callable[["Rows"], np.ndarray]) -> np.ndarray:
        """Remembers the last kernel or order of neighbours, which every value of C or k shares."""
        if self._kernel is None or self._kernel[0] != key:
            self._kernel = key, compute(self)
        return self._kernel[1]


class Training:
    """Labelled rows. `chosen` indexes those that form the basis."""

    def __init__(
        self, values: np.ndarray, labels: np.ndarray, classes: int, balance: bool, chosen: np.ndarray | None = None
    ) -> None:
        self.values, self.labels, self.classes, self.balance = values, labels, int(classes), balance
        self.chosen = np.arange(len(values)) if chosen is None else chosen
        basis = values if len(self.chosen) == len(values) else values[self.chosen]
        self.basis, self.basis_labels = Rows(basis, basis), labels[self.chosen]

    def class_weights(self, labels: np.ndarray) -> np.ndarray:
        return class_weights(labels, self.classes, self.balance)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.class_weights(self.labels)[self.labels]

    @cached_property
    def columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.values.T, np.float32)

    @cached_property
    def sorted_rows(self) -> np.ndarray:
        """For each column, the rows in rising order."""
        # Integers that sort as the floats do, with the row in their low half: several times faster than argsort.
        bits = self.columns.view(np.int32)
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)
        keys <<= 32
        keys |= np.arange(keys.shape[1])
        keys.sort(axis=1)
        return keys.astype(np.uint32)

    @cached_property
    def ranks(self) -> np.ndarray:
        """For each column, each row's place in that order."""
        ranks = np.empty_like(self.sorted_rows)
        np.put_along_axis(ranks, self.sorted_rows, np.arange(ranks.shape[1], dtype=ranks.dtype), axis=1)
        return ranks

    def split(self, train: np.ndarray, test: np.ndarray, kernels: bool) -> tuple[Self, Rows]:
        """Both sides of a split. With `kernels`, their products are cut from this one's Gram matrix, unless
        that is large: k-NN never needs it whole."""
        place = np.full(len(self.values), -1)
        place[self.chosen] = np.arange(len(self.chosen))
        chosen = np.flatnonzero(place[train] >= 0)
        part = type(self)(self.values[train], self.labels[train], self.classes, self.balance, chosen)
        held_out = Rows(self.values[test], part.basis.values)
        if kernels and len(self.chosen) <= _WORTH_SHARING:
            kept = place[train[chosen]]
            part.basis.products = self.basis.products.take(kept, axis=0).take(kept, axis=1)
            if (place[test] >= 0).all():
                held_out.products = self.basis.products.take(place[test], axis=0).take(kept, axis=1)
        return part, held_out
