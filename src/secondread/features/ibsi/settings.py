"""The keys of `[features]` that only the set `ibsi` reads. docs/ibsi.md describes them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from secondread.errors import listed
from secondread.settings import Settings

TEXTURES = ("glcm", "glrlm", "glszm", "gldzm", "ngtdm", "ngldm")
FAMILIES = ("morphology", "spatial", "local", "statistics", "histogram", "ivh", *TEXTURES)
AGGREGATIONS = ("2D_avg", "2D_comb", "2_5D_avg", "2_5D_comb", "3D_avg", "3D_comb")
OPEN = 1e30  # stands for an infinite end of a range, which JSON cannot hold
ALREADY_LEVELS = "The values are small whole numbers from 1, and are taken as grey levels (--bins changes that)"
_WAVELET = "coif1"


def _items(given: Any) -> Any:
    """Options give a list as text with commas."""
    if isinstance(given, str):
        return [item.strip() for item in given.split(",") if item.strip()]
    return [given] if isinstance(given, int | float) else given


Names = Annotated[tuple[str, ...], BeforeValidator(_items)]


class Radiomics(Settings):
    resample: Annotated[tuple[Annotated[float, Field(ge=0)], ...], BeforeValidator(_items), Field(max_length=3)] = ()
    interpolation: Literal["nearest", "linear", "cubic"] = "linear"
    resegment: tuple[float, float] | tuple[()] = ()
    outliers: Annotated[float, Field(ge=0)] = 0.0
    ivh_bins: Annotated[int, Field(ge=0)] = 0
    ivh_bin_width: Annotated[float, Field(ge=0)] = 0.0
    aggregations: Names = ()
    filters: Names = ()
    families: Names = FAMILIES
    diagnostics: bool = False

    @field_validator("ivh_bin_width")
    @classmethod
    def _wide_enough(cls, width: float) -> float:
        return max(width, 1 / OPEN) if width else 0.0

    @field_validator("resegment", mode="before")
    @classmethod
    def _range(cls, given: Any) -> tuple[float, ...]:
        ends = tuple(min(max(float(end), -OPEN), OPEN) for end in _items(given))
        if ends and not (len(ends) == 2 and ends[0] < ends[1]):
            raise ValueError("give the lowest and the highest intensity to keep, such as -500,400 or 0,inf")
        return ends

    @field_validator("aggregations", "families")
    @classmethod
    def _offered(cls, names: tuple[str, ...], about: Any) -> tuple[str, ...]:
        offered = AGGREGATIONS if about.field_name == "aggregations" else FAMILIES
        short = {"all": offered, "texture": TEXTURES} | {name.lower(): (name,) for name in offered}
        short |= {name.removesuffix("_avg").lower(): (name,) for name in offered}
        meant = [short.get(re.sub(r"[ .]", "_", name.lower()), (name,)) for name in names]
        if (unknown := [name for some in meant for name in some if name not in offered]) or (
            offered is FAMILIES and not names
        ):
            raise ValueError(f"there is no {listed(unknown) or 'family'}; choose from {listed(['all', *offered], 20)}")
        return tuple(name for name in offered if any(name in some for some in meant))

    @field_validator("filters")
    @classmethod
    def _spelled_out(cls, filters: tuple[str, ...]) -> tuple[str, ...]:
        spelled = []
        for kind, _, value in (one.lower().replace(" ", "").partition(":") for one in filters):
            if kind == "log" and re.fullmatch(r"\d+\.?\d*|\.\d+", value) and 0 < float(value) <= 100:
                spelled.append(f"log:{float(value):g}")
            elif kind == "wavelet" and (not value or value in _wavelets()):
                spelled.append(f"wavelet:{value or _WAVELET}")
            else:
                raise ValueError("give log:SIGMA in millimetres, wavelet, or wavelet:NAME with a name from PyWavelets")
        return tuple(dict.fromkeys(spelled))


def _wavelets() -> list[str]:
    import pywt

    return pywt.wavelist(kind="discrete")
