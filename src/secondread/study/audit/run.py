"""The whole audit."""

from typing import Any, NamedTuple

import numpy as np

from secondread.evaluation.splits import Split
from secondread.models.steady import steady
from secondread.study.audit import controls, leaks, origins
from secondread.study.audit.clinical import against_clinical
from secondread.study.audit.trial import Finding, Trial, recut
from secondread.study.dataset import Dataset
from secondread.study.folds import Folds

Audited = tuple[dict[str, Any], list[Finding]]
"""What was measured, and what of it is wrong."""


class Achieved(NamedTuple):
    """How the recipe itself did."""

    auc: float | None
    """None if the scored cases are of one class, so that no control model can be scored either."""
    probabilities: np.ndarray
    """Held out, by repeat, case and class. Those of a case that was not scored mean nothing."""
    training_auc: float
    """Out of fold, within the saved model's training cases."""


def run_audit(data: Dataset, folds: Folds, achieved: Achieved, seed: int, jobs: int) -> Audited:
    """With a given split, the training cases are audited apart, since a confound there shapes the model whether or
    not the test cases share it."""
    splits = folds.repeats[0]
    with steady():
        trial = Trial(data, splits, seed)
        scored = Trial(data, [Split(np.arange(0), splits[0].test)], seed) if folds.given else trial
        measured, findings = _checks(data, scored, trial, achieved.auc, jobs)
        if folds.given:
            training = Trial(data, recut(data, splits[0].train, seed), seed)
            measured["training"], earlier = _checks(data, training, training, achieved.training_auc, jobs)
            findings = _by_part(earlier, findings)
        measured["clinical"] = None
        if achieved.auc is not None:
            measured["clinical"], unbeaten = against_clinical(data, trial, achieved.probabilities, not folds.given)
            findings += unbeaten
    return measured, findings + leaks.duplicates(data)


def _checks(data: Dataset, scored: Trial, trial: Trial, achieved: float | None, jobs: int) -> Audited:
    """Columns and origins are examined among the cases of `scored`, and control models are fitted on `trial`."""
    associations, tied = origins.associations(data, scored)
    measured = {"cases": len(trial.rows), "associations": associations, "controls": [], "sites": [], "auc": achieved}
    if achieved is None:
        return measured, tied
    baseline = controls.Baseline(data, trial, jobs)
    blind, seeing = controls.blind_controls(data, trial, achieved)
    plain, shuffled = baseline.controls()
    sites, falls = baseline.across_sites()
    findings = leaks.giveaways(data, scored) + tied + seeing + shuffled + falls
    return measured | {"controls": blind + plain, "sites": sites}, findings


def _by_part(training: list[Finding], test: list[Finding]) -> list[Finding]:
    """Joins the findings of one kind, and says which cases each is about."""
    joined: dict[str, Finding] = {}
    for part, findings in (("training", training), ("test", test)):
        for finding in findings:
            text = f"Among the {part} cases, {finding['text'][0].lower()}{finding['text'][1:]}"
            if earlier := joined.get(finding["kind"]):
                earlier["text"] += f" {text}"
            else:
                joined[finding["kind"]] = finding | {"text": text}
    return list(joined.values())
