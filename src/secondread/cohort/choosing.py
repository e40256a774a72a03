"""Choosing among a patient's series, as --series does."""

import re
from dataclasses import replace

from secondread.cohort.case import Cohort
from secondread.cohort.columns import key
from secondread.cohort.contents import Contents, Found
from secondread.errors import InputError
from secondread.imaging.headers import FEWEST_SLICES
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import stem
from secondread.imaging.volumes.names import matching

_MOST_LISTED = 30


def wanted_series(text: str) -> dict[str, list[str]]:
    """Returns the patterns for each modality, in the order to try them. `t1=A,B,t2=C` gives two for t1."""
    wanted: dict[str, list[str]] = {}
    name = ""
    for part in filter(str.strip, text.split(",")):
        if named := re.fullmatch(r"\s*([^\W\d]\w*)\s*=(.*)", part):
            name, part = named[1].casefold(), named[2]
        wanted.setdefault(name, []).append(part.strip())
    if "" in wanted and len(wanted) > 1:
        raise InputError(f"--series is '{text}'. Name every series, as in 't1=*T1*,t2=*T2*', or give only one.")
    return wanted


def choose(candidates: list[Found], series: str) -> list[tuple[str, Found]]:
    """Returns the only candidate, or the one for each of the modalities that `series` names."""
    if not (wanted := wanted_series(series)):
        return [("", _only(without_localizers(candidates), "", series))]
    singles = [replace(one, scans=(scan,)) for one in candidates for scan in one.scans]
    chosen = []
    for name, patterns in wanted.items():
        attempts = (
            matching([_title(one, by_modality) for one in singles], pattern)
            for pattern in [",".join(patterns), *patterns]  # a description may itself hold a comma
            for by_modality in (False, True)
        )
        if not (places := next(filter(None, attempts), None)):
            raise InputError(f"--series '{','.join(patterns)}' matches none of its series: {_listed(singles)}.")
        chosen.append((name, _only(without_localizers([singles[k] for k in places]), ",".join(patterns), series)))
    if len({one for _, one in chosen}) < len(chosen):
        raise InputError(f"Two of the patterns in --series match the same series, among {_listed(singles)}.")
    return chosen


def scans_of(chosen: list[tuple[str, Found]], series: str) -> tuple[Scan, ...]:
    """A series with no mask of its own takes that of another."""
    if not series:
        return chosen[0][1].scans
    scans = [replace(one.scans[0], modality=name) for name, one in sorted(chosen, key=lambda pair: pair[0])]
    masked = next((scan for scan in scans if scan.mask), scans[0])
    headers = [one.header for _, one in chosen if one.header]
    apart = (
        len({one.study for one in headers}) > 1 and len({one.frame_of_reference or one.study for one in headers}) > 1
    )
    if apart and masked.mask and not all(scan.mask for scan in scans):
        raise InputError(
            f"Its series belong to different studies, so one's mask does not fit the other: "
            f"{_listed([one for _, one in chosen])}. Give each a mask, or choose the series of one study."
        )
    return tuple(scan if scan.mask else replace(scan, mask=masked.mask, masks=masked.masks) for scan in scans)


def narrow_to_series(cohort: Cohort, series: str, stored: bool) -> None:
    """Picks the series for each case whose image is a folder."""
    problems = {}
    for place, case in enumerate(cohort.cases):
        if len(case.scans) != 1 or not (folder := case.scans[0].image) or not folder.is_dir():
            continue
        contents = Contents.of(folder, stored)
        if not (candidates := contents.stacks(contents.series, shallowest=0)):
            continue
        cohort.series_chosen, given = True, case.scans[0]
        try:
            scans = scans_of(choose(candidates, series), series)
        except InputError as error:
            problems[id(case)] = str(error)
            continue
        if given.mask:
            scans = tuple(replace(given, modality=one.modality, image=one.image, series=one.series) for one in scans)
        cohort.cases[place] = replace(case, scans=scans)
    cohort.reject(lambda case: problems.get(id(case), False))


def without_localizers(candidates: list[Found]) -> list[Found]:
    def is_localizer(one: Found) -> bool:
        if not one.series:
            return False
        header = one.series.header
        # A scanner's screen captures, such as its dose report, have its modality but no position.
        short = one.series.slices < FEWEST_SLICES and header.modality in long_ones
        return short or "LOCALIZER" in header.image_type

    long_ones = {
        one.series.header.modality
        for one in candidates
        if one.series and one.scans[0].series and one.series.slices >= FEWEST_SLICES
    }
    return [one for one in candidates if not is_localizer(one)] or candidates


def _title(found: Found, by_modality: bool) -> str:
    if found.header:
        return found.header.modality if by_modality else found.header.description
    return found.scans[0].modality if by_modality or not found.scans[0].image else stem(found.scans[0].image)


def _only(candidates: list[Found], pattern: str, series: str) -> Found:
    if len(candidates) == 1:
        return candidates[0]
    alike = len({key(_title(one, False)) for one in candidates}) == 1
    remedy = (
        "Give a sheet with a column that tells them apart: the series' UID, the accession number or the path."
        if alike or not any(one.series for one in candidates)
        else f"Choose one with {'a narrower ' if series else ''}--series."
    )
    what = f"--series '{pattern}' matches" if pattern else "It could be"
    raise InputError(f"{what} any of {len(candidates)}: {_listed(candidates)}. {remedy}")


def _listed(candidates: list[Found]) -> str:
    names = [
        str(one) if one.series or not one.scans[0].modality else f"'{one.scans[0].modality}' of {one}"
        for one in candidates[:_MOST_LISTED]
    ]
    return "; ".join(names + ["and more"] * (len(candidates) > _MOST_LISTED))
