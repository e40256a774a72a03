"""Choosing among a mask's named regions."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from secondread.errors import InputError, listed


class NoSuchRegionError(InputError):
    """A name that matches none of a mask's regions."""


def matching(titles: Sequence[str], pattern: str) -> list[int]:
    """Returns the places of the titles that equal the pattern or, failing that, match it whatever their letter case."""
    plain, folded = pattern.strip(), [title.strip().casefold() for title in titles]
    return (
        [place for place, title in enumerate(titles) if title.strip() == plain]
        or [place for place, title in enumerate(folded) if title == plain.casefold()]
        or [place for place, title in enumerate(folded) if fnmatchcase(title, plain.casefold().replace("[", "[[]"))]
    )


def choose_regions(titles: list[str], name: str) -> list[int]:
    """The first of the names between commas that is there. A plus sign joins regions, and a star matches anything."""
    if not titles:
        raise InputError("It holds no closed contour or segment. Export the regions again.")
    for choice in [name or "*", *name.split(",")]:
        for parts in ([matching(titles, choice)], [matching(titles, part) for part in choice.split("+")]):
            if all(len(places) == 1 for places in parts):
                return [places[0] for places in parts]
            if all(parts):
                unclear = listed([titles[place] for place in max(parts, key=len)], 100)
                raise InputError(f"It could mean any of the regions {unclear}. Choose one with --mask-name.")
    raise NoSuchRegionError(f"It has no region '{name}', only {listed(titles, 100)}. Correct --mask-name.")
