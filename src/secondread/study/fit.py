"""One fold's model, put together from its panels."""

from typing import NamedTuple

import numpy as np

from secondread.cohort import clinical
from secondread.evaluation.splits import Split
from secondread.models.cascade import Panel, Rule, plan
from secondread.models.certainty import Certainty, Judged, Limits
from secondread.models.choosing import choose_rule
from secondread.models.harmonising import Harmoniser
from secondread.models.missing import missing_values
from secondread.models.novelty import LOOK, Neighbourhood, unlike
from secondread.models.vote import Ballots, merged
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset
from secondread.study.familiarity import neighbourhoods
from secondread.study.folds import Folds
from secondread.study.jobs import Job
from secondread.study.networks import Tuned
from secondread.study.panel import Done, Made, Numbers


class Inner(NamedTuple):
    """What a training part saw of its own cases out of fold, and what is asked of it."""

    ballots: list[Ballots]
    labels: np.ndarray
    prevalence: np.ndarray
    stakes: np.ndarray
    wanted: Certainty
    usual_slope: float
    patients: np.ndarray


class Fit(NamedTuple):
    """One fold's model. Repeat and fold count from 1; 0 marks the model fitted on all cases."""

    repeat: int
    fold: int
    split: Split
    rule: Rule
    ballots: list[Ballots]
    """Of each phase, for the test cases."""
    panels_made: list[list[Made]]
    """Of each phase and panel."""
    inner: Inner
    unfamiliar: np.ndarray
    missing: np.ndarray
    """These two are of the test cases."""
    network: Tuned | None
    panels: list[list[Panel]] | None
    """This and what follows are kept only of the model that is saved."""
    harmoniser: Harmoniser | None
    neighbourhoods: dict[str, Neighbourhood]

    def limits(self) -> Limits:
        return Limits.fit(self.rule.decide(self.inner.ballots), *self.inner[1:])

    def judged(self) -> Judged:
        return self.limits().judge(self.rule.decide(self.ballots), self.unfamiliar, self.missing)

    def judged_within(self) -> Judged:
        """Returns the out-of-fold answers for its own training cases, in the order of `inner.labels`."""
        return self.limits().judge(self.rule.decide(self.inner.ballots), np.zeros(len(self.inner.labels), bool))


def gather(data: Dataset, folds: Folds, job: Job, numbers: Numbers, by_phase: list[list[Done]], recipe: Recipe) -> Fit:
    """Joins one fold's panels, and chooses who votes. `job` is any of that fold's."""
    inner_cases = job.task.train[np.concatenate([split.test for split in job.task.inner])]
    inner_ballots = [merged(done.inner_ballots for done in phase) for phase in by_phase]
    phases = plan(len(data.classes), recipe.decision.cascade)
    rule = choose_rule(phases, inner_ballots, data.labels[inner_cases], recipe.decision)
    ballots = [merged(done.ballots for done in phase) for phase in by_phase]
    made = [[done.made for done in phase] for phase in by_phase]
    panels = [
        [done.panel for done in phase if done.panel and not set(voting).isdisjoint(done.inner_ballots)]
        for phase, voting in zip(by_phase, rule.voting, strict=True)
    ]
    # All folds take the cohort's class counts, which cut them too. Each fold's own would tilt against its test cases.
    counts = np.bincount(data.labels[job.split.train] if folds.given else data.labels, minlength=len(data.classes))
    stakes = np.ones(len(counts)) if recipe.decision.balance else counts / 1
    # Clinical columns add their evidence to the rest, where a mean of the views would dilute it.
    views = len(by_phase[0])
    slope = views / (views - 1) if clinical.FAMILY in recipe.decision.views and views > 1 else 1
    asked = (counts / counts.sum(), stakes if rule.fused else stakes[:0], recipe.certainty, slope)
    inner = Inner(inner_ballots, data.labels[inner_cases], *asked, data.patients[inner_cases])
    table = job.harmonised(numbers).table[0]
    known = neighbourhoods(data, table, job.split.train, recipe.certainty.unfamiliar)
    unfamiliar = unlike(known, table, data.clues.get(LOOK), job.split.test)
    missing = missing_values(table[job.split.test], data.feature_names, data.clinical)
    fit = Fit(*job.place, job.split, rule, ballots, made, inner, unfamiliar, missing, None, None, None, {})
    return fit._replace(panels=panels, harmoniser=job.harmoniser, neighbourhoods=known) if job.saved else fit
