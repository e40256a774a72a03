"""Work on several cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed

from secondread import cluster
from secondread.errors import InputError

Item = TypeVar("Item")
Whole = TypeVar("Whole")
Result = TypeVar("Result")


def worker_count(jobs: int | None) -> int:
    """None and -1 mean every core."""
    if jobs is None or jobs == -1:
        return int(cpu_count())
    if jobs < 1:
        raise InputError(f"--jobs is {jobs}. Give a number from 1 up, or -1 for every core.")
    return min(jobs, int(cpu_count()))


def each(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int, processes: bool = False, ordered: bool = True
) -> Iterator[Result]:
    """The results in the order of `items`, or else as they come. Kernels and BLAS release the interpreter's lock,
    so threads suit large jobs; `processes` suit many small ones."""
    if jobs == 1:
        return map(function, items)
    pool = Parallel(
        n_jobs=jobs,
        backend="loky" if processes else "threading",
        return_as="generator" if ordered else "generator_unordered",
        pre_dispatch="8*n_jobs",
    )
    return pool(delayed(function)(item) for item in items)


def share_out(
    function: Callable[[Whole, Item], Result],
    tasks: Sequence[tuple[Whole, Item]],
    jobs: int,
    processes: bool = False,
    ordered: bool = True,
) -> Iterator[Result]:
    """As `each`, but on the cluster if there is one. A task is something large that many share, and its own part."""
    if cluster.client.get():
        return cluster.remotely(function, tasks, ordered)
    return each(partial(_unpacked, function), tasks, jobs, processes, ordered)


def _unpacked(function: Callable[[Whole, Item], Result], task: tuple[Whole, Item]) -> Result:
    return function(*task)
