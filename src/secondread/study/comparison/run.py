"""A whole comparison."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from secondread import __version__, cluster
from secondread.cohort.duplicates import equal_pairs
from secondread.cohort.reading import Source, as_list
from secondread.errors import InputError, counted, listed, printable
from secondread.evaluation.metrics import PLAIN
from secondread.output import csv_bytes, require_writable
from secondread.ownership import OutputFolder
from secondread.parallel import worker_count
from secondread.recipes.loading import DEFAULT, load_recipe
from secondread.recipes.schema import Recipe
from secondread.report.comparison import render_comparison
from secondread.study import folder
from secondread.study.comparison import entries as choices
from secondread.study.comparison import tables
from secondread.study.comparison.conclusion import conclusion
from secondread.study.comparison.entries import Entry, Several
from secondread.study.comparison.field import Field
from secondread.study.comparison.outcomes import Outcome
from secondread.study.dataset import study_digest
from secondread.study.intake import ready_network
from secondread.terminal import Terminal

COMPARISON_FORMAT = 1
_TABLES = ("scores", "ranks", "contrasts", "paired", "folds", "predictions")
_OWN_KEYS = {"clinical", "include", "exclude", "harmonise", "subgroups"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each table is also in `out`, as a CSV file of its name."""

    out: Path
    results: dict[str, Any]
    scores: pd.DataFrame
    ranks: pd.DataFrame
    contrasts: pd.DataFrame
    paired: pd.DataFrame
    folds: pd.DataFrame
    predictions: pd.DataFrame

    @property
    def report(self) -> Path:
        return self.out / folder.REPORT

    def __repr__(self) -> str:
        return f"Comparison(out={str(self.out)!r}, entries={len(self.ranks)})"


def compare(
    cohorts: Source | Sequence[Source],
    out: str | os.PathLike[str],
    recipe: Several = None,
    *,
    selectors: Several = None,
    classifiers: Several = None,
    backbones: Several = None,
    families: Several = None,
    modalities: Several = None,
    copies: Several = None,
    metric: str = "auc",
    budget: str | None = None,
    agents: int | None = None,
    iterations: int | None = None,
    classes: Sequence[str] | str | None = None,
    folds: int | str | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    test: Source | None = None,
    mask_labels: str | None = None,
    mask_name: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **reading: Any,
) -> Comparison:
    """Runs every combination of the choices on the same folds of each cohort, and writes tables and a page.

    `recipe` and the choices after it each take a list, or names separated by commas; the choices also take "all".
    With one recipe and no choice, all selectors are compared. The other arguments are those of `run`.
    """
    out, terminal, jobs, sources = Path(out), Terminal(quiet), worker_count(jobs), as_list(cohorts)
    if (metric := metric.lower()) not in PLAIN:
        raise InputError(f"There is no --metric '{metric}'. Choose from {listed(PLAIN)}.")
    if not sources or (test is not None and len(sources) > 1):
        raise InputError("Give one cohort or more; with --test, just one.")
    require_writable(out)
    if (out / folder.MODEL).exists():
        raise InputError(f"'{out}' holds a study and its model. Choose another --out.")
    sections = {
        "validation": {"folds": folds, "repeats": repeats, "seed": seed},
        "selection": {"agents": agents, "iterations": iterations},
        "features": {"mask_labels": mask_labels, "mask_name": mask_name},
        "cohort": reading | {"classes": classes},
    }
    recipes = _recipes(choices.as_items(recipe) or [None], budget, sections, bool(selectors))
    asked = any(map(choices.as_items, (selectors, classifiers, backbones, families, modalities, copies)))
    if len(recipes) == 1 and not asked and "head" not in next(iter(recipes.values())).decision.voters:
        selectors = "all"
    axes = {
        "backbone": choices.backbone_axis(backbones),
        "augmentation": choices.copies_axis(copies),
        "selector": choices.selector_axis(selectors),
    }
    first = choices.combine(recipes, axes, None)[0].recipe  # a slip in a name shows before any reading
    choices.classifier_names(classifiers, [])
    with cluster.connected(scheduler, terminal.say), contextlib.ExitStack() as stack:
        fields = [
            Field(*named, test, first, jobs, terminal) for named in zip(_cohort_names(sources), sources, strict=True)
        ]
        parts = {
            "modality": choices.part_axis("modalities", modalities, _shared([one.names.modalities for one in fields])),
            "family": choices.part_axis("families", families, _shared([one.names.families() for one in fields])),
        }
        for field in fields:
            field.require([choice["selection"] for axis in parts.values() for choice in axis.values()])
        if choices.wants_own_voters(classifiers):  # a recipe that leaves them to the plan has none yet
            recipes = {name: fields[0].with_voters(one) for name, one in recipes.items()}
        entries = choices.combine(recipes, parts | axes, classifiers, [field.names for field in fields])
        _require_a_contest(fields, entries, metric, bool(axes["augmentation"] or axes["backbone"]))
        for field in fields:
            field.cut([entry.recipe for entry in entries])
        studies = [
            (one.name, study_digest(one.recipe, field.dataset(one.recipe))) for field in fields for one in entries
        ]
        identity = hashlib.sha256(repr([metric, studies]).encode()).hexdigest()
        names = [f"{name}.csv" for name in _TABLES]
        destination = stack.enter_context(folder.claimed(out, identity, overwrite, terminal, names))

        terminal.say(f"Comparing {len(entries)} entries on {counted(len(fields), 'cohort')}")
        with terminal.progress("Comparing", 100 * len(fields)) as advance:
            outcomes = [one for field in fields for one in field.play(entries, lambda share: advance(100 * share), out)]
        return _conclude(destination, identity, fields, entries, outcomes, metric)


