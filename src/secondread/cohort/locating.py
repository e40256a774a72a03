"""From a sheet's cells to each row's scans: by the paths that they give, or by looking them up below --images."""

import os
import re
from dataclasses import replace
from pathlib import Path

from secondread.cohort.case import CohortOptions, Needs, Purpose
from secondread.cohort.columns import key
from secondread.cohort.lookup import ImageFolder
from secondread.cohort.scans import Files, scan_columns, scan_of
from secondread.errors import InputError
from secondread.imaging.scan import Scan

_STUDY_DATE = re.compile("(study|scan|exam|imaging|acquisition|mri?|ct|pet)date")
_SAMPLE = 20  # rows


class Locator:
    """`columns` is empty for a feature table."""

    def __init__(
        self,
        header: list[str],
        roles: dict[str, int],
        free: set[int],
        sample: list[list[str]],
        folder: Path | None,
        options: CohortOptions,
        purpose: Purpose,
        needs: Needs,
    ) -> None:
        """`free` are the columns that have no role and are not excluded."""
        self.files, self.images = Files(folder or Path()), None
        self.columns, self.ignored = scan_columns(
            header, roles, free, sample[:_SAMPLE], self.files, options, needs.region
        )
        self._date = next((place for place in free if _STUDY_DATE.fullmatch(key(header[place]))), None)
        if not options.images or not sample:
            return
        # A test sheet may have files of its own, which must not be sought among the study's.
        own = purpose == "test" and self._lie_beside(sample[:_SAMPLE])
        roots = [Path(options.images)] * (not own) + ([folder] if purpose == "test" and folder else [])
        errors = []
        for root in roots:
            try:
                images = ImageFolder(root, options.series, needs.usable == "none", stored=purpose != "predict")
                place = self._join(images, header, roles, free, sample)
            except InputError as error:
                errors.append(error)
                continue
            self.images = images
            if place is not None:
                self.columns, self.ignored = scan_columns(
                    header,
                    roles | {"image": place},
                    free - {place},
                    sample[:_SAMPLE],
                    self.files,
                    options,
                    needs.region,
                )
            return
        if not own:
            raise errors[0]

    def _join(
        self, images: ImageFolder, header: list[str], roles: dict[str, int], free: set[int], sample: list[list[str]]
    ) -> int | None:
        """Settles how each column of images is matched. Where there is none, it returns the column of ids to use."""
        for place in (places["image"] for places in self.columns.values() if "image" in places):
            images.joining_column(header, [place], sample)
        ids = [roles[role] for role in ("case", "patient") if role in roles]
        return None if self.columns else images.joining_column(header, ids, sample, others=sorted(free))

    def _lie_beside(self, sample: list[list[str]]) -> bool:
        places = [places["image"] for places in self.columns.values() if "image" in places]
        return any(os.path.isfile(self.files.locate(cells[place].strip())) for place in places for cells in sample)

    def scans(self, cells: list[str], patient: str, mask_label: int | None) -> tuple[tuple[Scan, ...], str]:
        """Returns a row's scans, and its patient, which the folder's layout may give where the sheet does not."""
        scans: list[Scan] = []
        for modality, places in self.columns.items():
            typed = {role: cell for role, place in places.items() if (cell := cells[place].strip())}
            name = typed.pop("image", "") if self.images else ""
            given = scan_of(modality, {role: self._file(cell) for role, cell in typed.items()}, mask_label)
            if not (self.images and name):
                scans.append(given)
                continue
            date = "" if self._date is None else cells[self._date].strip()
            found = self.images.case(places["image"], name, patient, date)
            if len(found.scans) > 1 and len(self.columns) > 1:
                raise InputError(f"Its {modality} cell names several scans. Give the name of one file.")
            patient = patient or found.patient
            scans += [_completed(one, given, alone=len(found.scans) == 1) for one in found.scans]
        return tuple(scans), patient

    def _file(self, cell: str) -> Path:
        path = self.files.locate(cell)
        return path if not self.images or os.path.exists(path) else self.images.file(cell) or path


def _completed(found: Scan, given: Scan, alone: bool) -> Scan:
    """Returns a scan that was looked up, with what the row's other cells give."""
    masked = given if given.mask else found
    modality = given.modality if alone and given.modality else found.modality
    scan = replace(found, modality=modality, mask=masked.mask, masks=masked.masks)
    scan = replace(scan, fa=given.fa or found.fa, md=given.md or found.md)
    return replace(scan, bval=given.bval, bvec=given.bvec, mask_label=given.mask_label)
