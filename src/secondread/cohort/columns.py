"""Which column of a sheet plays which role."""

import re
from collections.abc import Iterable

from secondread.cohort.case import CohortOptions, spelling
from secondread.errors import InputError, listed

# In order of preference, as `key` spells them.
SYNONYMS = {
    role: names.split()
    for role, names in {
        "image": "image imagepath path filepath imagefile file filename imagefilename img imgpath imagename",
        "label": "label labels class classlabel classname target diagnosis outcome finding category grade y",
        "patient": "patient patientid subject subjectid participant participantid patientno patientnumber "
        "patientcode subjectno subjectnumber subjid pid patid ptid mrn patientname",
        "case": "case caseid id imageid sample sampleid",
        "split": "split subset set partition datasplit traintest",
        "site": "site siteid source center centre hospital institution",
        "mask": "mask maskpath maskfile segmentation",
    }.items()
}
ROLE_OF = {name: role for role, names in SYNONYMS.items() for name in names}
ROLE_OPTIONS = ("image", "mask", "label", "patient", "case", "split", "site")
ORIGINS = dict.fromkeys(["view", "viewposition", "projection"], "view")
ORIGINS |= dict.fromkeys(["scanner", "manufacturer", "vendor"], "scanner")
ORIGINS |= dict.fromkeys(["age", "patientage", "ageyears", "ageapprox", "ageatdiagnosis"], "age")
ORIGINS |= dict.fromkeys(["sex", "gender", "patientsex", "patientgender"], "sex")
_RADIOMIC = re.compile(
    r"firstorder|gl(cm|rlm|szm|dm)|ngtdm|(^|_)(shape|wavelet|diffusion|embedding|stat|morph|cm)_", re.I
)
_PLAINLY_OUTCOMES = {"class", "classlabel", "classname", "target", "diagnosis", "outcome"}


def key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def words_of(heading: str) -> list[str]:
    """Splits a heading such as `OSMonths_2y` into its words and numbers, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", heading)
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def is_radiomic(heading: str) -> bool:
    return bool(_RADIOMIC.search(heading))


def named_columns(options: CohortOptions) -> dict[str, str]:
    return {role: getattr(options, role) for role in ROLE_OPTIONS if getattr(options, role)}


def find(header: list[str], name: str) -> list[int]:
    """The columns headed `name`: exactly if there are any, else however they are typed."""
    return [i for i, heading in enumerate(header) if heading == name] or [
        i for i, heading in enumerate(header) if key(heading) == key(name) and key(name)
    ]


def find_facts(header: list[str], options: CohortOptions, roles: dict[str, int]) -> dict[str, int]:
    """The clinical and subgroup columns."""
    facts = {}
    for option, names in (("clinical", options.clinical), ("subgroups", options.subgroups)):
        for name in names:
            facts[name] = _only(header, option, name)
            allowed = ("site",) if option == "clinical" else ("site", "label", "split")
            if taken := [role for role, place in roles.items() if place == facts[name] and role not in allowed]:
                raise InputError(f"--{option} names '{name}', which is the {taken[0]} column. Leave it out.")
    places = [facts[name] for name in options.clinical]
    if len({*places}) < len(places) or any(set(find(header, name)) & {*places} for name in options.exclude):
        raise InputError("--clinical names a column twice, or one that --exclude names too. Name it once.")
    return facts


def find_origin(header: list[str], options: CohortOptions, roles: dict[str, int]) -> dict[str, int]:
    taken = {*roles.values(), *(place for name in options.exclude for place in find(header, name))}
    found = {ORIGINS[key(name)]: i for i, name in enumerate(header) if key(name) in ORIGINS and i not in taken}
    return found | {role: place for role, place in roles.items() if role == "site"}


def _only(header: list[str], option: str, name: str) -> int:
    if len(places := find(header, name)) != 1:
        raise InputError(
            f"The column '{name}' is asked for (--{option}), and the sheet has {len(places) or 'none'} of that name. "
            f"Its columns are {listed(header, 20)}."
        )
    return places[0]


def find_roles(header: list[str], options: CohortOptions, labelled: bool, rows: Iterable[list[str]]) -> dict[str, int]:
    """Returns the column of each role. `rows` are read only if `Label` may be a mask's label and not the class."""
    roles = {role: _only(header, role, name) for role, name in named_columns(options).items()}
    taken = set(roles.values()) | {place for name in options.exclude for place in find(header, name)}
    keys = [key(heading) for heading in header]
    free = {place: k for place, k in enumerate(keys) if place not in taken}
    if (place := _mask_label(header, free, labelled and "label" not in roles, rows)) is not None:
        roles["mask_label"] = place
        taken.add(place)
    for role, names in SYNONYMS.items():
        places = sorted(
            (i for i, k in enumerate(keys) if k in names and i not in taken), key=lambda i: names.index(keys[i])
        )
        if role in roles or not places:
            continue
        # PyRadiomics' tables name the image that each row of features came from.
        if role == "image" and any(heading.startswith("diagnostics_") for heading in header):
            continue
        rivals = [i for i in places if keys[i] == keys[places[0]] or (role == "label" and keys[places[0]] != role)]
        if len(rivals) == 1:
            roles[role] = places[0]
        elif role != "site" and (labelled or role == "image"):
            raise InputError(
                f"The columns {listed([header[i] for i in rivals])} could each be the {role}. "
                f"Choose one with --{role}, or rename the others."
            )
    if labelled and "label" not in roles:
        raise InputError(f"The sheet has no label column among {listed(header, 20)}. Name it with --label.")
    return roles


def _mask_label(header: list[str], free: dict[int, str], needs_label: bool, rows: Iterable[list[str]]) -> int | None:
    """Returns the column `Label` if it holds the value of each region in its mask, as it does for PyRadiomics.

    `free` has the key of each column that no option names.
    """
    place = next((place for place, name in free.items() if name == "label"), None)
    if place is None:
        return None
    outcome = next((place for place, name in free.items() if name in _PLAINLY_OUTCOMES), None)
    of_pyradiomics = header[place] == "Label" and (
        {"Image", "Mask"} <= set(header) or any(name.startswith(("diagnostics_", "original_")) for name in header)
    )
    if not (of_pyradiomics or (needs_label and outcome is not None)):
        return None
    pairs = {(spelling(cells[place]), spelling(cells[place if outcome is None else outcome])) for cells in rows}
    values = {value for value, _ in pairs if value}
    if not values or not all(value.isdecimal() and int(value) > 0 for value in values):
        return None
    if of_pyradiomics and (outcome is not None or not needs_label or len(values) == 1):
        return place
    if outcome is not None and len(values) > 1 and len(pairs) == len({other for _, other in pairs}):
        return None  # its numbers are codes for the other column's classes
    other = "the column of the classes" if outcome is None else f"'{header[outcome]}'"
    raise InputError(
        f"The column '{header[place]}' may hold the classes, or the label of each region in its mask. "
        f"Say which column holds the classes: give --label with '{header[place]}' or with {other}."
    )
