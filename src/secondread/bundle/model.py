"""A fitted pipeline, from files to predictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from secondread.cohort.case import CohortOptions, spelling
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.cohort.reading import Source, distinct_names, paths_of, read_inputs
from secondread.features.extraction import Extraction, extract_cohort
from secondread.imaging.preparation import Preparation
from secondread.models.cascade import Phase, combine
from secondread.models.vote import Verdict
from secondread.output import csv_destination, write_csv
from secondread.parallel import worker_count
from secondread.terminal import Terminal


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    classes: list[str]
    feature_set: str | None
    """None for a model of a feature table."""
    feature_names: list[str]
    preparation: Preparation
    phases: list[Phase]
    about: dict[str, Any]
    """The recipe, the cohort's counts and the validated scores. Nothing here names a case or a patient."""

    def __repr__(self) -> str:
        return f"Model(classes={self.classes!r}, features={self.feature_set or 'table'!r})"

    def decide(self, table: np.ndarray) -> Verdict:
        """From unscaled features, in the order of `feature_names`."""
        verdicts = [phase.ballots(table, np.arange(len(table))).vote for phase in self.phases]
        return combine([phase.outcomes for phase in self.phases], verdicts)

    def predict(
        self,
        inputs: Source | Sequence[Source],
        out: str | os.PathLike[str] | None = None,
        *,
        image: str = "",
        case: str = "",
        skip_bad: bool = False,
        jobs: int | None = None,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """A row for each image, or for each row of a feature table. `image` and `case` name a sheet's columns."""
        destination = None if out is None else csv_destination(out, paths_of(inputs))
        terminal = Terminal(quiet)
        cohort = read_inputs(
            inputs, CohortOptions(image=image, case=case), None if self.feature_set else self.feature_names
        )
        table = cohort.table
        if table is None:
            extraction = Extraction(self.feature_set, self.preparation)
            table = extract_cohort(cohort, extraction, None, worker_count(jobs), terminal).table[0]
        cohort.settle_faults(skip_bad)
        terminal.notes(cohort.notes + [PHANTOM_NOTE] * self.about["cohort"]["phantom"], cohort.faults)

        cases = distinct_names(cohort.cases)
        known: dict[str, Any] = {"case": [one.name for one in cases]}
        if any(one.patient for one in cases):
            known["patient"] = [one.patient for one in cases]
        # A subfolder's name is a label only if it is one of the model's classes.
        named = {spelling(name): name for name in self.classes}
        if any(spelling(one.label) in named for one in cases):
            known["label"] = [named.get(spelling(one.label), one.label) for one in cases]
        predictions = prediction_table(known, self.decide(table), self.classes)
        if destination:
            write_csv(predictions, destination)
        return predictions


def prediction_table(known: dict[str, Any], verdict: Verdict, classes: list[str]) -> pd.DataFrame:
    chances = {f"p_{name}": verdict.probabilities[:, label] for label, name in enumerate(classes)}
    return pd.DataFrame(known | {"predicted": [classes[label] for label in verdict.predicted]} | chances)
