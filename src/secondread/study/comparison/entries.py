"""What a comparison runs: every combination of the choices asked for."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from secondread.deep.settings import BACKBONES
from secondread.errors import InputError, listed
from secondread.features.families import Names
from secondread.models.classifiers import CLASSIFIERS
from secondread.recipes.loading import feature_sections, load_recipe
from secondread.recipes.schema import Recipe
from secondread.selection.baselines import BASELINES
from secondread.selection.optimizers import OPTIMIZERS, SWARMS

MAX_ENTRIES = 500
VOTE, TOGETHER, ALL_FEATURES = "vote", "together", "all_features"
_SPELLINGS = {
    "none": ALL_FEATURES,
    "gwo": "grey_wolf",
    "pso": "particle_swarm",
    "ao": "aquila",
    "woa": "whale",
    "mfo": "moth_flame",
    "hgs": "hunger_games",
    "tso": "transient_search",
    "k-nn": "knn",
    "rf": "random_forest",
}
Several: TypeAlias = Any
"""A list, or text with commas."""
Axis = dict[str, dict[str, dict[str, Any]]]
"""For each choice's name, the keys that it sets in the recipe's sections."""


@dataclass(frozen=True)
class Entry:
    choices: dict[str, str]
    """By axis, for those that vary."""
    recipe: Recipe
    """What is fitted. The entries of several classifiers share one fit."""
    voter: str | None
    """The one classifier that decides, if it is not the recipe's vote."""

    @property
    def name(self) -> str:
        return ", ".join(self.choices.values())


def as_items(given: Several) -> list[Any]:
    if isinstance(given, str):
        return list(dict.fromkeys(item.strip() for item in given.split(",") if item.strip()))
    return [] if given is None else list(given) if isinstance(given, Sequence) else [given]


def distinct(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]


def recipe_names(given: list[Any]) -> list[str]:
    return distinct([one.name if isinstance(one, Recipe) else Path(os.fspath(one or "")).stem for one in given])


def selector_axis(given: Several) -> Axis:
    """The four baselines always take part."""
    baselines = [ALL_FEATURES if name == "none" else name for name in BASELINES]
    names = _known("--selectors", given, list(SWARMS), [*OPTIMIZERS, *baselines])
    names += baselines * bool(names)
    return {name: {"selection": {"optimizer": "none" if name == ALL_FEATURES else name}} for name in names}


def backbone_axis(given: Several) -> Axis:
    """`name=file` gives one its weights."""
    axis, items = {}, map(str, as_items(given))
    for item in (one for asked in items for one in (BACKBONES if asked.lower() == "all" else [asked])):
        name, _, weights = item.partition("=")
        axis[f"{name} ({Path(weights).name})" if weights else name] = feature_sections(None, name, weights)
    return axis


def copies_axis(given: Several) -> Axis:
    names = {"0": "not augmented", "1": "augmented"}
    return {names.get(n, f"augmented {n} times"): {"augmentation": {"copies": n}} for n in _expanded(given, ["0", "1"])}


def part_axis(key: str, given: Several, found: list[str]) -> Axis:
    """Each family or modality alone, and all together. `a+b` is one choice."""
    choices = {name: name.split("+") for name in _expanded(given, found)}
    if given and not choices:
        raise InputError(f"The features' names show no {key} that every cohort has. Give --{key} words of those names.")
    everything = list(dict.fromkeys(part for parts in choices.values() for part in parts))
    if choices and all(len(parts) < len(everything) for parts in choices.values()):
        choices[TOGETHER] = everything
    return {name: {"selection": {key: parts}} for name, parts in choices.items()}


def classifier_names(given: Several, own: list[str]) -> list[str]:
    """Returns the classifiers that were asked for, with a recipe's `own` in place of "all"."""
    return [name for name in _known("--classifiers", given, own, [*CLASSIFIERS, VOTE]) if name != VOTE]


def wants_own_voters(given: Several) -> bool:
    return "all" in _expanded(given, ["all"])


def combine(
    recipes: dict[str, Recipe], axes: dict[str, Axis], classifiers: Several, cohorts: Sequence[Names] = ()
) -> list[Entry]:
    """Leaves out a choice of features that is empty in one of the cohorts, or is an earlier choice again."""
    axes, entries, seen = {title: axis for title, axis in axes.items() if axis}, [], set()
    for title, *picked in product(recipes, *axes.values()):
        base = recipes[title]
        voters = classifier_names(classifiers, list(base.decision.voters))
        sections: dict[str, dict[str, Any]] = {}
        if voters and set(voters) != set(base.decision.voters):
            sections["decision"] = {"voters": {v: base.decision.voters.get(v, {}) for v in voters}, "pairs": []}
        for axis, choice in zip(axes.values(), picked, strict=True):
            for section, keys in axis[choice].items():
                sections[section] = sections.get(section, {}) | keys
        recipe = load_recipe(base, None, **sections)
        choices = {"recipe": title} if len(recipes) > 1 else {}
        choices |= {name: choice for name, choice in zip(axes, picked, strict=True) if len(axes[name]) > 1}
        if axes.keys() & {"family", "modality"}:
            columns = [names.columns(recipe.selection.families, recipe.selection.modalities) for names in cohorts]
            key = (
                *map(bytes, columns),
                *(value for axis, value in choices.items() if axis not in ("family", "modality")),
            )
            if key in seen or not all(map(len, columns)):
                continue
            seen.add(key)
        if len(voters) > 1:
            entries += [Entry(choices | {"classifier": name}, recipe, name) for name in voters]
            choices["classifier"] = VOTE
        elif voters and any(len(_expanded(classifiers, list(one.decision.voters))) > 1 for one in recipes.values()):
            choices["classifier"] = voters[0]
        entries.append(Entry(choices, recipe, None))
        if len(entries) > MAX_ENTRIES:
            raise InputError(f"The choices make over {MAX_ENTRIES} entries, which is the limit. Compare fewer at once.")
    return entries


def _known(option: str, given: Several, everything: list[str], offered: list[str]) -> list[str]:
    names = [_SPELLINGS.get(name, re.sub("[ -]", "_", name)) for name in _expanded(given, everything)]
    if unknown := [name for name in names if name not in offered]:
        raise InputError(f"{option} has no {listed(unknown)}. Choose from {listed(['all', *offered], 20)}.")
    return list(dict.fromkeys(names))


def _expanded(given: Several, everything: list[str]) -> list[str]:
    names = (str(item).strip().lower() for item in as_items(given))
    return list(dict.fromkeys(one for name in names for one in (everything if name == "all" else [name])))
