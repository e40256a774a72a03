"""Harmonising a cohort's sites within a training part, and when that must not be done."""

import numpy as np

from secondread.bundle.model import Sites
from secondread.errors import InputError, listed
from secondread.models.harmonising import Harmoniser
from secondread.study.dataset import Dataset

_FEWEST_PATIENTS = 3  # of a site in the training part; a smaller one counts as unseen
_TELLING = 10  # cases; a smaller site may hold one class by chance


def harmonised_sites(data: Dataset, train: np.ndarray) -> np.ndarray:
    """The codes of those with enough patients. Only their names enter a model."""
    sites, patients = np.unique(
        np.unique([data.sites.codes[train], data.patients[train]], axis=1)[0], return_counts=True
    )
    return sites[(patients >= _FEWEST_PATIENTS) & (sites >= 0)]


def harmoniser_of(data: Dataset, table: np.ndarray, train: np.ndarray) -> Harmoniser:
    adjusted = ~np.isin(data.feature_names, data.clinical.names())
    return Harmoniser.fit(
        table[0, train], data.sites.codes[train], harmonised_sites(data, train), len(data.sites.names), adjusted
    )


def saved_sites(data: Dataset, train: np.ndarray, harmoniser: Harmoniser, column: str) -> Sites:
    kept = harmonised_sites(data, train)
    rows = np.append(kept, -1)
    return Sites(
        column, [data.sites.names[k] for k in kept], Harmoniser(harmoniser.gain[rows], harmoniser.offset[rows])
    )


def require_mixed_sites(data: Dataset, train: np.ndarray) -> None:
    """Where a site gives a class away, removing the one removes the other, and the site's own correction leaks it."""
    rows = train[data.sites.codes[train] >= 0]
    counts = np.zeros((len(data.sites.names), len(data.classes)))
    np.add.at(counts, (data.sites.codes[rows], data.labels[rows]), 1)
    sizes = counts.sum(axis=1)
    if len(harmonised_sites(data, train)) < 2:
        raise InputError(
            f"--harmonise needs two sites or more, with {_FEWEST_PATIENTS} training patients each. "
            "Give a site column, or name it with --site."
        )
    pure = ((counts > 0).sum(axis=1) == 1) & (sizes >= _FEWEST_PATIENTS)
    for label, name in enumerate(data.classes):
        own = pure & (counts[:, label] > 0)
        if (sizes[own] >= _TELLING).any() or sizes[own].sum() > counts[:, label].sum() / 2:
            raise InputError(
                f"The site determines a class: every case from {listed(np.array(data.sites.names)[own].tolist())} is "
                f"'{name}'. ComBat would remove the class with the site. Drop --harmonise, or leave those cases out."
            )
