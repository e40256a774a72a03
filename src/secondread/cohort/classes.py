"""The classes of a cohort, in order from healthy to most severe."""

import re
from collections import Counter

from secondread.cohort.case import spelling
from secondread.errors import InputError, listed

MAX_CLASSES = 50
_HEALTHY = re.compile(
    r"(normal|healthy|control|negative|neg|benign|none|no|false|absent|hc|no ?findings?|normosmi[ac])"
    r"( ?(control|case|lung|chest)?s?)"
)
_NEGATED = re.compile(r"\b(non|no|not) \w|\bnon\w")
_SEVERITY = ["minimal", "low", "mild", "intermediate", "moderate", "high", "severe", "critical"]


def order_classes(
    labels: list[str], given: list[str], needs_order: bool, needs_healthy: bool = False
) -> tuple[list[str], str]:
    """The classes, each in its commonest spelling, and a note if their order was our choice."""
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
        return [found[spelling(name)] for name in given], ""
    names = sorted(found.values(), key=spelling)
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"A study needs 2 to {MAX_CLASSES} classes, and the labels are {listed(names) or 'none'}. "
            "Check the label column (--label) or the class folders."
        )
    words = {name: re.sub(r"[\W_]+", " ", name.casefold()).strip() for name in names}
    healthy = [name for name in names if _HEALTHY.fullmatch(words[name])]
    if not healthy and len(names) == 2:
        healthy = [name for name in names if _NEGATED.search(words[name])]
    first = healthy if len(healthy) == 1 else []
    rest = [name for name in names if name not in first]
    graded = _graded(rest)
    if (len(names) > 2 or needs_healthy) and not first and graded is None:
        request = (
            f"No order from healthy to most severe is evident in the classes {listed(names, MAX_CLASSES)}. "
            "Give it with --classes, separated by commas: a cascade, kappa and --sensitivity depend on it."
        )
        if needs_order or needs_healthy:
            raise InputError(request)
        return names, request
    ordered = first + (graded or rest)
    return (
        ordered,
        f"Classes taken from healthy to most severe as {listed(ordered, MAX_CLASSES)}; --classes changes that.",
    )


def _graded(names: list[str]) -> list[str] | None:
    """In order, if all are words of severity, or differ only in a number."""
    if all(spelling(name) in _SEVERITY for name in names):
        return sorted(names, key=lambda name: _SEVERITY.index(spelling(name)))
    matches = [re.fullmatch(r"(\D*?)((?:^-)?\d+(?:\.\d+)?)", spelling(name)) for name in names]
    numbers = {name: (match[1], float(match[2])) for name, match in zip(names, matches, strict=True) if match}
    if len(numbers) == len(names) and len({stem for stem, _ in numbers.values()}) == 1:
        return sorted(names, key=numbers.__getitem__)
    return None
