"""Work on other machines, through a Dask scheduler."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from secondread.errors import InputError, in_brief
from secondread.fingerprint import code_digest

client: ContextVar[Any] = ContextVar("client", default=None)
_PATIENCE = 10  # seconds, for the scheduler to answer


@contextmanager
def connected(address: str | None, say: Callable[[str], None]) -> Iterator[None]:
    """Within this, `parallel.share_out` uses the cluster. Without an address nothing changes."""
    if not address:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs the extra "cluster": pip install "secondread[cluster]"') from None
    try:
        own = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}' ({in_brief(error)}). Check the address.") from None
    with own:
        if not own.nthreads():
            say("Waiting for the cluster's first worker ...")
        token = client.set(own)
        try:
            yield
        finally:
            client.reset(token)


def remotely(function: Callable[[Any, Any], Any], tasks: Sequence[tuple[Any, Any]], ordered: bool) -> Iterator[Any]:
    """What tasks share travels once. It is a task itself, so that the scheduler still has it when a worker dies."""
    from distributed import KilledWorker, as_completed
    from distributed.comm import CommClosedError

    own, code = client.get(), code_digest()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        wholes = {id(whole): whole for whole, _ in tasks}
        sent = {key: own.submit(_unwrapped, _Parcel(whole), pure=False) for key, whole in wholes.items()}
        futures = [
            own.submit(_perform, code, function, sent[id(whole)], _Parcel(part), pure=False, priority=-place)
            for place, (whole, part) in enumerate(tasks)
        ]
    # Each future is let go as its result is taken, which frees the workers' memory.
    arriving = (
        (futures.pop(0) for _ in tasks) if ordered else as_completed([futures.pop() for _ in tasks], loop=own.loop)
    )
    try:
        yield from (future.result() for future in arriving)
    except KilledWorker:
        raise InputError("A task killed every worker that tried it. Give them more memory, and run again.") from None
    except (CancelledError, CommClosedError):
        raise InputError("The cluster was lost. Give the same command again, and it goes on from here.") from None


class _Parcel:
    """Dask would search a tuple or a list for futures, and rebuild it."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unwrapped(parcel: _Parcel) -> Any:
    return parcel.content


def _perform(code: str, function: Callable[[Any, Any], Any], whole: Any, part: _Parcel) -> Any:
    _prepare(code)
    return function(whole, part.content)


@cache
def _prepare(code: str) -> None:
    """Once in each worker."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded before it can be limited)
    from threadpoolctl import threadpool_limits

    if code != code_digest():
        raise InputError("A worker has another version of SecondRead. Install the same one everywhere.")
    threadpool_limits(1, "blas")
