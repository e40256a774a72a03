"""The series of a DICOM tree, and the structure sets and segmentations that were drawn on each."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from secondread.errors import InputError
from secondread.fingerprint import code_digest
from secondread.imaging.headers import OUTLINES, Summary, read_summary
from secondread.output import cache_folder, keep, kept
from secondread.terminal import Terminal

MAX_FILES = 10_000_000
_BATCH = 500  # files
_WORTH_PROCESSES = 10_000  # files
# Spectra, presentation states, structured reports and encapsulated documents
_NO_PICTURES = tuple(f"1.2.840.10008.5.1.4.1.1.{kind}" for kind in ("4.2", "11.", "88.", "104."))
_NEVER_DICOM = (".png", ".jpg", ".jpeg", ".nii", ".gz", ".nrrd", ".mha", ".json", ".csv", ".xml", ".txt")


@dataclass
class Series:
    header: Summary
    """Of its first file."""
    folders: dict[str, list[str]] = field(default_factory=dict)
    """The names of its files, in each folder below the root."""
    instances: set[int] = field(default_factory=set)
    """A checksum for each image, so that one that was copied twice counts once."""
    positions: set[int] = field(default_factory=set)
    regions: list[str] = field(default_factory=list)
    """Of a structure set or a segmentation, which is listed file by file."""
    drawn_on: list[str] = field(default_factory=list)
    """The UIDs of the series and the frames of reference that a structure set or a segmentation names."""
    outlines: list["Series"] = field(default_factory=list)
    """Those that were drawn on this series or, if there are none, on another in the same frame of reference."""

    @property
    def slices(self) -> int:
        return len(self.instances) * self.header.frames

    @property
    def date(self) -> str:
        stated = self.header.study_date
        return f"{stated[:4]}-{stated[4:6]}-{stated[6:]}" if len(stated) == 8 else stated

    @property
    def first(self) -> Path:
        folder = min(self.folders)
        return Path(folder, self.folders[folder][0])

    def files(self) -> list[Path]:
        return [Path(folder, name) for folder in sorted(self.folders) for name in self.folders[folder]]


class Tree(NamedTuple):
    series: list[Series]
    """Those of images."""
    outlines: list[Series]
    documents: list[Path]
    """Reports, plans and other DICOM files that hold no image."""
    others: list[Path]
    """The files that are not DICOM, or are too damaged to tell."""


def index_tree(root: Path, jobs: int | None = 1, cached: bool = True, terminal: Terminal | None = None) -> Tree:
    """Reads the headers of the files that are new or changed since the last time. All paths are relative to `root`."""
    key = hashlib.sha256(os.fsencode(root.resolve()) + code_digest().encode()).hexdigest()[:32]
    store = cache_folder() / "index" / key
    known = orjson.loads(kept(store) or b"{}") if cached else {}
    batches = dict(_batches(root))
    if stale := [signature for signature in batches if signature not in known]:
        read = _read_all([(os.path.join(root, batches[one][0]), batches[one][1]) for one in stale], jobs, terminal)
        known.update(zip(stale, read, strict=True))
        if cached and any(known[signature]["series"] for signature in stale):
            keep(store, orjson.dumps({signature: known[signature] for signature in batches}), private=True)
    return _assembled([(*batch, known[signature]) for signature, batch in batches.items()])


def _batches(root: Path) -> Iterator[tuple[str, tuple[str, list[str]]]]:
    """Yields the files of each folder in batches, each under a signature that changes when one of its files does."""
    waiting, count = [""], 0
    while waiting:
        place, files = os.path.join(root, folder := waiting.pop()), []
        try:
            with os.scandir(place) as entries:
                for entry in entries:
                    if entry.name.startswith((".", "__MACOSX", "@eaDir")):
                        continue
                    if not entry.is_dir():
                        state = entry.stat(follow_symlinks=entry.is_file())  # a link may lead nowhere
                        files.append((entry.name, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
                    elif not (entry.is_symlink() and _leads_back(Path(entry), root)):
                        waiting.append(os.path.join(folder, entry.name))
        except OSError as error:
            raise InputError(f"'{error.filename}' cannot be read ({error.strerror}). Check its rights.") from None
        if (count := count + len(files)) > MAX_FILES:
            raise InputError(f"The folder has more than the limit of {MAX_FILES:,} files. Divide it.")
        files.sort()
        for start in range(0, len(files), _BATCH):
            names, *states = zip(*files[start : start + _BATCH], strict=True)
            signature = hashlib.sha256(os.fsencode("/".join([folder, "", *names])) + orjson.dumps(states))
            yield signature.hexdigest()[:32], (folder, list(names))


def _leads_back(link: Path, root: Path) -> bool:
    above = (root / folder for folder in link.relative_to(root).parents)
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in above)


def _read_all(batches: list[tuple[str, list[str]]], jobs: int | None, terminal: Terminal | None) -> list[Any]:
    from secondread.parallel import each, worker_count  # slow to import, and not needed where nothing has changed

    count, results = sum(len(names) for _, names in batches), []
    many = count >= _WORTH_PROCESSES
    with (terminal if terminal and many else Terminal(quiet=True)).progress("Reading headers", count) as advance:
        read = each(_read, batches, worker_count(jobs) if many else 1, processes=True)
        for (_, names), result in zip(batches, read, strict=True):
            results.append(result)
            advance(len(names))
    return results


def _read(batch: tuple[str, list[str]]) -> dict[str, Any]:
    """Returns what a batch holds, as JSON can keep it. Each file stands as its place in the batch."""
    folder, names = batch
    found: dict[object, dict[str, Any]] = {}
    documents, others = list[int](), list[int]()
    for place, name in enumerate(names):
        path = f"{folder}/{name}"
        header = read_summary(path) if not name.lower().endswith(_NEVER_DICOM) and os.path.isfile(path) else None
        if header and header.sop_class in OUTLINES:
            from secondread.imaging.volumes.outlines import survey_outlines  # slow to import

            regions, drawn_on = survey_outlines(path)
            found[place] = {"header": list(header), "files": [place], "regions": regions, "drawn_on": drawn_on}
        elif header and header.rows and not header.sop_class.startswith(_NO_PICTURES):
            if (one := found.get(identity := _identity(header, folder))) is None:
                one = found[identity] = {"header": list(header), "files": [], "instances": [], "positions": []}
            one["files"].append(place)
            one["instances"].append(zlib.crc32(f"{header.instance or ascii(name)} {header.position}".encode()))
            one["positions"] += [zlib.crc32(header.position.encode())] if header.position else []
        else:
            (documents if header and _is_document(header) else others).append(place)
    return {"series": list(found.values()), "documents": documents, "others": others}


def _identity(header: Summary, folder: str) -> tuple[object, ...]:
    """Some anonymisers remove the series' UID, and some give the same one to every patient."""
    return header.patient, header.study, header.series or (folder, header.series_number, header.description)


