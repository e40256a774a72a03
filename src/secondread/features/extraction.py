"""From a cohort's files to features. Training, `extract` and `predict` all come through here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from secondread import cluster
from secondread.cohort.case import Case, Cohort
from secondread.deep.pictures import Pictures
from secondread.errors import Fault, InputError, counted, listed, private_note
from secondread.features.appearance import Clues
from secondread.features.cache import Cache
from secondread.features.pictures import describe_picture
from secondread.features.plan import Description, Plan
from secondread.imaging.likeness import Sketch
from secondread.imaging.scan import Scan
from secondread.parallel import share_out
from secondread.terminal import Terminal

_BATCH = 32


@dataclass
class Extracted:
    table: np.ndarray
    """[version, case, feature]. Version 0 is the case itself, and the rest are its augmented copies."""
    names: list[str] = field(default_factory=list)
    sketches: list[Sketch] = field(default_factory=list)
    overlays: list[tuple[Case, dict[str, bytes]]] = field(default_factory=list)
    pictures: Pictures | None = None
    clues: Clues = field(default_factory=dict)
    """A row for each case."""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """Each with the cases that it is about."""


def describe_case(case: Case, plan: Plan, store: Cache | None) -> Description:
    describe: Callable[..., Description] = describe_picture
    if plan.volumes:
        from secondread.features.volumes import describe_volumes as describe  # slow to import
    return describe(case.scans, plan, store.fetch if store else lambda key, compute: compute())


def _attempt(shared: tuple[Plan, Cache | None], cases: list[Case]) -> list[Description | Fault]:
    results: list[Description | Fault] = []
    for case in cases:
        try:
            results.append(describe_case(case, *shared))
        except InputError as error:
            results.append(Fault(case.name, case.file, str(error)))
    return results


def _located(case: Case) -> Case:
    def absolute(scan: Scan) -> Scan:
        paths: dict[str, Any] = {role: path.absolute() for role, path in vars(scan).items() if isinstance(path, Path)}
        masks = tuple((title, path.absolute()) for title, path in scan.masks)
        return replace(scan, **paths, series=tuple(path.absolute() for path in scan.series), masks=masks)

    return replace(case, scans=tuple(map(absolute, case.scans)))


def _reject_unmasked(cohort: Cohort) -> None:
    """Where other cases have a mask, the whole volume of one without would be measured in its region's place."""
    masked = {scan.modality for case in cohort.cases for scan in case.scans if scan.mask}
    if cohort.stray_masks and cohort.cases and not masked:
        raise InputError(
            f"The masks {listed(cohort.stray_masks, 3)} are named after no image. Name each after its image, as in "
            "case1.nii.gz and case1_mask.nii.gz, or give a sheet with an image and a mask column."
        )
    problem = "It has no mask, and other cases have one. Give its mask, under a name like theirs."
    cohort.reject(lambda case: any(not scan.mask and scan.modality in masked for scan in case.scans) and problem)


def extract_cohort(cohort: Cohort, plan: Plan, store: Cache | None, jobs: int, terminal: Terminal) -> Extracted:
    """Unreadable cases move to the cohort's faults, and DICOM gives its patient id to a case without one."""
    if plan.volumes:
        _reject_unmasked(cohort)
    shared, batch, sent = (plan, store), 1, cohort.cases
    if cluster.client.get():  # its workers start in other folders, and a task costs as much as a film
        batch, sent = 1 if plan.volumes else _BATCH, list(map(_located, sent))
    tasks = [(shared, sent[start : start + batch]) for start in range(0, len(sent), batch)]
    count, result = len(cohort.cases), Extracted(np.empty((1, len(cohort.cases), 0)))
    cases, remarks, clues = list[Case](), result.remarks, list[Clues]()
    with threadpool_limits(1), terminal.progress("Reading images", count) as advance:
        described = chain.from_iterable(share_out(_attempt, tasks, max(1, min(jobs, count))))
        for case, one in zip(cohort.cases, described, strict=True):
            advance(1)
            if isinstance(one, Description) and cases and one.names != result.names:
                problem = f"Its scans are of other kinds than those of '{cases[0].name}'. Is just one diffusion, or 2D?"
                one = Fault(case.name, case.file, problem)
            if isinstance(one, Fault):
                cohort.faults.append(one)
                continue
            result.names = one.names
            if one.bags:
                result.pictures = result.pictures or Pictures(plan.network.side, one.names)
                result.pictures.add(len(cases), one.bags)
            if one.values and not cases:
                result.table = np.empty((len(one.values), count, len(one.names)), one.values[0].dtype)
            for version, values in enumerate(one.values):
                result.table[version, len(cases)] = values
            origin = one.origin | {key: value for key, value in case.origin.items() if value}
            cases.append(replace(case, patient=case.patient or one.patient, origin=origin))
            clues.append(one.clues)
            result.sketches += [one.sketch] if one.sketch else []
            result.overlays += [(case, one.overlays)] if one.overlays else []
            for remark in dict.fromkeys(one.remarks):
                remarks.setdefault(remark, []).append(case.name)
    cohort.cases = cases
    result.clues = {name: np.array([one[name] for one in clues], np.float32) for name in (clues[0] if clues else ())}
    for remark, names in remarks.items():
        note = f"{remark}: {counted(len(names), 'case')}"
        cohort.notes.append(private_note(f"{note}, {listed(names, 3)}.", f"{note}."))
    result.table = np.ascontiguousarray(result.table[:, : len(cases)])
    return result
