"""What a comparison runs: every combination of the choices asked for."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from secondread.deep.settings import BACKBONES
from secondread.errors import InputError
from secondread.features.families import Names
from secondread.recipes.loading import load_recipe
from secondread.recipes.schema import Recipe
from secondread.selection.baselines import BASELINES
from secondread.selection.optimizers import SWARMS
from secondread.study.intake import feature_sections

MAX_ENTRIES = 500
VOTE, TOGETHER, ALL_FEATURES = "vote", "together", "all_features"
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
    names = _expanded(given, list(SWARMS))
    names = ["none" if name == ALL_FEATURES else name for name in names] + BASELINES * bool(names)
    return {ALL_FEATURES if name == "none" else name: {"selection": {"optimizer": name}} for name in names}


def backbone_axis(given: Several) -> Axis:
    """`name=file` gives one its weights."""
    axis, items = {}, map(str, as_items(given))
    for item in (one for asked in items for one in (BACKBONES if asked.lower() == "all" else [asked])):
        name, _, weights = item.partition("=")
        axis[f"{name} ({Path(weights).name})" if weights else name] = feature_sections(None, None, name, weights)
    return axis


def copies_axis(given: Several) -> Axis:
    names = {"0": "not augmented", "1": "augmented"}
    return {names.get(n, f"augmented {n} times"): {"augmentation": {"copies": n}} for n in _expanded(given, ["0", "1"])}


def part_axis(key: str, given: Several, found: list[str]) -> Axis:
    """Each family or modality alone, and all together. `a+b` is one choice."""
    choices = {name: name.split("+") for name in _expanded(given, found)}
    if given and not choices:
        raise InputError(f"The features' names show no {key}. Give --{key} the words of their names to compare.")
    everything = list(dict.fromkeys(part for parts in choices.values() for part in parts))
    if choices and all(len(parts) < len(everything) for parts in choices.values()):
        choices[TOGETHER] = everything
    return {name: {"selection": {key: parts}} for name, parts in choices.items()}


def combine(
    recipes: dict[str, Recipe], axes: dict[str, Axis], classifiers: Several, names: Names | None
) -> list[Entry]:
    """Leaves out a family in a modality that lacks it."""
    axes, entries = {title: axis for title, axis in axes.items() if axis}, []
    for title, *picked in product(recipes, *axes.values()):
        base = recipes[title]
        voters = [name for name in _expanded(classifiers, list(base.decision.voters)) if name != VOTE]
        sections: dict[str, dict[str, Any]] = {}
        if voters and set(voters) != set(base.decision.voters):
            sections["decision"] = {"voters": {v: base.decision.voters.get(v, {}) for v in voters}, "pairs": []}
        for axis, choice in zip(axes.values(), picked, strict=True):
            for section, keys in axis[choice].items():
                sections[section] = sections.get(section, {}) | keys
        recipe = load_recipe(base, None, **sections)
        if names and not len(names.columns(recipe.selection.families, recipe.selection.modalities)):
            continue
        choices = {"recipe": title} if len(recipes) > 1 else {}
        choices |= {name: choice for name, choice in zip(axes, picked, strict=True) if len(axes[name]) > 1}
        if len(voters) > 1:
            entries += [Entry(choices | {"classifier": name}, recipe, name) for name in voters]
        entries.append(Entry(choices | ({"classifier": VOTE} if len(voters) > 1 else {}), recipe, None))
        if len(entries) > MAX_ENTRIES:
            raise InputError(f"The choices make over {MAX_ENTRIES} entries, which is the limit. Compare fewer at once.")
    return entries


def _expanded(given: Several, everything: list[str]) -> list[str]:
    names = (str(item).strip().lower() for item in as_items(given))
    return list(dict.fromkeys(one for name in names for one in (everything if name == "all" else [name])))
