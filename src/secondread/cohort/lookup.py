"""Joining a sheet's rows to the files below the folder that --images names."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from secondread.cohort.case import Cohort, spelling
from secondread.cohort.choosing import choose, scans_of
from secondread.cohort.columns import ROLE_OF, key
from secondread.cohort.contents import Contents, Found
from secondread.cohort.pairing import words_in
from secondread.cohort.patients import loose_id
from secondread.cohort.scans import folded
from secondread.errors import InputError, counted, listed, private_note
from secondread.imaging.volumes.files import is_volume_file, open_volume, stem
from secondread.imaging.volumes.mask import is_label_map
from secondread.text import text_of

_FILE, _PATIENT = "file names", "DICOM patient ids"
_KINDS = (_FILE, _PATIENT, "DICOM UIDs", "accession numbers", "folder names", "the beginnings of file names")
_NAMES_SOMETHING = re.compile(
    r".*(id|name|file|image|img|index|accession|number|no|case|scan|study|series|path|folder)"
)
_LOOKS_LIKE_ID = re.compile(r"[^\W\d]\D*\d|\d\D*[^\W\d]|\.\d+\.")  # letters with digits, or a UID
_FEW_ROWS, _MOST_OPENED = 20, 3
_MOST_HINTS, _MOST_COMPARED = 20, 2000  # rows for which similar names are sought, and images among which


class ImageFolder:
    """A column is looked up in one way for all its rows, so that an id that is missing never finds a namesake."""

    def __init__(self, root: Path, series: str, as_films: bool, stored: bool) -> None:
        if not root.is_dir():
            raise InputError(f"--images is '{root}', which is no folder. Give the folder that holds the images.")
        self._series, self._contents = series, (contents := Contents.of(root, stored))
        stacks = [one for one in contents.series if len(one.positions) > 1 and not as_films]
        stacked = set(map(id, stacks))
        self._found = contents.paired_volumes(shallowest=0) + contents.stacks(stacks, shallowest=0)
        self._found += contents.films([one for one in contents.series if id(one) not in stacked])
        if not self._found:
            raise InputError(f"--images is '{root}', which holds no images or volumes. Check the path.")
        self._by_kind: dict[str, dict[str, list[Found]]] = {}
        self._kind_of: dict[int, str] = {}
        self._taken: dict[tuple[Path | None, ...], str] = {}
        self._used: list[Found] = []
        self._hints = 0

    def joining_column(
        self, header: list[str], places: list[int], sample: list[list[str]], others: Sequence[int] = ()
    ) -> int:
        """Returns the column that finds the most rows' images, among `places` and those `others` that could be ids."""
        places = places + [place for place in others if _could_be_ids(header[place], [row[place] for row in sample])]
        matches = {
            (place, kind): found
            for place in places
            for kind, found in self._ways(header[place], [row[place] for row in sample]).items()
        }
        scores = {way: sum(2 if len(one) == 1 else bool(one) for one in found) for way, found in matches.items()}
        if not any(scores.values()):
            raise InputError(
                f"Nothing in {listed([header[place] for place in places]) or 'the sheet'} names a file, a folder or a "
                f"DICOM patient below '{self._contents.root}', which has for example "
                f"{listed(self._examples(), 3)}. Check --images, or name the column with --image."
            )
        place, kind = best = max(scores, key=scores.__getitem__)
        for rival in (way for way, score in scores.items() if score == scores[best] and way[0] != place):
            if _disagree(matches[best], matches[rival]):
                raise InputError(
                    f"The columns '{header[place]}' and '{header[rival[0]]}' each name images, but not the same ones. "
                    "Choose one with --image."
                )
        self._kind_of[place] = kind
        return place

    def _ways(self, heading: str, cells: list[str]) -> dict[str, list[list[Found]]]:
        """Returns each cell's matches for each kind of name. Numbered files may have other patients' numbers."""
        ways = {kind: [self._matches(cell, kind) for cell in cells] for kind in _KINDS}
        if sum(map(bool, ways[_PATIENT])) <= len(cells) / 2:
            return ways
        role = ROLE_OF.get(key(heading))
        for kind in [kind for kind in ways if _disagree(ways[kind], ways[_PATIENT])]:
            if role == "patient" or sum(map(bool, ways[kind])) <= len(cells) / 2:
                del ways[kind]
            elif role == "image" and kind == _FILE:
                return {kind: ways[kind]}
            else:
                raise InputError(
                    f"The column '{heading}' matches both {_PATIENT} and {kind}, which lead to different images. "
                    "Head it `patient` for the first, or give paths in a column headed `path`."
                )
        return ways

    def case(self, place: int, cell: str, patient: str, date: str) -> Found:
        """Returns what a cell of a joining column names. The row's patient and date decide between candidates."""
        kind = self._kind_of[place]
        if not (candidates := self._matches(cell, kind)):
            raise InputError(
                f"'{cell}' is not among the {kind.removeprefix('the ')} below --images.{self._similar(cell, kind)}"
            )
        if len(candidates) > 1 and patient:
            own = {one for way in _KINDS[1:] for one in self._matches(patient, way)}
            candidates = [one for one in candidates if one in own] or candidates
        candidates = _on_that_day(candidates, date)
        self._used += candidates
        scans = scans_of(choose(candidates, self._series), self._series)
        if kind == _FILE and "/" in (path := _as_path(cell)):
            first = self._taken.setdefault(tuple(scan.image for scan in scans), path)
            if not (first.endswith(path) or path.endswith(first)):
                raise InputError(
                    f"'{cell}' and '{first}' lead to the same file below --images. Give the folder above theirs."
                )
        return replace(
            candidates[0],
            scans=scans,
            patient=candidates[0].patient if len({one.patient for one in candidates}) == 1 else "",
        )

    def file(self, cell: str) -> Path | None:
        """Returns the only file of this name, for a mask or a gradient table."""
        if "files" not in self._by_kind:
            paths = (*self._contents.pictures, *self._contents.volumes, *self._contents.rest)
            self._by_kind["files"] = _indexed((name, Found(path, ())) for path in paths for name in _path_names(path))
        found = self._by_kind["files"].get(_as_path(cell), [])
        return self._contents.root / found[0].path if len(found) == 1 else None

    def conclude(self, cohort: Cohort, header: list[str]) -> None:
        """Notes how the rows were joined, and what no row names."""
        paired = {path for one in self._found for scan in one.scans for path in scan.files()}
        root = self._contents.root
        cohort.stray_masks = [text_of(path) for path in self._contents.masks() if root / path not in paired]
        for place, kind in self._kind_of.items():
            cohort.notes.append(f"The column '{header[place]}' is matched with {kind}.")
        used = set(self._used)
        if any(one.series for one in used):  # a mask beside a series may have any name
            volumes = (scan.image for one in self._found if one not in used for scan in one.scans if scan.image)
            unsure = islice(filter(is_volume_file, volumes), _MOST_OPENED)
            cohort.stray_masks += [text_of(path.relative_to(root)) for path in unsure if _holds_labels(path)]
        if unnamed := [text_of(one.path) for one in self._found if one not in used]:
            note = f"No row names {counted(len(unnamed), 'item')} of the images' folder"
            cohort.notes.append(private_note(f"{note}: {listed(unnamed, 3)}.", f"{note}."))

    def _matches(self, cell: str, kind: str) -> list[Found]:
        """An exact name counts before one that differs in punctuation or leading zeros."""
        if kind not in self._by_kind:
            named = [(name, one) for one in self._found for name in _names(one, kind, self._contents.root) if name]
            self._by_kind[kind] = _indexed((folded(name), one) for name, one in named)
            loose = {name: loose_id(name) for name, _ in named if "/" not in name}
            self._by_kind[f"loose {kind}"] = _indexed((loose[name], one) for name, one in named if name in loose)
        exact, path = self._by_kind[kind], _as_path(cell)
        if found := exact.get(path):
            return found
        if "/" not in path:
            return self._by_kind[f"loose {kind}"].get(loose_id(cell), []) if spelling(cell) else []
        # A longer path, perhaps from another machine, must end with the whole of the path below the root.
        tails = ("/" + path.split("/", count)[-1] for count in range(1, path.count("/") + 1))
        return next(filter(None, map(exact.get, tails)), [])

    def _examples(self) -> list[str]:
        return list(dict.fromkeys(one.header.patient if one.header else text_of(one.path) for one in self._found))

    def _similar(self, cell: str, kind: str) -> str:
        self._hints += 1
        if self._hints > _MOST_HINTS:
            return ""
        every = (name for one in self._found[:_MOST_COMPARED] for name in _names(one, kind, self._contents.root))
        names = {folded(name): name for name in every if "/" not in name}
        close = [names[name] for name in difflib.get_close_matches(folded(cell), names)]
        return f" The nearest are {listed(close)}." if close else ""


