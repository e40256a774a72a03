"""Whether the class goes with where and how a case was acquired."""

from collections import Counter
from typing import Any

import numpy as np

from secondread.cohort.clinical import Groups, categories
from secondread.report.sharing import FEWEST_PATIENTS
from secondread.study.audit.trial import Finding, Trial
from secondread.study.dataset import Dataset

_WORTH_TELLING = 0.2  # Cramér's V, beyond that of shuffled labels
_MOST_LEVELS = 30
_COMMON = 0.05
_TRAITS = {
    "site": ("site or source", "Collect every class at every site, or test at another one."),
    "view": ("view", "Keep to one view, or match the classes on it."),
    "scanner": ("scanner's maker", "Collect every class on every scanner."),
    "format": ("file format", "Export all cases alike from the originals."),
    "size": ("image size", "The classes were cropped or exported differently. Go back to the originals."),
}


def traits(data: Dataset) -> dict[str, Groups]:
    """Those that vary."""
    cells = {kind: [case.origin.get(kind, "") for case in data.cases] for kind in _TRAITS}
    if "size" in data.clues:
        cells["size"] = _sizes(data.clues["size"], " mm" if data.modalities else "")
    found = {kind: categories(column) for kind, column in cells.items()}
    return {kind: groups for kind, groups in found.items() if np.ptp(groups.codes)}


def metadata(data: Dataset) -> np.ndarray | None:
    """The traits as numbers."""
    columns = [codes[:, None] == np.arange(min(len(names), _MOST_LEVELS)) for names, codes in traits(data).values()]
    if "size" in data.clues:
        columns += [logs := np.log(data.clues["size"]), np.diff(logs)]
    return np.hstack(columns, dtype=np.float32) if columns else None


def associations(data: Dataset, trial: Trial) -> tuple[list[dict[str, Any]], list[Finding]]:
    rows, findings = [], []
    for kind, (names, codes) in traits(data).items():
        if not np.ptp(codes[trial.rows]):
            continue
        # The rarest levels count as one, and so do the gaps.
        levels = np.where(codes < 0, _MOST_LEVELS + 1, np.minimum(codes, _MOST_LEVELS))[trial.rows]
        titles = dict(enumerate(names)) | {_MOST_LEVELS: "rare", _MOST_LEVELS + 1: "not given"}
        strengths, counts = trial.cramers_v(levels)
        strength, p = float(strengths[0]), float(np.mean(strengths >= strengths[0] - 1e-12))
        title, advice = _TRAITS[kind]
        title = "voxel size" if kind == "size" and data.modalities else title
        rows.append({"kind": kind, "title": title, "cramers_v": strength, "p": p})
        if p <= 1 / len(strengths) and strength**2 - np.mean(strengths[1:] ** 2) > _WORTH_TELLING**2:
            own, others = (part / part.sum(axis=1, keepdims=True) for part in (counts, counts.sum(0) - counts))
            label, level = np.unravel_index((own - others).argmax(), own.shape)
            shareable = len(np.unique(trial.patients[levels == level])) >= FEWEST_PATIENTS
            named = f"'{titles[int(level)]}'" if shareable else "that of a few patients"
            text = (
                f"The class goes with the {title} (Cramér's V {strength:.2f}): it is {named} for "
                f"{own[label, level]:.0%} of the '{data.classes[label]}' cases "
                f"and {others[label, level]:.0%} of the rest."
            )
            findings.append(
                Finding(kind=kind, value=strength, text=text, advice=f"The model can learn that instead. {advice}")
            )
    return rows, findings


def _sizes(sizes: np.ndarray, unit: str) -> list[str]:
    """A common size is a level of its own. The rest are small or large."""
    names = [" x ".join(f"{side:.4g}" for side in size) + unit for size in (sizes if unit else sizes[:, ::-1])]
    counts, areas = Counter(names), np.log(sizes).sum(axis=1)
    rest = np.where(areas < np.median(areas), "uncommon and small", "uncommon and large")
    return [
        name if counts[name] >= _COMMON * len(names) else str(other) for name, other in zip(names, rest, strict=True)
    ]
