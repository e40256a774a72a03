"""From a sheet's cells to each row's scans: by the paths that they give, or by looking them up below --images."""

import os
from dataclasses import replace
from pathlib import Path

from secondread.cohort.case import CohortOptions, Needs, Purpose
from secondread.cohort.lookup import ImageFolder
from secondread.cohort.scans import Files, scan_columns, scan_of
from secondread.errors import InputError
from secondread.imaging.scan import Scan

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
        if not options.images or (purpose == "test" and self._lie_beside(sample[:_SAMPLE])):
            return
        self.images = ImageFolder(Path(options.images), options.series, needs.usable == "none", purpose != "predict")
        if named := [places["image"] for places in self.columns.values() if "image" in places]:
            for place in named:
                self.images.joining_column(header, [place], sample)
        elif not self.columns:
            ids = [roles[role] for role in ("case", "patient") if role in roles]
            place = self.images.joining_column(header, ids, sample, others=sorted(free))
            with_image = roles | {"image": place}
            self.columns, self.ignored = scan_columns(
                header, with_image, free - {place}, sample[:_SAMPLE], self.files, options, needs.region
            )

    def _lie_beside(self, sample: list[list[str]]) -> bool:
        """Whether a test sheet gives the paths of its own files, which are then not sought among the study's."""
        places = [places["image"] for places in self.columns.values() if "image" in places]
        return any(os.path.isfile(self.files.locate(cells[place].strip())) for place in places for cells in sample)

    def scans(self, cells: list[str], patient: str, mask_label: int | None) -> tuple[Scan, ...]:
        scans: list[Scan] = []
        for modality, places in self.columns.items():
            typed = {role: cell for role, place in places.items() if (cell := cells[place].strip())}
            if not self.images or "image" not in typed:
                scans.append(scan_of(modality, {role: self._file(cell) for role, cell in typed.items()}, mask_label))
                continue
            found = self.images.scans(places["image"], typed.pop("image"), patient)
            if len(found) > 1 and len(self.columns) > 1:
                raise InputError(f"Its {modality} cell names several scans. Give the name of one file.")
            given = scan_of(modality, {role: self._file(cell) for role, cell in typed.items()}, mask_label)
            for one in found:
                own = given if given.mask else one
                name = one.modality if len(found) > 1 else modality or one.modality
                scans.append(
                    replace(
                        one,
                        modality=name,
                        mask=own.mask,
                        masks=own.masks,
                        bval=given.bval,
                        bvec=given.bvec,
                        mask_label=mask_label,
                    )
                )
        return tuple(scans)

    def _file(self, cell: str) -> Path:
        path = self.files.locate(cell)
        return path if not self.images or os.path.exists(path) else self.images.file(cell) or path
