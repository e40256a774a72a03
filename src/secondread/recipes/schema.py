"""Every choice of a study. docs/recipes.md describes each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from secondread.cohort.case import CohortOptions
from secondread.deep.settings import Network
from secondread.features.sets import EMBEDDING, Features
from secondread.imaging.augmentation import Augmentation
from secondread.imaging.preparation import Preparation
from secondread.models.certainty import Certainty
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
    optimizer: Annotated[str, one_of(OPTIMIZERS, BASELINES)] = "none"
    agents: Annotated[int, Field(ge=1, le=1000)] = 10
    iterations: Annotated[int, Field(ge=0, le=100_000)] = 20
    scored_by: Literal["knn", "member"] = "knn"
    balanced: bool = False
    neighbors: Annotated[int, Field(ge=1, le=1000)] = 5
    size_weight: Annotated[float, Field(ge=0, le=1)] = 0.01
    max_rows: Annotated[int, Field(ge=100)] = 4000


class Audit(Settings):
    enabled: bool = True
    leaky: bool = False


class Report(Settings):
    pictures: bool = True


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
    certainty: Certainty = Certainty()
    audit: Audit = Audit()
    report: Report = Report()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.selection.scored_by == "member" and self.decision.vote != "pairs":
            raise ValueError('selection.scored_by = "member" needs decision.vote = "pairs"')
        if self.features.of_volumes(cohort_has_volumes=False) and (
            self.augmentation.copies or self.image.size or self.image.guided_radius
        ):
            raise ValueError("volumes are not resized, filtered or augmented; remove [image] and [augmentation]")
        if self.fine_tunes() and self.augmentation.copies:
            raise ValueError("a network that is fine-tuned augments its own pictures; remove [augmentation]")
        if self.network.epochs and EMBEDDING in self.features.sets and (self.network.stages or not self.fine_tunes()):
            raise ValueError("network.stages, and joining its embedding to other sets, need a frozen network")
        decision = self.decision
        if "head" in decision.voters and (self.cohort.clinical or self.cohort.harmonise):
            raise ValueError("'head' takes only a network's scores; remove cohort.clinical and cohort.harmonise")
        if "head" in decision.voters and not (
            self.fine_tunes()
            and self.network.output == "scores"
            and (decision.cascade, decision.scalers, self.selection.optimizer) == (False, ["none"], "none")
        ):
            raise ValueError("'head' takes a fine-tuned network's scores as they are, as in the recipe 'slices'")
        return self

    def fine_tunes(self) -> bool:
        return self.features.set == EMBEDDING and self.network.epochs > 0
