"""The whole audit."""

from typing import Any

from secondread.models.steady import steady
from secondread.study.audit import controls, leaks, origins
from secondread.study.audit.trial import Finding, Trial
from secondread.study.dataset import Dataset
from secondread.study.folds import Folds


def run_audit(
    data: Dataset, folds: Folds, achieved: float | None, seed: int, jobs: int
) -> tuple[dict[str, Any], list[Finding]]:
    """What was measured, and what of it is wrong. Without the recipe's `achieved` AUC, the scored cases are of one
    class, and no control model can be scored either."""
    trial = Trial(data, folds, seed)
    with steady():
        associations, tied = origins.associations(data, trial)
        measured = {"cases": len(trial.rows), "associations": associations, "controls": [], "sites": []}
        findings = leaks.giveaways(data, trial) + leaks.duplicates(data) + tied
        if achieved is None:
            return measured, findings
        baseline = controls.Baseline(data, trial, jobs)
        blind, seeing = controls.blind_controls(data, trial, achieved)
        plain, shuffled = baseline.controls()
        sites, falls = baseline.across_sites()
    return measured | {"controls": blind + plain, "sites": sites}, findings + seeing + shuffled + falls