def _is_document(header: Summary) -> bool:
    """A file of an image class without its size was cut short."""
    from pydicom.uid import UID

    return bool(header.sop_class) and "Image" not in UID(header.sop_class).name


def _assembled(batches: list[tuple[str, list[str], dict[str, Any]]]) -> Tree:
    series: dict[object, Series] = {}
    outlines, documents, others = list[Series](), list[Path](), list[Path]()
    for folder, names, held in sorted(batches, key=lambda batch: batch[:2]):
        documents += [Path(folder, names[place]) for place in held["documents"]]
        others += [Path(folder, names[place]) for place in held["others"]]
        for part in held["series"]:
            header, files = Summary._make(part["header"]), [names[place] for place in part["files"]]
            if header.sop_class in OUTLINES:
                outlines.append(Series(header, {folder: files}, regions=part["regions"], drawn_on=part["drawn_on"]))
                continue
            one = series.setdefault(_identity(header, folder), Series(header))
            one.folders.setdefault(folder, []).extend(files)
            one.instances.update(part["instances"])
            one.positions.update(part["positions"])
    _link(list(series.values()), outlines)
    return Tree(list(series.values()), outlines, documents, others)


def _link(series: list[Series], outlines: list[Series]) -> None:
    """Gives each series its outlines. One whose references an anonymiser broke goes to the series of its study."""
    present = {uid for one in series for uid in (one.header.series, one.header.frame_of_reference)}
    by_uid: dict[tuple[str, str], dict[object, Series]] = {}
    for outline in outlines:
        for uid in filter(None, present.intersection(outline.drawn_on) or [outline.header.study]):
            by_uid.setdefault((outline.header.patient, uid), {}).setdefault(
                outline.header.instance or id(outline), outline
            )
    for one in series:
        uids = (one.header.series, one.header.frame_of_reference, one.header.study)
        linked = (by_uid[key] for uid in uids if (key := (one.header.patient, uid)) in by_uid)
        one.outlines = [] if "LOCALIZER" in one.header.image_type else list(next(linked, {}).values())
