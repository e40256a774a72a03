"""A fitted pipeline, from files to predictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondread.bundle.heat import HeatMaps
from secondread.cohort.case import Case, CohortOptions, spelling
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.cohort.reading import Source, distinct_names, paths_of, read_inputs
from secondread.deep.runtime import Embedder
from secondread.deep.settings import Network
from secondread.errors import InputError, listed
from secondread.features.extraction import extract_cohort
from secondread.features.plan import Plan
from secondread.features.sets import Features
from secondread.imaging.preparation import Preparation
from secondread.models.cascade import Panel, Rule
from secondread.models.vote import Verdict, merged
from secondread.output import csv_destination, require_writable, write_csv
from secondread.parallel import each, worker_count
from secondread.terminal import Terminal


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    classes: list[str]
    features: Features | None
    """None for a model of a feature table."""
    feature_names: list[str]
    preparation: Preparation
    modalities: list[str]
    """Of a model of volumes."""
    panels: list[list[Panel]]
    """Of each phase."""
    rule: Rule
    about: dict[str, Any]
    """The recipe, the cohort's counts and the validated scores. Nothing here names a case or a patient."""
    embedder: Embedder | None = None

    def __repr__(self) -> str:
        return f"Model(classes={self.classes!r}, features={self.features.set if self.features else 'table'!r})"

    def decide(self, table: np.ndarray) -> Verdict:
        """From unscaled features, in the order of `feature_names`."""
        rows = np.arange(len(table))
        return self.rule.decide([merged(panel.ballots(table, rows) for panel in phase) for phase in self.panels])

    def predict(
        self,
        inputs: Source | Sequence[Source],
        out: str | os.PathLike[str] | None = None,
        *,
        mask: str | os.PathLike[str] | None = None,
        heat_maps: str | os.PathLike[str] | None = None,
        image: str = "",
        case: str = "",
        skip_bad: bool = False,
        jobs: int | None = None,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """A row for each image, or for each row of a feature table. `image` and `case` name a sheet's columns.

        A model with a network can draw each case's heat map in the folder `heat_maps`.
        """
        if heat_maps is not None and not self.embedder:
            raise InputError("Heat maps need a model with a network, such as one of the recipe aquila.")
        if heat_maps is not None:
            require_writable(Path(heat_maps), "--heat-maps")
        destination = None if out is None else csv_destination(out, paths_of(inputs))
        terminal = Terminal(quiet)
        cohort = read_inputs(
            inputs, CohortOptions(image=image, case=case), None if self.features else self.feature_names, mask
        )
        table, names = cohort.table, self.feature_names
        if self.features:
            cohort.cases = [self._with_known_scans(one) for one in cohort.cases]
            network = self.embedder.network if self.embedder else Network()
            plan = Plan(self.features, bool(self.modalities), self.preparation, network=network, embedder=self.embedder)
            extracted = extract_cohort(cohort, plan, None, worker_count(jobs), terminal)
            table, names = extracted.table[0], extracted.names
        cohort.settle_faults(skip_bad)
        columns = pd.Index(names).get_indexer(self.feature_names)
        if table is None or (columns < 0).any():
            raise InputError(
                "The scans are not of the kinds that the model was trained on. Is one diffusion and the other not?"
            )
        terminal.notes(cohort.notes + [PHANTOM_NOTE] * self.about["cohort"]["phantom"], cohort.faults)

        cases = distinct_names(cohort.cases)
        known: dict[str, Any] = {"case": [one.name for one in cases]}
        if any(one.patient for one in cases):
            known["patient"] = [one.patient for one in cases]
        # A subfolder's name is a label only if it is one of the model's classes.
        named = {spelling(name): name for name in self.classes}
        if any(spelling(one.label) in named for one in cases):
            known["label"] = [named.get(spelling(one.label), one.label) for one in cases]
        verdict = self.decide(table[:, columns])
        predictions = prediction_table(known, verdict, self.classes)
        if heat_maps is not None:
            painter = HeatMaps(plan, Path(heat_maps), columns, self.decide)
            drawn = each(
                lambda i: painter.draw(i + 1, cases[i], table[i], verdict.predicted[i]),
                range(len(cases)),
                worker_count(jobs),
            )
            predictions.insert(len(known) + 1, "heat_map", [str(path) for path in drawn])
        if destination:
            write_csv(predictions, destination)
        return predictions

    def _with_known_scans(self, case: Case) -> Case:
        """A model of one modality takes a single scan, unless the two have different names."""
        if not self.modalities:
            return case
        if len(case.scans) == len(self.modalities) == 1 and not (case.scans[0].modality and self.modalities[0]):
            return replace(case, scans=(replace(case.scans[0], modality=self.modalities[0]),))
        scans = {scan.modality: scan for scan in case.scans}
        if not scans.keys() >= set(self.modalities):
            columns = [f"{role}_{name}".rstrip("_") for name in self.modalities for role in ("image", "mask")]
            raise InputError(f"The model needs other scans. Give a sheet with {listed(columns, 20)}.")
        return replace(case, scans=tuple(scans[name] for name in self.modalities))


def prediction_table(known: dict[str, Any], verdict: Verdict, classes: list[str]) -> pd.DataFrame:
    chances = {f"p_{name}": verdict.probabilities[:, label] for label, name in enumerate(classes)}
    return pd.DataFrame(known | {"predicted": [classes[label] for label in verdict.predicted]} | chances)