def _on_that_day(candidates: list[Found], date: str) -> list[Found]:
    """Returns the series of the row's date, whose day and month may stand either way round if only one way fits."""
    dated = [(one.series.date, one) for one in candidates if one.series and one.series.date]
    if not (date and dated):
        return candidates
    day_first = (False,) if re.match(r"\d{4}", date) else (False, True)
    days = {str(pd.to_datetime(date, dayfirst=way, errors="coerce", format="mixed"))[:10] for way in day_first}
    if len(days & {day for day, _ in dated}) != 1:
        raise InputError(
            f"Its date '{date}' is not that of exactly one of its studies, which are of "
            f"{listed(sorted({day for day, _ in dated}))}. Correct it, as year-month-day, or remove the date column."
        )
    return [one for day, one in dated if day in days]


def _holds_labels(path: Path) -> bool:
    with suppress(InputError):
        return is_label_map(slab for _, _, slab in open_volume(path).slabs())
    return False


def _could_be_ids(heading: str, cells: list[str]) -> bool:
    """An age of 51 must not find 51.png."""
    return bool(_NAMES_SOMETHING.fullmatch(key(heading))) or any(map(_LOOKS_LIKE_ID.search, cells[:_FEW_ROWS]))


def _disagree(first: list[list[Found]], second: list[list[Found]]) -> bool:
    return any(ours and theirs and {*ours}.isdisjoint(theirs) for ours, theirs in zip(first, second, strict=True))


