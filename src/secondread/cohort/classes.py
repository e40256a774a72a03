"""The classes of a cohort, and what their names say about their order."""

import re
from collections import Counter
from typing import NamedTuple

from secondread.cohort.case import spelling
from secondread.errors import InputError, listed

MAX_CLASSES = 50
_HEALTHY, _BENIGN, _ILL = 0, 1, 2
_WORDS = {
    _HEALTHY: "normal healthy control ctrl hc negative neg none no false absent normosmia normosmic "
    "alive living survived survivor surviving survival recovered cured",
    _BENIGN: "benign",
    _ILL: "abnormal positive pos yes true present ill sick disease diseased case patient dead died death deceased "
    "expired fatal malignant malignancy cancer cancerous carcinoma tumor tumour met metastasis metastases metastatic "
    "recurrence recurrent relapse progression progressor event finding lesion covid pneumonia tb tuberculosis fracture",
}
_RANK = {word: rank for rank, words in _WORDS.items() for word in words.split()}
_NEGATIONS = {"no", "non", "not", "without", "free"}
# A user may want to catch either those who have these or those who lack them.
_DESIRABLE = re.compile(r"respon[sd]|remiss|improv|benefit|recover|cur(e|ed)$|surviv|success|favou?r|heal|resol|pcr$")
_SCALES = [
    ["minimal", "low", "mild", "intermediate", "medium", "moderate", "high", "severe", "critical"],
    ["0", "i", "ii", "iii", "iv", "v"],
]


class Classes(NamedTuple):
    """The classes, each in its commonest spelling. The first is the negative one."""

    names: list[str]
    negative_known: bool = True
    """Whether the user or the names say which class is negative."""
    order_known: bool = True
    """Whether they also say how the other classes follow one another."""
    note: str = ""

    def require(self, known: bool, purpose: str) -> None:
        """Refuses to go on where an order that nobody chose would change the decisions."""
        if not known:
            raise InputError(
                f"{purpose} depends on the order of the classes {listed(self.names, MAX_CLASSES)}, and their names do "
                "not show it. Give it with --classes, separated by commas: first the healthy or negative class, and "
                "last the most severe."
            )


def order_classes(labels: list[str], given: list[str]) -> Classes:
    """Puts the classes in the `given` order or, without one, in the order that their names show."""
    found: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        found.setdefault(spelling(label), label)
    if given:
        if len({spelling(name) for name in given}) < max(2, len(given)):
            raise InputError(f"--classes is {listed(given)}. Name at least two classes, each once.")
        if unknown := [name for name in given if spelling(name) not in found]:
            raise InputError(
                f"--classes names {listed(unknown)}, which no case has. They have {listed(sorted(found.values()))}."
            )
        return Classes([found[spelling(name)] for name in given])
    names = sorted(found.values(), key=spelling)
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"A study needs 2 to {MAX_CLASSES} classes, and the labels are {listed(names) or 'none'}. "
            "Check the label column (--label) or the class folders."
        )
    classes = _from_names(names)
    return classes._replace(note=_describe(classes))


def _from_names(names: list[str]) -> Classes:
    if graded := _graded(names):
        return Classes(graded)
    words = {name: _words(name) for name in names}
    if len(names) == 2 and (pair := _negated_pair(words)):
        return pair
    shared = set.intersection(*words.values())
    ranks = {name: _rank(words[name] - shared or words[name]) for name in names}
    # A name that says nothing stands between the benign and the ill only in a pair. Otherwise the rest keep the
    # alphabet's order.
    places = {name: _ILL - 0.5 * (len(names) == 2) if rank is None else rank for name, rank in ranks.items()}
    first, *rest = sorted(names, key=places.__getitem__)
    if ranks[first] not in (_HEALTHY, _BENIGN) or ranks[first] == ranks[rest[0]]:
        return Classes([first, *rest], False, False)
    if graded := _graded(rest):
        return Classes([first, *graded])
    return Classes([first, *rest], True, len({places[name] for name in rest}) == len(rest))


