"""The `[decision]` section of a recipe."""

import math
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from secondread.errors import listed
from secondread.models.classifiers import CLASSIFIERS
from secondread.models.classifiers.base import Classifier
from secondread.models.scaling import SCALERS
from secondread.models.spaces import GRID_SHARES, Shape, Space
from secondread.settings import Settings, one_of

MAX_GRID = 10_000
_USUAL = ("svm_linear", "svm_rbf", "svm_poly", "tree", "knn", "naive_bayes", "network")


def grid(name: str, space: Space, shape: Shape, shares: tuple[float, ...] = GRID_SHARES) -> list[Classifier]:
    kind = CLASSIFIERS[name]
    axes = [
        values if isinstance(values, list) else dict.fromkeys(values.at(s, kind.is_whole(key), shape) for s in shares)
        for key, values in space.items()
    ]
    return [kind(**dict(zip(space, point, strict=True))) for point in product(*axes)]


class Decision(Settings):
    cascade: bool = True
    vote: Literal["phases", "pairs", "fusion"] = "phases"
    views: list[str] = []
    balance: bool = True
    search: Literal["grid", "bayesian"] = "grid"
    trials: Annotated[int, Field(ge=1, le=MAX_GRID)] = 20
    scalers: Annotated[list[Annotated[str, one_of(SCALERS)]], Field(min_length=1)] = ["standard"]
    contrasts: bool = False
    choose_voters: bool = False
    pairs: list[str] = []
    pairs_kept: Annotated[int, Field(ge=1, le=100)] = 4
    max_basis: Annotated[int, Field(ge=100)] = 6000
    voters: Annotated[dict[str, Space], Field(validate_default=True)] = {name: {} for name in _USUAL}

    @field_validator("voters", mode="before")
    @classmethod
    def _complete(cls, voters: Any) -> Any:
        """Takes names alone, which get their usual search, and single values."""
        if isinstance(voters, list | tuple):
            voters = {str(name): {} for name in voters}
        if not isinstance(voters, dict) or not all(isinstance(space, dict) for space in voters.values()):
            raise ValueError("give a list of classifiers, or a table of settings for each")
        if unknown := [name for name in voters if name not in CLASSIFIERS]:
            raise ValueError(f"there is no classifier {listed(unknown)}; choose from {listed(list(CLASSIFIERS), 20)}")
        return {
            name: {
                key: [values] if isinstance(values, int | float | str) else values
                for key, values in (space or CLASSIFIERS[name].space).items()
            }
            for name, space in voters.items()
        }

    @field_validator("voters")
    @classmethod
    def _fit_their_classifiers(cls, voters: dict[str, Space]) -> dict[str, Space]:
        for name, space in voters.items():
            if math.prod(len(v) if isinstance(v, list) else len(GRID_SHARES) for v in space.values()) > MAX_GRID:
                raise ValueError(f"the grid of {name} is over the limit of {MAX_GRID:,} points")
            try:
                grid(name, space, (10, 10), shares=(0, 1))
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(f"{name}.{first['loc'][0]}: {first['msg']}") from None
        # One order, however they were written. A first field, such as C, varies fastest and shares its kernel.
        orders = {name: reversed(CLASSIFIERS[name].model_fields) for name in voters}
        return {name: {key: space[key] for key in orders[name] if key in space} for name, space in voters.items()}

    @model_validator(mode="after")
    def _suit_the_vote(self) -> Self:
        if self.vote != "pairs" and (len(self.scalers) > 1 or self.pairs):
            raise ValueError('several scalers, and pairs, need vote = "pairs"')
        if self.vote != "phases" and self.choose_voters:
            raise ValueError('choose_voters needs vote = "phases"; pairs are always chosen, and a fusion takes all')
        if self.vote != "fusion" and (self.views or not self.voters):
            raise ValueError('views, and leaving the voters to the plan, need vote = "fusion"')
        if odd := [pair for pair in self.pairs if pair.count("-") > 1 or not set(pair.split("-")) <= set(self.voters)]:
            raise ValueError(f"write the pair {listed(odd)} as two of the voters, such as 'lightgbm-adaboost'")
        return self

    def searches(self) -> bool:
        """Whether any setting has more than one value."""
        return any(not isinstance(v, list) or len(v) > 1 for space in self.voters.values() for v in space.values())

    def candidate_pairs(self) -> list[tuple[str, str]]:
        named = [(pair.split("-")[0], pair.split("-")[-1]) for pair in self.pairs]
        return named or [(first, second) for first in self.voters for second in self.voters]