def _conclude(
    destination: OutputFolder,
    identity: str,
    fields: list[Field],
    entries: list[Entry],
    outcomes: list[Outcome],
    metric: str,
) -> Comparison:
    scores, paired = tables.score_table(outcomes), tables.paired_table(outcomes)
    ranking = tables.ranking(outcomes, scores, metric)
    results = {
        "format": COMPARISON_FORMAT,
        "version": __version__,
        "study": identity,
        "cohorts": [field.describe() for field in fields],
        "entries": [
            {
                "name": entry.name,
                "choices": entry.choices,
                "voter": entry.voter,
                "recipe": entry.recipe.model_dump(mode="json"),
                "convergence": [one.convergence for one in outcomes if one.entry is entry],
            }
            for entry in entries
        ],
        "ranking": ranking,
        "conclusion": conclusion(ranking, scores, paired),
    }
    ranks, contrasts = pd.DataFrame(ranking["entries"]), pd.DataFrame(ranking["contrasts"])
    by_fold, predictions = tables.stacked(outcomes, "folds"), tables.stacked(outcomes, "predictions")
    done = Comparison(destination.path, results, scores, ranks, contrasts, paired, by_fold, predictions)
    files = {f"{name}.csv": csv_bytes(getattr(done, name)) for name in _TABLES}
    folder.write_files(destination, results, render_comparison(results, scores, paired), files)
    return done


def _recipes(given: list[Any], budget: str | None, sections: dict[str, Any], selecting: bool) -> dict[str, Recipe]:
    """All share their cases, and take the first one's folds and, where selectors are compared, its size of search.

    Each keeps its own choice of columns to learn from, and of harmonising.
    """
    recipes = [load_recipe(one or DEFAULT, budget, **sections) for one in given]
    cohort: dict[str, Any] = {}
    for recipe in recipes:
        for key, value in recipe.cohort.model_dump(exclude=_OWN_KEYS, exclude_defaults=True).items():
            if cohort.setdefault(key, value) != value:
                raise InputError(
                    f"The recipes differ in cohort.{key} ({cohort[key]} and {value}), and must be compared on the same "
                    f"cases. Give --{key.replace('_', '-')} for all of them."
                )
    shared = {"cohort": cohort, "validation": recipes[0].validation.model_dump(exclude={"inner_folds"})}
    if selecting:
        shared["selection"] = recipes[0].selection.model_dump(include={"agents", "iterations"})
    return dict(zip(choices.recipe_names(given), [load_recipe(one, None, **shared) for one in recipes], strict=True))


def _shared(lists: list[list[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in other for other in lists)]


def _cohort_names(sources: list[Source]) -> list[str]:
    """A file's own name, or its folder's where that is all that tells it."""
    paths = [Path("table") if isinstance(one, pd.DataFrame) else Path(one).resolve() for one in sources]
    stems = [path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem for path in paths]
    vague = [stem == "index" or stems.count(stem) > 1 for stem in stems]
    named = [(unclear and path.parent.name) or stem for path, stem, unclear in zip(paths, stems, vague, strict=True)]
    return choices.distinct([printable(name) for name in named])


def _require_a_contest(fields: list[Field], entries: list[Entry], metric: str, of_images: bool) -> None:
    """Reads all that the entries need, so that any fault shows before the long work."""
    if len(entries) < 2:
        raise InputError("There is only one entry. Give an option two or more choices, such as --classifiers knn,tree.")
    for first, second in equal_pairs(field.data.digest for field in fields):
        raise InputError(f"'{fields[first].name}' and '{fields[second].name}' are one cohort. Give it once.")
    for field in fields:
        if of_images and not field.data.features:
            raise InputError(f"'{field.name}' is a table, which has no images. Drop --copies and --backbones.")
        tested = {label for label, case in zip(field.data.labels, field.data.cases, strict=True) if case.part == "test"}
        if len(tested) == 1 and metric != "accuracy":
            raise InputError(f"The test cases of '{field.name}' are all of one class. Give --metric accuracy.")
        for entry in entries:
            field.dataset(entry.recipe).columns(entry.recipe.selection)
    for recipe in {entry.recipe.network: entry.recipe for entry in entries if entry.recipe.fine_tunes()}.values():
        if any(field.data.features for field in fields):
            ready_network(recipe)