def _describe(classes: Classes) -> str:
    first, *rest = classes.names
    if not classes.negative_known:
        return (
            f"The names do not show which class is the negative one. They are listed as "
            f"{listed(classes.names, MAX_CLASSES)}, in an order that means nothing; --classes gives one."
        )
    if len(rest) == 1:
        return f"'{rest[0]}' is taken as the positive class and '{first}' as the negative one; --classes changes that."
    if classes.order_known:
        return f"The classes are taken in the order {listed(classes.names, MAX_CLASSES)}; --classes changes that."
    return (
        f"'{first}' is taken as the negative class. The order of {listed(rest, MAX_CLASSES)} means nothing; "
        "--classes gives one."
    )


def _words(name: str) -> set[str]:
    """Splits `NoMets` and `nonsurvivors` too, and takes a known word's plural for its singular."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", name).casefold()
    spaced = re.sub(r"(?<![^\W_])(non(?=[a-z]{2})|no(?=finding|tumou?r|mets))", r"\1 ", spaced)
    return {word[:-1] if word.endswith("s") and word[:-1] in _RANK else word for word in re.findall(r"[^\W_]+", spaced)}


def _rank(words: set[str]) -> int | None:
    """How healthy a name's words are, or None if they do not say or disagree."""
    plain = words if words == {"no"} else words - _NEGATIONS
    ranks = {_RANK[word] for word in plain if word in _RANK}
    if plain != words:
        return _HEALTHY if ranks == {_ILL} else _ILL if ranks == {_HEALTHY} else None
    if words & {"negative", "neg"}:  # as in "COVID negative"; "triple negative" is a cancer
        return None if "triple" in words else _HEALTHY
    if words & {"control", "ctrl"} and len(plain - _RANK.keys() - {"group", "subjects", "subject"}) > 0:
        return None  # as in "poor control"
    if "survival" in words and len(words) > 1:  # as in "short survival"
        return None
    if (
        len(ranks) > 1
        and _ILL in ranks
        and plain.isdisjoint({"case", "patient", "lesion", "tumor", "tumour", "finding"})
    ):
        return None
    return min(ranks, default=None)


def _negated_pair(words: dict[str, set[str]]) -> Classes | None:
    """Orders two classes of which one is named as the absence of the other."""
    plain, negated = sorted(words, key=lambda name: bool(words[name] & _NEGATIONS))
    subject, negation = words[negated] - _NEGATIONS, words[negated] & _NEGATIONS
    if not (negation and subject) or words[plain] & _NEGATIONS or not subject <= words[plain]:
        return None
    if (rank := _rank(subject)) in (_HEALTHY, _BENIGN):
        return Classes([plain, negated])
    if any(map(_DESIRABLE.match, subject)):
        return Classes([negated, plain], False, False)
    # "No effusion" is the absence of a finding, but "non-ambulatory" may well be the worse of the two.
    known = rank == _ILL or negation.isdisjoint({"non", "not"})
    return Classes([negated, plain], known, known)


def _graded(names: list[str]) -> list[str] | None:
    """Returns the names in rising order, if they differ only in a number or in a word of severity."""
    tokens = [re.findall(r"(?:^-)?\d+(?:\.\d+)?|[^\W\d_]+", spelling(name)) for name in names]
    shared = set.intersection(*map(set, tokens)) if len(names) > 1 else set()
    own = [[token for token in found if token not in shared] for found in tokens]
    if any(len(found) != 1 for found in own) or any(map(_DESIRABLE.match, shared)):
        return None
    steps = {name: found[0] for name, found in zip(names, own, strict=True)}
    if all(step[-1].isdigit() for step in steps.values()):
        return sorted(names, key=lambda name: float(steps[name]))
    for scale in _SCALES:
        if set(steps.values()) <= set(scale):
            return sorted(names, key=lambda name: scale.index(steps[name]))
    return None
