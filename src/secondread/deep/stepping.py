"""Making one step of training fast on each kind of device."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from secondread.errors import InputError

Step = Callable[[Tensor, Tensor], None]
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # of glibc's mallopt
_WARM_UP = 3


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = torch.device(next(kind for kind, there in present.items() if there) if name == "auto" else name)
    if not present[device.type] or (device.index or 0) >= max(1, torch.cuda.device_count()):
        raise InputError(f"PyTorch finds no device '{name}'. Set network.device to \"auto\".")
    return device


@contextmanager
def prepared(device: torch.device) -> Iterator[None]:
    """Also puts the caller's random state back afterwards."""
    try:
        if device.type == "cuda":
            cudnn = torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True)
            with torch.cuda.device(device), torch.random.fork_rng([device]), cudnn:
                yield
        else:
            with torch.random.fork_rng([]), _memory_kept():
                yield
    except torch.OutOfMemoryError:
        raise InputError(f"The device '{device}' ran out of memory. Lower network.batch, or free the card.") from None


@contextmanager
def _memory_kept() -> Iterator[None]:
    """glibc hands each large tensor back to the system, and a third of a step goes on getting the pages again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)  # what the reading threads freed, which this one cannot reuse
    libc.mallopt(_MMAP_MAX, 0), libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:  # to the values that it would have grown to by itself
        libc.mallopt(_MMAP_MAX, 65536), libc.mallopt(_MMAP_THRESHOLD, 32 << 20), libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


def reduced_precision(device: torch.device) -> AbstractContextManager[Any]:
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)
    return nullcontext()


def on_device(step: Step, device: torch.device) -> Step:
    """A step that takes its batch from the host. All batches must have one shape."""
    if device.type == "cuda":
        return _Replayed(step, device)
    return lambda pictures, labels: step(pictures.to(device), labels.to(device))


class _Replayed:
    """A small network waits on the launch of its many kernels, so after a few steps they are recorded as one graph.
    The host prepares the next batch while that runs."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step, self._device, self._taken = step, device, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def __call__(self, *batch: Tensor) -> None:
        self._inputs = self._inputs or [torch.empty_like(part, device=self._device) for part in batch]
        for room, part in zip(self._inputs, batch, strict=True):
            room.copy_(part)
        if self._taken < _WARM_UP:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(*self._inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._taken == _WARM_UP:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._step(*self._inputs)
            self._graph.replay()
        self._taken += 1
