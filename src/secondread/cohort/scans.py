"""Which of a sheet's columns name files, and which modality each belongs to."""

import os
import re
import unicodedata
from pathlib import Path, PureWindowsPath

from secondread.cohort.case import CohortOptions
from secondread.errors import InputError, listed
from secondread.imaging.files import SUFFIXES
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import is_nifti_data, is_volume_file, stem
from secondread.imaging.volumes.names import matching

_WORDS = {"img": "image", "seg": "mask", "segmentation": "mask", "bvals": "bval", "bvecs": "bvec"}
_WORDS |= {role: role for role in ("image", "mask", "bval", "bvec", "fa", "md")}
_FILLERS = {"path", "file", "filename", "name", "map", "folder", "dir"}
_DIFFUSION = ("dti", "dwi", "diffusion")

ScanColumns = dict[str, dict[str, int]]
"""For each modality, the column of each of its files. The role of one organ's mask is `mask <organ>`."""


class Files:
    """Finds a sheet's files, also where it was typed on a system with backslashes and no letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._stems: dict[Path, dict[str, list[Path]]] = {}
        self.moved_from = ""
        """The Windows folder that the sheet lay in, if its paths start there."""

    def locate(self, cell: str) -> Path:
        typed = os.path.expanduser(cell.strip('"').replace("\\", "/"))  # Windows copies a path with quotation marks
        found = self._existing(self._folder / typed) or self._moved(PureWindowsPath(typed))
        return (
            found or self._from_above(Path(typed)) or self._with_extension(self._folder / typed) or self._folder / typed
        )

    def _from_above(self, path: Path) -> Path | None:
        """A path may begin with the sheet's own folder, as CheXpert's do."""
        own = [folded(name) for name in Path(os.path.abspath(self._folder)).parts]
        for count in range(1, len(path.parts)):
            if list(map(folded, path.parts[:count])) == own[-count:]:
                return self._existing(self._folder.joinpath(*path.parts[count:]))
        return None

    def _with_extension(self, path: Path) -> Path | None:
        """Returns the only image or volume that has this name before its extension."""
        if (parent := self._existing(path.parent)) is None or not parent.is_dir() or not os.access(parent, os.R_OK):
            return None
        if parent not in self._stems:
            self._stems[parent] = {}
            for entry in parent.iterdir():
                if (entry.suffix.lower() in SUFFIXES or is_volume_file(entry)) and not is_nifti_data(entry):
                    self._stems[parent].setdefault(folded(stem(entry)), []).append(entry)
        matches = self._stems[parent].get(folded(path.name), [])
        return matches[0] if len(matches) == 1 else None

    def _moved(self, path: PureWindowsPath) -> Path | None:
        """Only one folder is ever taken for the sheet's, so that no two paths lead to one file."""
        for root in reversed(path.parents) if path.drive and os.name != "nt" else ():
            if root == PureWindowsPath(self.moved_from or root) and (
                found := self._existing(self._folder.joinpath(*path.relative_to(root).parts))
            ):
                self.moved_from = str(root)
                return found
        return None

    def is_named_by(self, cell: str) -> bool:
        """Whether the cell is a path, as opposed to a measurement or a remark."""
        if not re.search(r"[^\W\d]", cell):
            return False
        return is_volume_file(Path(cell)) or Path(cell).suffix.lower() in SUFFIXES or os.path.exists(self.locate(cell))

    def _existing(self, path: Path) -> Path | None:
        # Unlike Path.exists, this never raises for a name that is too long.
        if os.path.exists(path):
            return path
        parent = self._existing(path.parent) if path.parent != path and len(path.parts) < 100 else None
        if parent is None or not parent.is_dir() or not os.access(parent, os.R_OK):
            return None
        if parent not in self._listings:
            self._listings[parent] = {}
            for entry in parent.iterdir():
                self._listings[parent].setdefault(folded(entry.name), []).append(entry.name)
        matches = self._listings[parent].get(folded(path.name), [])
        return parent / matches[0] if len(matches) == 1 else None


