"""From labelled medical images to a classifier, an honest estimate of how well it works, and a report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secondread.bundle.archive import load_model as load_model
    from secondread.bundle.model import Model as Model
    from secondread.errors import InputError as InputError
    from secondread.models.estimator import VoteClassifier as VoteClassifier
    from secondread.recipes.loading import load_recipe as load_recipe
    from secondread.recipes.loading import recipe_text as recipe_text
    from secondread.recipes.schema import Recipe as Recipe
    from secondread.selection.scorer import SubsetScorer as SubsetScorer
    from secondread.selection.selector import SwarmSelector as SwarmSelector
    from secondread.server.serving import serve as serve
    from secondread.study.check import check as check
    from secondread.study.comparison.run import Comparison as Comparison
    from secondread.study.comparison.run import compare as compare
    from secondread.study.demo import demo as demo
    from secondread.study.extract import extract as extract
    from secondread.study.index import index as index
    from secondread.study.run import Study as Study
    from secondread.study.run import run as run

__version__ = "0.5.0"

# Imported on first use, so that `secondread --help` does not load the numeric stack.
_HOMES = {
    "Comparison": "study.comparison.run",
    "InputError": "errors",
    "Model": "bundle.model",
    "Recipe": "recipes.schema",
    "Study": "study.run",
    "SubsetScorer": "selection.scorer",
    "SwarmSelector": "selection.selector",
    "VoteClassifier": "models.estimator",
    "check": "study.check",
    "compare": "study.comparison.run",
    "demo": "study.demo",
    "extract": "study.extract",
    "index": "study.index",
    "load_model": "bundle.archive",
    "load_recipe": "recipes.loading",
    "recipe_text": "recipes.loading",
    "run": "study.run",
    "serve": "server.serving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'secondread' has no attribute {name!r}")
    return getattr(import_module(f"secondread.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
