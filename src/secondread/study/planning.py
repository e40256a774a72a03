"""Filling in what a recipe leaves open, with a reason for each choice. docs/auto.md has the evidence.

A plan depends on the cohort's kind and counts, never on a score.
"""

from typing import Any

import numpy as np

from secondread.cohort import clinical
from secondread.cohort.case import Cohort
from secondread.deep.settings import has_extra
from secondread.errors import InputError, counted, listed
from secondread.features.cache import Cache
from secondread.features.embedding import frozen
from secondread.features.families import OTHER
from secondread.features.sets import AUTO, EMBEDDING
from secondread.recipes.loading import load_recipe
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset, Step

_MANY = 2000  # cases; beyond this, boosting is faster than forests and has enough to learn from
_LARGE_TABLE, _ENOUGH = 1_000_000, 300  # values, and cases
_UNEVEN = 1.5
_FOREST = {"trees": 200, "leaf_size": 3}


def plan_features(recipe: Recipe, cohort: Cohort, networks: bool = True) -> tuple[Recipe, list[Step]]:
    if recipe.features.set != AUTO or cohort.table is not None:
        return recipe, []
    if cohort.holds_volumes():
        chosen = "anosmia"
        step = Step(choice="Texture and shape markers within each mask", reason="The cases are volumes.")
    elif obstacle := _obstacle(recipe) if networks else "Nothing is computed.":
        chosen, step = "acos", Step(choice="Texture features alone", reason=f"The cases are 2D images. {obstacle}")
    else:
        chosen = f"acos+{EMBEDDING}"
        step = Step(
            choice=f"Texture features, and those of the frozen network {recipe.network.shareable().backbone}",
            reason="The cases are 2D images. These families err differently, and nothing has to be trained.",
        )
    return load_recipe(recipe, features={"set": chosen}), [step]


def _obstacle(recipe: Recipe) -> str:
    gain = "would add a pretrained network's features, which gave five points of accuracy on public chest films."
    if not has_extra():
        return f'Installing the extra "deep" (pip install "secondread[deep]") {gain}'
    try:
        frozen(recipe.network, Cache())
    except InputError as error:
        if recipe.network.weights or "cannot be downloaded" not in str(error):
            raise
        return f"The network's weights cannot be downloaded. Connecting once {gain}"
    return ""


def planned(recipe: Recipe, data: Dataset) -> tuple[Recipe, list[Step]]:
    """The recipe with nothing left open."""
    sections: dict[str, Any] = {
        "cohort": {"classes": data.classes},
        "features": {"set": data.features and data.features.set},
    }
    if recipe.decision.voters:
        return load_recipe(recipe, **sections), data.plan
    pictures = bool(data.features) and not data.modalities
    families = recipe.decision.views or [EMBEDDING, "stages", "grid"] * bool(data.features) + [clinical.FAMILY]
    views = data.names.views(families)
    voters, step = _voters(pictures, len(data.cases))
    steps = [*data.plan, step]
    if len(views) > 1:
        rest = "texture" if pictures else "the measurements"
        sizes = ", ".join(f"{rest if name == OTHER else name} ({len(columns):,})" for name, columns in views.items())
        reason = "Otherwise the family with most features would drown the rest."
        steps.append(Step(choice=f"Each family has its own models, and their mean decides: {sizes}", reason=reason))
    if recipe.selection.optimizer == "none":
        reason = "Neither swarms nor tuning beat these fixed, strongly regularised settings across public cohorts."
        steps.append(Step(choice="No feature selection and no tuning", reason=reason))
    costly = len(data.cases) > _MANY or (not pictures and data.table[0].size > _LARGE_TABLE)
    if costly and len(data.cases) > _ENOUGH and recipe.budget == "standard":
        sections["validation"] = {"inner_folds": min(3, recipe.validation.inner_folds)}
        steps.append(
            Step(choice="Three inner folds at most", reason="The cohort is large, so more would only cost time.")
        )
    kept = [name for name in families if name in views]
    sections["decision"] = {"voters": voters, "views": kept, "scalers": ["squashed"]}
    return load_recipe(recipe, **sections), steps + _about_the_cohort(recipe, data)


def _voters(pictures: bool, cases: int) -> tuple[dict[str, Any], Step]:
    if pictures:
        reason = "An image's evidence is spread thinly over thousands of features, which suits a kernel."
        return {"ridge_rbf": {"gamma": 0.25, "penalty": 0.1}}, Step(choice="RBF ridge regression", reason=reason)
    voters: dict[str, Any] = {name: {"penalty": 1, "focus": 1} for name in ("ridge", "ridge_rbf")}
    if cases > _MANY:
        voters["lightgbm"] = {"trees": 100, "rate": 0.1, "depth": 4, "leaf_size": 20}
    else:
        voters |= {"random_forest": _FOREST, "extra_trees": _FOREST}
    return voters, Step(
        choice=f"Linear and RBF ridge regression, with {'boosted trees' if cases > _MANY else 'two kinds of forest'}",
        reason=f"With {counted(cases, 'case')}, no one model can be picked reliably, and their mean beats each.",
    )


def _about_the_cohort(recipe: Recipe, data: Dataset) -> list[Step]:
    counts, steps = np.bincount(data.labels), []
    if recipe.decision.balance and counts.max() > _UNEVEN * counts.min():
        reason = f"The largest class has {counts.max() / counts.min():.1f} times the cases of the smallest."
        steps.append(Step(choice="The classes are weighted equally, and nothing is oversampled", reason=reason))
    if gaps := int(np.isnan(data.table[0]).sum()):
        reason = f"{counted(gaps, 'value')} missing, and no case is dropped for that."
        steps.append(Step(choice="A gap takes its column's mean in the training part", reason=reason))
    if len(sites := data.sites.names) > 1:
        asked = "--harmonise asks for it."
        unasked = "ComBat can remove real differences too, so it waits for --harmonise."
        choice = f"The sites {listed(sites, 4)} are {'' if recipe.cohort.harmonise else 'not '}harmonised"
        steps.append(Step(choice=choice, reason=asked if recipe.cohort.harmonise else unasked))
    return steps
