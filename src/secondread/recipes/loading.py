"""Reading a recipe, with a budget and the user's options laid over it."""

import os
import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondread.errors import InputError, listed

if TYPE_CHECKING:
    from secondread.recipes.schema import Recipe

MAX_RECIPE_BYTES = 1 << 20
DEFAULT = "auto"
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def recipe_text(name: str | os.PathLike[str]) -> str:
    """The TOML of a built-in recipe, or of a file."""
    from secondread.text import decode

    path = BUILT_IN.get(str(name).lower(), Path(name))
    if not os.path.isfile(path):
        raise InputError(f"There is no recipe '{name}'. Give {listed(list(BUILT_IN))} or the path of a TOML file.")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise InputError(f"'{name}' is over the limit of 1 MiB for a recipe. Check the path.")
    return re.sub("\r\n?", "\n", decode(path.read_bytes())).replace("\N{NO-BREAK SPACE}", " ")


def load_recipe(
    recipe: "str | os.PathLike[str] | Recipe" = "acos", budget: str | None = None, **sections: Any
) -> "Recipe":
    """`sections` override single keys, as in `selection={"iterations": 50}`. A value of None changes nothing."""
    from pydantic import ValidationError

    from secondread.recipes.schema import Recipe

    title = recipe.name if isinstance(recipe, Recipe) else str(recipe)
    try:
        data = recipe.model_dump() if isinstance(recipe, Recipe) else tomllib.loads(recipe_text(recipe))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The recipe '{title}' is not valid TOML: {error}. Correct that line.") from None
    budgets, own = data.pop("budgets", {}), data.get("budget", "standard")
    if not isinstance(budgets, dict) or not all(isinstance(changes, dict) for changes in budgets.values()):
        raise InputError(f"In the recipe '{title}', each budget must be a table, such as [budgets.quick.selection].")
    budget = budget.lower() if budget else own
    offered = ["standard", *budgets] if budgets else [own]
    if budget not in offered:
        raise InputError(f"The recipe '{title}' has no budget '{budget}'. It has {listed(offered)}.")
    try:
        # Every budget is checked, so that a slip in one does not wait until it is used.
        for name, changes in budgets.items():
            Recipe.model_validate(_overlay(data, changes) | {"budget": name})
        chosen = _overlay(data, budgets.get(str(budget), {}))
        return Recipe.model_validate(_overlay(chosen, sections) | {"budget": budget})
    except ValidationError as error:
        lines = [
            f"  {'.'.join(map(str, fault['loc'][: 4 if 'voters' in fault['loc'] else 2])) or 'recipe'}: "
            + (
                "there is no such key"
                if fault["type"] == "extra_forbidden"
                else fault["msg"].removeprefix("Value error, ")
            )
            for fault in error.errors()
        ]
        raise InputError(
            "\n".join([f"Correct these settings of the recipe '{title}', or their options:", *lines])
        ) from None


def feature_sections(
    features: str | None,
    backbone: str | None,
    weights: str | os.PathLike[str] | None,
    recipe: "str | os.PathLike[str] | Recipe | None" = None,
    **keys: Any,
) -> dict[str, dict[str, Any]]:
    """The recipe's keys for these options. Naming a network asks for its embedding, beside what `auto` plans."""
    from secondread.features.sets import AUTO, EMBEDDING

    if backbone or weights:
        own = load_recipe(recipe).features.set if recipe else ""
        features = features or (own if own == AUTO or EMBEDDING in own else EMBEDDING)
        if features.lower() == AUTO:
            features = f"{AUTO}+{EMBEDDING}"
        if EMBEDDING not in features.lower():
            raise InputError(f"--backbone and --weights go with the features '{EMBEDDING}', not '{features}'.")
    return {
        "features": {"set": features, **keys},
        "network": {"backbone": backbone, "weights": os.path.abspath(weights) if weights else "" if backbone else None},
    }


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Replaces keys within sections. A key's value, such as the table of voters, is replaced whole."""
    merged = dict(base)
    for name, change in changes.items():
        if not isinstance(change, dict):
            merged[name] = change
        elif isinstance(section := base.get(name, {}), dict):
            merged[name] = section | {key: value for key, value in change.items() if value is not None}
    return merged
