"""Fine-tuning. All that a network learns from is in its `Lesson`."""

import contextlib
import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from secondread.deep.backbone import load_backbone
from secondread.deep.head import Net
from secondread.deep.pictures import Pictures, augmented, batches
from secondread.deep.settings import Network
from secondread.deep.stepping import choose_device, on_device, prepared, reduced_precision
from secondread.errors import InputError
from secondread.output import replacing

_SAVING_SHARE = 0.05  # of the time, at most, goes on checkpoints


@dataclass(frozen=True)
class Lesson:
    """`train` and `validation` are places in `pictures`. `labels` has their classes, and -1 elsewhere."""

    pictures: Pictures
    labels: np.ndarray
    train: np.ndarray
    validation: np.ndarray
    class_weights: np.ndarray
    seed: list[int]


@dataclass
class _Course:
    """The validation accuracy and loss after each epoch of each run, and the weights of the best."""

    history: list[list[float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    unfinished: dict[str, Any] = field(default_factory=dict)


def fine_tune(
    lesson: Lesson, network: Network, checkpoint: Path, progress: Callable[[float], None]
) -> tuple[Net, np.ndarray]:
    """The best network, and the history. Goes on from `checkpoint` exactly as an unbroken run would."""
    device, course, due = choose_device(network.device), _Course(), 0.0
    with contextlib.suppress(Exception):  # absent or damaged: start again
        course = _Course(**torch.load(checkpoint, "cpu", weights_only=True))
    total = network.runs * network.epochs
    progress(len(course.history) / total)
    with prepared(device):
        for run in range(min(len(course.history) // network.epochs, network.runs - 1), network.runs):
            trainer = Trainer(lesson, network, device, run)
            if len(course.history) > run * network.epochs:
                trainer.restore(course.unfinished)
            for epoch in range(len(course.history), (run + 1) * network.epochs):
                trainer.epoch(epoch, lambda share: progress(share / total))
                course.history.append(trainer.validate())
                if network.best_epoch(course.history, len(lesson.validation)) == epoch:
                    course.best = copy.deepcopy(trainer.averaged.state_dict())
                if (now := time.monotonic()) > due:
                    course.unfinished = trainer.state()
                    # A full disk costs the chance to resume, and nothing else.
                    with contextlib.suppress(OSError, RuntimeError), replacing(checkpoint) as file:
                        torch.save(vars(course), file)
                    due = now + (time.monotonic() - now) / _SAVING_SHARE
    trainer.averaged.load_state_dict(course.best)
    return trainer.averaged, np.array(course.history)


class Trainer:
    """One run. `averaged` follows the weights over about the last `network.averaging` epochs."""

    def __init__(self, lesson: Lesson, network: Network, device: torch.device, run: int) -> None:
        self._lesson, self._network, self._device = lesson, network, device
        self._seeded(0, run)
        net = Net(load_backbone(network), network.embedding, len(lesson.class_weights))
        self._net = net.to(device, memory_format=torch.channels_last)
        self.averaged = copy.deepcopy(self._net) if network.averaging else self._net
        self._optimizer = torch.optim.RMSprop(
            net.parameters(), network.rate, foreach=True, capturable=device.type == "cuda"
        )
        self._weights = torch.tensor(lesson.class_weights, dtype=torch.float32, device=device)
        self._steps = -(-len(lesson.train) // network.batch)
        self._followed = [
            [v for v in one.state_dict().values() if v.is_floating_point()] for one in (self.averaged, net)
        ]
        # Not a method: that cycle would keep a finished run's graph and its memory on the card.
        self._step = on_device(partial(_learn, net, self._optimizer, self._weights), device)

    def _seeded(self, *place: int) -> np.random.Generator:
        rng = np.random.default_rng([*self._lesson.seed, *place, 1])
        torch.manual_seed(int(rng.integers(2**31)))
        return rng

    def epoch(self, number: int, progress: Callable[[float], None]) -> None:
        lesson, network, rng = self._lesson, self._network, self._seeded(1, number)
        self._net.train()
        for step, batch in enumerate(batches(lesson.train, network.batch, rng), number % network.epochs * self._steps):
            pictures = np.stack([augmented(lesson.pictures[place], network, rng) for place in batch])
            self._step(torch.from_numpy(pictures), torch.from_numpy(lesson.labels[batch]))
            if network.averaging:  # early on the memory is shorter, so that the untrained head fades at once
                torch._foreach_lerp_(*self._followed, 1 / max(1, min(network.averaging * self._steps, step / 4)))
            progress(1 / self._steps)

    def validate(self) -> list[float]:
        """Accuracy and loss, by the classes' weights."""
        lesson, middle = self._lesson, self._network.middle
        self.averaged.eval()
        found = in_batches(
            lambda batch: self.averaged(batch[:, middle, middle]), lesson.pictures, lesson.validation, self._device
        )
        labels, weights = torch.from_numpy(lesson.labels[lesson.validation]), self._weights.cpu()
        loss = float(cross_entropy(found, labels, weights))
        if not np.isfinite(loss):
            raise InputError("Fine-tuning diverged. Lower network.rate.")
        return [round(float(np.average(found.argmax(1) == labels, weights=weights[labels].double())), 9), loss]

    def _parts(self) -> dict[str, Any]:
        return {"net": self._net, "averaged": self.averaged, "optimizer": self._optimizer}

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        state["optimizer"]["param_groups"] = self._optimizer.state_dict()["param_groups"]  # the device may differ
        for name, part in self._parts().items():
            part.load_state_dict(state[name])


def _learn(net: Net, optimizer: torch.optim.Optimizer, weights: Tensor, pictures: Tensor, labels: Tensor) -> None:
    optimizer.zero_grad()
    with reduced_precision(pictures.device):
        loss = cross_entropy(net(pictures), labels, weights)
    loss.backward()
    optimizer.step()


@torch.no_grad()
def in_batches(
    function: Callable[[Tensor], Tensor], pictures: Pictures, places: np.ndarray, device: torch.device
) -> Tensor:
    stacks = (np.stack([pictures[place] for place in part]) for part in np.array_split(places, -(-len(places) // 32)))
    return torch.cat([function(torch.from_numpy(stack).to(device)).cpu() for stack in stacks])
