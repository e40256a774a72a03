"""A fitted pipeline, from files to predictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from secondread.bundle.destination import table_destination
from secondread.bundle.heat import HeatMaps
from secondread.bundle.predictions import prediction_table
from secondread.cohort.case import Case, Cohort, CohortOptions, Needs, spelling
from secondread.cohort.clinical import Clinical
from secondread.cohort.columns import key
from secondread.cohort.phantoms import PHANTOM_NOTE
from secondread.cohort.reading import Source, distinct_names, paths_of, read_inputs
from secondread.deep.runtime import Embedder
from secondread.deep.settings import Network
from secondread.errors import InputError, counted, listed
from secondread.features.appearance import Clues
from secondread.features.extraction import Extracted, extract_cohort
from secondread.features.plan import Plan
from secondread.features.sets import Features
from secondread.imaging.preparation import Preparation
from secondread.models.cascade import Panel, Rule
from secondread.models.certainty import Judged, Limits
from secondread.models.harmonising import Harmoniser
from secondread.models.missing import missing_values
from secondread.models.novelty import LOOK, Neighbourhood, unlike
from secondread.models.vote import Ballots, Verdict, merged
from secondread.output import require_writable
from secondread.ownership import OutputFolder
from secondread.parallel import each, worker_count
from secondread.terminal import Terminal


class Sites(NamedTuple):
    """Of a model that harmonises them."""

    column: str
    """Empty if it is found by its heading."""
    names: list[str]
    harmoniser: Harmoniser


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
    embedder: Embedder | None
    limits: Limits
    neighbourhoods: dict[str, Neighbourhood]
    clinical: Clinical
    sites: Sites | None
    series: str
    """As --series chose the scans that it was trained on."""
    masked: bool
    """Whether its volumes were measured within masks."""

    def __repr__(self) -> str:
        return f"Model(classes={self.classes!r}, features={self.features.set if self.features else 'table'!r})"

    def decide(self, table: np.ndarray) -> Verdict:
        """The uncalibrated vote, from unscaled features in the order of `feature_names`."""
        return self.rule.decide(self._ballots(table))

    def judge(self, table: np.ndarray, clues: Clues) -> tuple[Judged, list[Ballots]]:
        """The final answer, and each phase's ballots."""
        ballots, rows = self._ballots(table), np.arange(len(table))
        unfamiliar = unlike(self.neighbourhoods, table, clues.get(LOOK), rows)
        missing = missing_values(table, self.feature_names, self.clinical)
        return self.limits.judge(self.rule.decide(ballots), unfamiliar, missing), ballots

    def _ballots(self, table: np.ndarray) -> list[Ballots]:
        return [merged(panel.ballots(table, np.arange(len(table))) for panel in phase) for phase in self.panels]

    def arranged(self, values: np.ndarray, names: list[str], cohort: Cohort) -> np.ndarray:
        """The table that `judge` takes, from the cases' features."""
        table, names = self.clinical.beside(values, cohort.cases), names + self.clinical.names()
        if names != self.feature_names:
            if ((columns := pd.Index(names).get_indexer(self.feature_names)) < 0).any():
                raise InputError(
                    "The scans are not of the kinds that the model was trained on. Is only one diffusion, or 2D?"
                )
            table = table[:, columns]
        return self._harmonised(table, cohort)

    def predict(
        self,
        inputs: Source | Sequence[Source],
        out: str | os.PathLike[str] | None = None,
        *,
        mask: str | os.PathLike[str] | None = None,
        mask_name: str = "",
        heat_maps: str | os.PathLike[str] | None = None,
        images: str | os.PathLike[str] = "",
        series: str = "",
        image: str = "",
        case: str = "",
        site: str = "",
        skip_bad: bool = False,
        jobs: int | None = None,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """A row for each image, or for each row of a feature table. `image`, `case` and `site` name a sheet's columns.

        A model with a network can draw each case's heat map in the folder `heat_maps`.
        """
        self = self.with_mask_name(mask_name)
        if heat_maps is not None and not self.embedder:
            raise InputError("Heat maps need a model with a network, such as one of the recipe aquila.")
        if heat_maps is not None:
            require_writable(Path(heat_maps), "--heat-maps")
        terminal = Terminal(quiet)
        destination = None if out is None else table_destination(out, paths_of(inputs), terminal)
        site_column = site or (self.sites.column if self.sites else "")
        # The study's own label column is never read as a mask's label, which would let the class pick the region.
        label = self.about["cohort"].get("columns", {}).get("label", "label")
        options = CohortOptions(
            images=os.fspath(images),
            series=series or self.series,
            image=image,
            case=case,
            label=label,
            site=site_column,
            clinical=list(self.clinical.levels),
        )
        added = set(self.clinical.names())
        measured = [name for name in self.feature_names if name not in added]
        needs = Needs("any" if self.modalities else "none", self.features.mask_name if self.features else "")
        if not self.features and (images or series):
            raise InputError("--images and --series are for a model of images, and this is one of a feature table.")
        cohort = read_inputs(inputs, options, None if self.features else measured, mask, needs)
        cohort.require_series_chosen(series)
        if site and key(cohort.roles.get("site", "")) != key(site):
            raise InputError(f"The column '{site}' is asked for (--site), and the input has none of that name.")
        self.clinical.screen(cohort)
        if not self.features:
            found = Extracted(np.asarray(cohort.table)[None], measured)
        else:
            cohort.cases = [self._with_known_scans(one) for one in cohort.cases]
            cohort.reject(self.lacks_mask)
            found = extract_cohort(cohort, self.plan, None, worker_count(jobs), terminal)
        cohort.settle_faults(skip_bad)
        table = self.arranged(found.table[0], found.names, cohort)
        terminal.notes(cohort.notes + self.caveats(), cohort.faults)

        cases = distinct_names(cohort.cases)
        known: dict[str, Any] = {"case": [one.name for one in cases]}
        if any(one.patient for one in cases):
            known["patient"] = [one.patient for one in cases]
        # A subfolder's name is a label only if it is one of the model's classes.
        named = {spelling(name): name for name in self.classes}
        if any(spelling(one.label) in named for one in cases):
            known["label"] = [named.get(spelling(one.label), one.label) for one in cases]
        judged = self.judge(table, found.clues)[0]
        predictions = prediction_table(known, judged, self.classes)
        if heat_maps is not None:
            painter, folder = self.painter(), OutputFolder(Path(heat_maps), "heat map", terminal)
            drawn = each(
                lambda i: painter.draw(folder, i + 1, cases[i], table[i], judged.predicted[i]),
                range(len(cases)),
                worker_count(jobs),
            )
            predictions.insert(len(known) + 1, "heat_map", [str(path) for path in drawn])
        if destination:
            destination.write(predictions)
        return predictions

    def lacks_mask(self, case: Case) -> str | Literal[False]:
        """Returns the problem of a case whose whole volume would be measured in the place of a region."""
        lacking = self.masked and not any(scan.mask for scan in case.scans)
        return lacking and "The model was trained within masks, so this case needs a mask too. Give one."

    def with_mask_name(self, name: str) -> "Model":
        """For cases whose region is named otherwise than in training. An empty name changes nothing."""
        if not (name and self.features):
            return self
        return replace(self, features=self.features.model_copy(update={"mask_name": name}))

    def painter(self) -> HeatMaps:
        return HeatMaps(self.plan, self.feature_names, self.decide)

    @property
    def plan(self) -> Plan:
        assert self.features
        network = self.embedder.network if self.embedder else Network()
        volumes = bool(self.modalities)
        return Plan(
            self.features, volumes, self.preparation, purpose="predict", network=network, embedder=self.embedder
        )

    def _harmonised(self, table: np.ndarray, cohort: Cohort) -> np.ndarray:
        if not self.sites:
            return table
        known = {spelling(name): code for code, name in enumerate(self.sites.names)}
        codes = np.array([known.get(spelling(case.origin.get("site", "")), -1) for case in cohort.cases])
        if unseen := int(np.sum(codes < 0)):
            cohort.notes.append(f"Not harmonised, as the site is new or not given: {counted(unseen, 'case')}.")
        return self.sites.harmoniser.apply(table, codes)

    def caveats(self) -> list[str]:
        early = "This model has no calibration or prediction sets, so every case is referred. Run its study again."
        return [PHANTOM_NOTE] * self.about["cohort"]["phantom"] + [early] * ("certainty" not in self.about)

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