def scan_columns(
    header: list[str],
    roles: dict[str, int],
    unused: set[int],
    sample: list[list[str]],
    files: Files,
    options: CohortOptions,
    region: str,
) -> tuple[ScanColumns, list[str]]:
    """Returns the columns of files, which a feature table lacks, and the headings of any volumes left unused.

    `sample` is the first rows, and `region` is as --mask-name gives it.
    """
    if "image" not in roles and any(heading.startswith("diagnostics_") for heading in header):
        return {}, []
    volumes = [i for i in sorted(unused) if any(is_volume_file(Path(row[i].strip())) for row in sample)]
    found: ScanColumns = {"": {role: roles[role] for role in ("image", "mask") if role in roles}}
    for place in sorted(unused):
        role, modality = _meaning(header[place])
        if role in ("bval", "bvec") or (role and any(files.is_named_by(row[place].strip()) for row in sample)):
            found.setdefault(modality, {}).setdefault(role, place)
    # A column of volumes may be headed by its modality alone.
    unnamed = not any("image" in columns for columns in found.values())
    for place in volumes:
        role, modality = _meaning(header[place])
        is_organ = any(matching([header[place]], name) for name in re.split("[,+]", region))
        if not role and not is_organ and (unnamed or modality in found or modality in _DIFFUSION):
            found.setdefault(modality, {}).setdefault("image", place)
    organs = {name: columns["mask"] for name, columns in found.items() if name and columns.keys() == {"mask"}}
    if options.image:
        chosen = found[""] | found.get(_meaning(header[roles["image"]])[1], {}) | {"image": roles["image"]}
        found = {"": {role: place for role, place in chosen.items() if role not in ("fa", "md")}}
    scans = _completed(found, roles["mask"] if options.mask else None)
    used = {place for columns in scans.values() for place in columns.values()}
    spare = [place for place in volumes if place not in used and scans]
    if region:
        organs |= {header[place]: place for place in spare if not _meaning(header[place])[0]}
    for columns in () if options.mask else scans.values():
        if columns.get("mask") in organs.values():
            del columns["mask"]
        if region or "mask" not in columns:
            columns |= {f"mask {name}": place for name, place in organs.items()}
    spare = [place for place in spare if not any(place in columns.values() for columns in scans.values())]
    masked = any(role.startswith("mask") for columns in scans.values() for role in columns)
    if spare and not masked and not options.image:
        raise InputError(
            f"The volumes in {listed([header[place] for place in spare])} would not be used, and the whole image would "
            "be measured. Name a column of masks with --mask-name, head another scan image_<modality>, or remove it."
        )
    return scans, [header[place] for place in spare if not options.image]


def scan_of(modality: str, files: dict[str, Path], mask_label: int | None) -> Scan:
    """Returns the scan with these files, whose roles are those of `ScanColumns`."""
    masks = [(role.removeprefix("mask").strip(), path) for role, path in files.items() if role.startswith("mask")]
    image, bval, bvec, fa, md = map(files.get, ("image", "bval", "bvec", "fa", "md"))
    return Scan(modality, image, None, bval, bvec, fa, md, mask_label).masked_by(masks)


def _completed(found: ScanColumns, chosen_mask: int | None) -> ScanColumns:
    """A modality's mask is the one chosen by option, else its own, else a plain or only one."""
    shared = {role: place for role, place in found[""].items() if role in ("mask", "bval", "bvec")}
    if maps := {role: found[""].pop(role) for role in list(found[""]) if role in ("fa", "md")}:
        spare = [name for name, columns in found.items() if name and columns.keys() == {"mask"}]
        found.setdefault(next((name for name in (*_DIFFUSION, *spare) if name in found), "dti"), {}).update(maps)
    masks = [columns["mask"] for columns in found.values() if "mask" in columns]
    if len(masks) == 1:
        shared["mask"] = masks[0]
    chosen = {} if chosen_mask is None else {"mask": chosen_mask}
    scans = {
        name: shared | found[name] | chosen for name in sorted(found) if found[name].keys() & {"image", "fa", "md"}
    }
    if any(("fa" in columns) != ("md" in columns) for columns in scans.values()):
        raise InputError("Ready diffusion maps need both an fa and an md column. Add the other, or --exclude this one.")
    return scans


def _meaning(heading: str) -> tuple[str, str]:
    """`image_flair` and `FLAIR image path` both mean the image of the modality flair."""
    words = [
        word
        for word in re.split(r"[\W_]+|(?<=^image)(?=\d)|(?<=^mask)(?=\d)", heading.casefold())
        if word and word not in _FILLERS
    ]
    if words in (["image", "mask"], ["mask", "image"]):
        return "mask", ""
    if words in (["image", "fa"], ["image", "md"]):
        return "image", words[1]
    for end in (0, -1) if words else ():
        if words[end] in _WORDS:
            return _WORDS[words.pop(end)], "_".join(words)
    return "", "_".join(words)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