def _names(found: Found, kind: str, root: Path) -> Iterator[str]:
    header = found.header
    if kind == _FILE:
        yield from _path_names(found.path)
        for image in (scan.image for scan in found.scans if scan.image and not scan.series):
            yield from _path_names(image.relative_to(root))
    elif kind == "folder names":
        own = [found.path] * (root / found.path).is_dir()
        for folder in [*own, *found.path.parents][:-1]:
            yield from _endings(folder)
            yield folder.name.removeprefix("sub-")
            yield from re.findall(r"_(\d{3,})$", folder.name)  # as BraTS's sheets name BraTS2021_00005
        yield f"{found.patient}_{found.path.name}" if found.patient else ""
    elif kind == "the beginnings of file names":
        words = words_in(stem(found.path))
        yield from ("_".join(words[:count]) for count in range(1, len(words)))
    elif header:
        uids = [
            header.series,
            header.study,
            *[header.instance] * (found.series is not None and found.series.slices == 1),
        ]
        yield from {_PATIENT: [header.patient], "accession numbers": [header.accession]}.get(kind, uids)


def _path_names(path: Path) -> Iterator[str]:
    for spelled in (path, path.with_name(stem(path))) if path.name else ():
        yield from map(folded, _endings(spelled))


def _endings(path: Path) -> list[str]:
    """Returns every ending of a path. The whole one also comes with a slash before it."""
    return ["/".join(path.parts[start:]) for start in range(len(path.parts))] + [f"/{path.as_posix()}"]


def _as_path(cell: str) -> str:
    return folded(cell.strip().strip('"').replace("\\", "/").removeprefix("./").rstrip("/"))


def _indexed(named: Iterator[tuple[str, Found]]) -> dict[str, list[Found]]:
    index: dict[str, dict[Found, None]] = {}
    for name, one in named:
        index.setdefault(name, {})[one] = None
    return {name: list(found) for name, found in index.items()}
