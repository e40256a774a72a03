"""The nested loop: a model for each fold, and the one that is saved."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import cycle, groupby
from pathlib import Path

from secondread import cluster
from secondread.evaluation.splits import Split
from secondread.models.steady import steady
from secondread.models.tuning import Progress
from secondread.parallel import share_out
from secondread.recipes.schema import Recipe
from secondread.study.dataset import Dataset, study_digest
from secondread.study.fit import Fit, gather
from secondread.study.folds import Folds
from secondread.study.jobs import Cut, Job, cuts_of, jobs_of
from secondread.study.journal import Journal
from secondread.study.networks import Tuned, tune_network
from secondread.study.panel import Done, Numbers, fit_panel

_WORKING_MEMORY = 4 << 30  # fewer panels are fitted at once if they would need more than this together
_SMALL_TABLE = 1 << 20  # values; fitting to fewer is mostly Python, which threads cannot share out
_WORTH_PROCESSES = 40  # jobs
_TUNING_SHARE = 0.99  # of the time, where a network is fine-tuned


def fit_folds(
    data: Dataset,
    folds: Folds,
    recipe: Recipe,
    jobs: int,
    progress: Progress,
    saving: bool = True,
    settled: Fit | None = None,
    out: Path | None = None,
) -> list[Fit]:
    """Without `saving`, this is one of a comparison's many studies, and no model is kept.

    The features and voters of a `settled` fit are taken over by every fold, which leaks. Finished work is
    kept under `out`, and what is found there is not done again.
    """
    tuning = _TUNING_SHARE if data.pictures else 0
    cuts = cuts_of(data, folds, recipe, saving)
    networks = _networks(data, cuts, recipe, jobs, lambda share: progress(tuning * share / len(cuts)))
    plain = Numbers(data.table, data.labels)
    numbers = {
        cut.place: Numbers(network.table, data.labels) if network else plain
        for cut, network in zip(cuts, networks, strict=True)
    }
    work = [job for cut in cuts for job in jobs_of(data, cut, numbers[cut.place].table, recipe, saving)]
    if settled:
        chosen = cycle(made.columns for phase in settled.panels_made for made in phase)
        work = [job._replace(task=job.task._replace(selected=next(chosen))) for job in work]
    small = data.table.size < _SMALL_TABLE
    most = max(job.rows for job in work)
    memory = 12 * most * data.table.shape[2] + 40 * min(most, recipe.decision.max_basis) ** 2
    at_once = max(1, min(jobs, len(work), _WORKING_MEMORY // memory))
    many = len(work) >= _WORTH_PROCESSES or recipe.decision.vote == "pairs" or not saving
    in_processes, total = small and at_once > 1 and many and not data.pictures, sum(map(_effort, work))
    here = not in_processes and not cluster.client.get()
    journal = out and Journal(out, study_digest(recipe, data))
    # A network trained again, on a GPU, may give other features.
    tuned = {
        cut.place: network and zlib.crc32(network.table.tobytes()) for cut, network in zip(cuts, networks, strict=True)
    }
    keys = [
        (number, job.saved, tuned[job.place], zlib.crc32(job.split.train.tobytes())) for number, job in enumerate(work)
    ]

    def advance(effort: float) -> None:
        progress((1 - tuning) * effort / total)

    def finished() -> Iterator[tuple[int, Done]]:
        run, waiting = partial(_run, recipe, jobs // at_once if here else 1, advance if here else None), []
        for number, job in enumerate(work):
            if done := journal and journal.read(keys[number]):
                advance(_effort(job))
                yield number, done
            else:
                waiting.append((numbers[job.place], (number, job)))
        for number, done in share_out(run, waiting, at_once, in_processes, ordered=False) if waiting else ():
            if journal:
                journal.write(keys[number], done)
            advance(0 if here else _effort(work[number]))
            yield number, done

    size, fits, arrived = len(work) // len(cuts), {}, defaultdict[int, dict[int, Done]](dict)
    with steady():
        for number, done in finished():
            arrived[fold := number // size][number] = done
            if len(arrived[fold]) == size:
                parts = groupby(sorted(arrived.pop(fold).items()), lambda pair: work[pair[0]].phase)
                by_phase = [[one for _, one in phase] for _, phase in parts]
                job = work[number]
                fits[fold] = gather(data, folds, job, numbers[job.place], by_phase, recipe)._replace(
                    network=networks[fold]
                )
    return [fits[fold]._replace(rule=(settled or fits[fold]).rule) for fold in range(len(cuts))]


def _networks(data: Dataset, cuts: list[Cut], recipe: Recipe, jobs: int, progress: Progress) -> list[Tuned | None]:
    """One after another on this machine, where each takes every core."""
    if not data.pictures:
        return [None] * len(cuts)
    remote, networks = cluster.client.get(), list[Tuned | None]()
    for network in share_out(
        partial(_tune, recipe, jobs, None if remote else progress), [(data, cut) for cut in cuts], 1
    ):
        progress(1 if remote else 0)
        networks.append(network)
    return networks


def _tune(recipe: Recipe, jobs: int, progress: Progress | None, data: Dataset, cut: Cut) -> Tuned:
    # Selection, tuning and calibration are scored only on cases that the network did not learn from.
    cases = Split(*(cut.split.train[side] for side in cut.inner[0]))
    return tune_network(data, cases, recipe, cut.seed, cut.final, jobs, progress or (lambda share: None))


def _effort(job: Job) -> float:
    """For the progress bar: a fixed part, and one that grows with the rows."""
    return 1 + (job.rows / 200) ** 1.5


def _run(
    recipe: Recipe, jobs: int, advance: Progress | None, numbers: Numbers, numbered: tuple[int, Job]
) -> tuple[int, Done]:
    """Without `advance`, this is in a process of its own."""
    number, job = numbered

    def progress(share: float) -> None:
        if advance:
            advance(share * _effort(job))

    with nullcontext() if advance else steady():
        numbers = job.harmonised(numbers)
        panel, inner_ballots, made = fit_panel(numbers, job.task, recipe, jobs, progress)
        ballots = panel.ballots(numbers.table[0], job.split.test) if len(job.split.test) else {}
    return number, Done(inner_ballots, ballots, made, panel if job.saved else None)
