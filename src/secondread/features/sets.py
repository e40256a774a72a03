"""Feature sets by name, and the `[features]` section of a recipe."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from secondread.errors import listed
from secondread.features import first_order, glcm, hog
from secondread.features.ibsi.settings import Radiomics
from secondread.features.levels import MAX_LEVELS


@dataclass(frozen=True)
class PictureSet:
    names: list[str]
    compute: Callable[[np.ndarray], np.ndarray]
    """From a prepared 8-bit image to one value per name."""


@dataclass(frozen=True)
class VolumeSet:
    function: str
    """From a scan's regions to named values. It is slow to import, and so given by its path in this package."""
    needs_mask: bool = False
    needs_surroundings: bool = False


def _acos(grey: np.ndarray) -> np.ndarray:
    counts = first_order.histogram(grey)
    families = [first_order.first_order(counts), glcm.glcm(grey, counts), hog.hog(grey)]
    return np.concatenate(families, dtype=np.float32)


PICTURE_SETS = {
    "acos": PictureSet(
        [f"firstorder_{name}" for name in first_order.NAMES]
        + [f"glcm_{name}" for name in glcm.NAMES]
        + [f"hog_{name}" for name in hog.NAMES],
        _acos,
    )
}
EMBEDDING = "embedding"  # of pictures and of volumes
AUTO = "auto"  # the plan chooses
IBSI = "ibsi"  # which takes a 2D image for a volume of one slice
VOLUME_SETS = {
    "anosmia": VolumeSet("markers:anosmia", needs_mask=True),
    "diffusion": VolumeSet("markers:diffusion"),
    IBSI: VolumeSet("ibsi.describing:ibsi", needs_surroundings=True),
}


class Features(Radiomics):
    """All but `set` concern volumes."""

    set: str = "acos"
    bins: Annotated[int, Field(ge=2, le=MAX_LEVELS)] | Literal[0] = 0
    bin_width: Annotated[float, Field(ge=0)] = 0.0
    mask_labels: str = ""
    mask_name: str = ""
    diffusion_texture: Literal["unweighted", "fa", "md"] = "unweighted"
    spacing: Annotated[tuple[PositiveFloat, ...], Field(max_length=3)] = ()

    @field_validator("set")
    @classmethod
    def _known(cls, text: str) -> str:
        """Several are joined by a plus sign."""
        names, offered = [name.strip().lower() for name in text.split("+")], [*PICTURE_SETS, *VOLUME_SETS, EMBEDDING]
        if names in ([AUTO], [AUTO, EMBEDDING]):  # the second leaves the plan no choice about the network
            return "+".join(names)
        if unknown := [name for name in names if name not in offered]:
            raise ValueError(f"there is no {listed(unknown)}; choose from {listed(offered)}")
        if PICTURE_SETS.keys() & names and VOLUME_SETS.keys() & names:
            raise ValueError("sets of 2D images and of volumes do not go together")
        if {"anosmia", "diffusion"} <= {*names}:
            raise ValueError("anosmia has the diffusion measures already")
        return "+".join(name for name in offered if name in names)

    @field_validator("spacing")
    @classmethod
    def _three(cls, spacing: tuple[float, ...]) -> tuple[float, ...]:
        if len(spacing) not in (0, 3):
            raise ValueError("give a pixel's width and height and the distance between slices")
        return spacing

    @field_validator("mask_labels", mode="before")
    @classmethod
    def _well_formed(cls, labels: object) -> str:
        text = ",".join(map(str, labels)) if isinstance(labels, list | tuple) else str(labels).replace(" ", "")
        names = re.findall(r"(\w+)=", text)
        if not re.fullmatch(r"|\d+([,+]\d+)*|\w+=\d+(\+\d+)*(,\w+=\d+(\+\d+)*)*", text) or len({*names}) < len(names):
            raise ValueError("write 2 to pick a label, 1,2 to merge two, or left=1,right=2 to keep them apart")
        return text

    @property
    def sets(self) -> list[str]:
        return self.set.split("+")

    def of_volumes(self, cohort_has_volumes: bool) -> bool:
        return bool(VOLUME_SETS.keys() & self.sets) or ({*self.sets} <= {EMBEDDING, AUTO} and cohort_has_volumes)

    def kept_apart(self) -> bool:
        return "=" in self.mask_labels

    def regions(self) -> dict[str, list[int] | None]:
        """Each region's name and labels; None means all."""
        if self.kept_apart():
            parts = (part.split("=") for part in self.mask_labels.split(","))
            return {name: list(map(int, labels.split("+"))) for name, labels in parts}
        return {"": list(map(int, re.findall(r"\d+", self.mask_labels))) or None}
