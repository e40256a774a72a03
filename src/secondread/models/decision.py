"""The `[decision]` section of a recipe."""

import math
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from secondread.errors import listed
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.classifiers.base import Classifier
from secondread.settings import Settings

Space = dict[str, Annotated[list[int | float], Field(min_length=1)]]
MAX_GRID = 10_000


def grid(name: str, space: Space) -> list[Classifier]:
    return [CLASSIFIERS[name](**dict(zip(space, values, strict=True))) for values in product(*space.values())]


class Decision(Settings):
    cascade: bool = True
    balance: bool = True
    search: Literal["grid", "bayesian"] = "grid"
    trials: Annotated[int, Field(ge=1, le=MAX_GRID)] = 20
    choose_voters: bool = False
    max_basis: Annotated[int, Field(ge=100)] = 6000
    voters: Annotated[dict[str, Space], Field(min_length=1, validate_default=True)] = {n: {} for n in CLASSIFIERS}

    @field_validator("voters", mode="before")
    @classmethod
    def _complete(cls, voters: Any) -> Any:
        """Takes names alone, and single values; a setting left out gets its usual range."""
        if isinstance(voters, list | tuple):
            voters = {str(name): {} for name in voters}
        if not isinstance(voters, dict) or not all(isinstance(space, dict) for space in voters.values()):
            raise ValueError("give a list of classifiers, or a table of settings for each")
        if unknown := [name for name in voters if name not in CLASSIFIERS]:
            raise ValueError(f"there is no classifier {listed(unknown)}; choose from {listed(list(CLASSIFIERS))}")
        return {
            name: {
                key: values if isinstance(values, list | tuple) else [values]
                for key, values in (CLASSIFIERS[name].space | space).items()
            }
            for name, space in voters.items()
        }

    @field_validator("voters")
    @classmethod
    def _fit_their_classifiers(cls, voters: dict[str, Space]) -> dict[str, Space]:
        for name, space in voters.items():
            if math.prod(map(len, space.values())) > MAX_GRID:
                raise ValueError(f"the grid of {name} is over the limit of {MAX_GRID:,} points")
            try:
                grid(name, space)
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(f"{name}.{first['loc'][0]}: {first['msg']}") from None
        return voters
