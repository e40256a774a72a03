"""The values that tuning may give a setting."""

import math
from statistics import NormalDist
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from secondread.settings import Settings

Shape = tuple[int, int]
"""The training rows and features, on which some ranges end."""

Value = int | float | str
GRID_SHARES = (1 / 6, 1 / 2, 5 / 6)  # where a grid search samples a range


class Range(Settings):
    low: float
    high: float | Literal["features", "half_rows"]
    step: PositiveInt = 1
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if (not isinstance(self.high, str) and self.high < self.low) or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be positive on a log scale")
        return self

    def at(self, share: float, whole: bool, shape: Shape) -> float:
        ends = {"features": shape[1], "half_rows": shape[0] // 2}
        high = max(self.low, ends[self.high]) if isinstance(self.high, str) else self.high
        top = high + self.step * whole  # so that the last whole value has its full share
        value = self.low * (top / self.low) ** share if self.log else self.low + share * (top - self.low)
        return int(min(self.low + (value - self.low) // self.step * self.step, high)) if whole else value


class LogNormal(Settings):
    lognormal: tuple[Annotated[float, Field(ge=-30, le=30)], Annotated[PositiveFloat, Field(le=10)]]
    """The mean and deviation of the logarithm."""

    def at(self, share: float, whole: bool, shape: Shape) -> float:
        value = math.exp(NormalDist(*self.lognormal).inv_cdf(min(max(share, 1e-3), 1 - 1e-3)))
        return max(1, round(value)) if whole else value


Space = dict[str, Annotated[list[Value], Field(min_length=1)] | Range | LogNormal]
