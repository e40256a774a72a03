"""Every choice of a study. docs/recipes.md describes each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from secondread.cohort.case import CohortOptions
from secondread.deep.settings import Network
from secondread.features.sets import EMBEDDING, VOLUME_SETS, Features
from secondread.imaging.augmentation import Augmentation
from secondread.imaging.preparation import Preparation
from secondread.models.decision import Decision
from secondread.selection.baselines import BASELINES
from secondread.selection.optimizers import OPTIMIZERS
from secondread.settings import Settings, one_of

Budget = Literal["quick", "standard", "paper"]


class Validation(Settings):
    folds: Annotated[int, Field(ge=2, le=1000)] | Literal["loso"] = 5
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    inner_folds: Annotated[int, Field(ge=2, le=100)] = 3
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


class Selection(Settings):
    families: list[str] = []
    modalities: list[str] = []
    optimizer: Annotated[str, one_of([*OPTIMIZERS, *BASELINES])] = "none"
    agents: Annotated[int, Field(ge=1, le=1000)] = 10
    iterations: Annotated[int, Field(ge=0, le=100_000)] = 20
    scored_by: Literal["knn", "member"] = "knn"
    balanced: bool = False
    neighbors: Annotated[int, Field(ge=1, le=1000)] = 5
    size_weight: Annotated[float, Field(ge=0, le=1)] = 0.01
    max_rows: Annotated[int, Field(ge=100)] = 4000


class Recipe(Settings):
    name: str = "custom"
    budget: Budget = "standard"
    cohort: CohortOptions = CohortOptions()
    validation: Validation = Validation()
    image: Preparation = Preparation()
    augmentation: Augmentation = Augmentation()
    features: Features = Features()
    network: Network = Network()
    selection: Selection = Selection()
    decision: Decision = Decision()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.selection.scored_by == "member" and self.decision.vote != "pairs":
            raise ValueError('selection.scored_by = "member" needs decision.vote = "pairs"')
        if self.features.set in VOLUME_SETS and (
            self.augmentation.copies or self.image.size or self.image.guided_radius
        ):
            raise ValueError("volumes are not resized, filtered or augmented; remove [image] and [augmentation]")
        if self.fine_tunes() and self.augmentation.copies:
            raise ValueError("a network that is fine-tuned augments its own pictures; remove [augmentation]")
        decision = self.decision
        if "head" in decision.voters and not (
            self.fine_tunes()
            and self.network.output == "scores"
            and (decision.cascade, decision.scalers, self.selection.optimizer) == (False, ["none"], "none")
        ):
            raise ValueError("'head' takes a fine-tuned network's scores as they are, as in the recipe 'slices'")
        return self

    def fine_tunes(self) -> bool:
        return self.features.set == EMBEDDING and self.network.epochs > 0
