"""Filling in what a recipe leaves open, with a reason for each choice. docs/auto.md has the evidence.

A plan depends on the cohort's kind and counts, never on a score.
"""

from typing import Any

import numpy as np

from secondread.cohort import clinical
from secondread.cohort.case import Cohort
from secondread.deep.settings import Network, has_extra
from secondread.errors import DownloadError, counted
from secondread.features.embedding import frozen_graph
from secondread.features.families import OTHER
from secondread.features.sets import AUTO, EMBEDDING, IBSI
from secondread.recipes.loading import load_recipe
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset, Step

_MANY = 2000  # cases; beyond this, boosting is faster than forests and has enough to learn from
_LARGE_TABLE, _ENOUGH = 1_000_000, 300  # values, and cases
_MOST_TO_PAIR = 20_000  # features; pairing them costs their square
_UNEVEN = 1.5


def plan_features(recipe: Recipe, cohort: Cohort, networks: bool = True) -> tuple[Recipe, list[Step]]:
    """A network that the user has named is always used, and the study stops if it cannot be had."""
    if AUTO not in recipe.features.sets or cohort.table is not None:
        return recipe, []
    network = recipe.network
    named = EMBEDDING in recipe.features.sets or (network.backbone, network.weights) != (Network().backbone, "")
    with_network = f", and those of the frozen network {network.shareable().backbone}"
    if cohort.holds_volumes():
        masked = any(scan.mask for case in cohort.cases for scan in case.scans)
        chosen = f"{'anosmia' if masked else 'diffusion'}+{IBSI}" + f"+{EMBEDDING}" * named
        choice = (
            "IBSI features and the anosmia markers, within each mask"
            if masked
            else "IBSI features of each whole volume"
        )
        reason = f"The cases are volumes{'' if masked else ' without masks'}."
        step = Step(choice=choice + with_network * named, reason=reason)
    elif obstacle := "Nothing is computed." if not networks else "" if named else _obstacle(recipe):
        chosen, step = "acos", Step(choice="Texture features alone", reason=f"The cases are 2D images. {obstacle}")
    else:
        chosen = f"acos+{EMBEDDING}"
        step = Step(
            choice=f"Texture features{with_network}",
            reason="The cases are 2D images. These families err differently, and nothing has to be trained.",
        )
    return load_recipe(recipe, features={"set": chosen}), [step]


def _obstacle(recipe: Recipe) -> str:
    gain = "would add a pretrained network's features, which usually predict better."
    if not has_extra():
        return f'Installing the extra "deep" (pip install "secondread[deep]") {gain}'
    try:
        frozen_graph(recipe.network)
    except DownloadError:
        return f"The network's weights cannot be downloaded. Connecting once {gain}"
    return ""


def planned(recipe: Recipe, data: Dataset) -> tuple[Recipe, list[Step]]:
    """The recipe with nothing left open."""
    sections: dict[str, Any] = {
        "cohort": data.settled,
        "features": {"set": data.features and data.features.set},
    }
    if recipe.decision.voters:
        return load_recipe(recipe, **sections), data.plan
    pictures = bool(data.features) and not data.modalities
    usual = [EMBEDDING, "stages", "grid"] * bool(data.features) + [clinical.FAMILY] * bool(data.clinical.levels)
    families = recipe.decision.views or usual
    views = data.names.views(families)
    cases = len(_training_labels(data))
    costly = cases > _MANY or (not pictures and cases > _ENOUGH and cases * len(data.feature_names) > _LARGE_TABLE)
    voters, step = _voters(pictures, cases, costly)
    steps = [*data.plan, step]
    if contrasts := not pictures and 1 < len(data.feature_names) <= _MOST_TO_PAIR:
        reason = "Measured features come in near copies, whose differences the models would otherwise miss."
        steps.append(Step(choice="Each feature is also contrasted with its closest fellow", reason=reason))
    if len(views) > 1:
        rest = "texture" if pictures else "the measurements"
        sizes = ", ".join(f"{rest if name == OTHER else name} ({len(columns):,})" for name, columns in views.items())
        reason = "Otherwise the family with most features would drown the rest."
        steps.append(Step(choice=f"Each family has its own models, and their mean decides: {sizes}", reason=reason))
    if recipe.selection.optimizer == "none":
        reason = "Swarms, tuning and stacking gave no steady gain across public cohorts."
        steps.append(Step(choice="No feature selection and no tuning", reason=reason))
    if costly and recipe.budget == "standard":
        sections["validation"] = {"inner_folds": min(3, recipe.validation.inner_folds)}
        steps.append(
            Step(choice="Three inner folds at most", reason="The cohort is large, so more would only cost time.")
        )
    kept = [name for name in families if name in views]
    sections["decision"] = {"voters": voters, "views": kept, "scalers": ["squashed"], "contrasts": contrasts}
    return load_recipe(recipe, **sections), steps + _about_the_cohort(recipe, data)


def _training_labels(data: Dataset) -> np.ndarray:
    return data.labels[[case.part != "test" for case in data.cases]]


def _voters(pictures: bool, cases: int, costly: bool) -> tuple[dict[str, Any], Step]:
    if pictures:
        reason = "An image's evidence is spread thinly over thousands of features, which suits a kernel."
        return {"ridge_rbf": {"gamma": 0.25, "penalty": 0.1}}, Step(choice="RBF ridge regression", reason=reason)
    voters: dict[str, Any] = {"ridge_additive": {"penalty": 2, "focus": 1}}
    if cases > _MANY:
        voters["ridge_rbf"] = {"penalty": 1, "focus": 1}
        voters["lightgbm"] = {"trees": 100, "rate": 0.1, "depth": 4, "leaf_size": 20}
    else:
        voters["ridge"] = {"penalty": 1, "focus": 2}
        voters |= {name: {"trees": 100 if costly else 200, "leaf_size": 2} for name in ("random_forest", "extra_trees")}
    return voters, Step(
        choice=f"Two kinds of ridge regression, with {'boosted trees' if cases > _MANY else 'two kinds of forest'}",
        reason=f"On {counted(cases, 'case')}, taking the mean of unlike models is safer than picking one.",
    )


def _about_the_cohort(recipe: Recipe, data: Dataset) -> list[Step]:
    counts, steps = np.bincount(_training_labels(data), minlength=len(data.classes)).clip(min=1), []
    if recipe.decision.balance and counts.max() > _UNEVEN * counts.min():
        reason = f"The largest class has {counts.max() / counts.min():.1f} times the cases of the smallest. "
        reason += "A rare class is therefore predicted at a probability under a half."
        steps.append(Step(choice="The classes are weighted equally, and nothing is oversampled", reason=reason))
    if gaps := int(np.isnan(data.table[0]).sum()):
        reason = f"{counted(gaps, 'value')} missing, and no case is dropped for that."
        steps.append(Step(choice="A gap takes its column's mean in the training part", reason=reason))
    if len(data.sites.names) > 1:
        asked = "--harmonise asks for it."
        unasked = "ComBat can remove real differences too, so it waits for --harmonise."
        choice = "The training sites are harmonised" if recipe.cohort.harmonise else "The sites are not harmonised"
        steps.append(Step(choice=choice, reason=asked if recipe.cohort.harmonise else unasked))
    return steps
