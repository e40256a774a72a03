"""A pretrained backbone from timm."""

import copy
import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from secondread.deep.settings import Network
from secondread.errors import DownloadError, InputError, in_brief, listed


class Backbone(nn.Module):
    """From 8-bit grey pictures to their last feature map, [picture, channel, row, column]."""

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        self.model, config = model.eval(), model.pretrained_cfg
        mean, deviation = (255 * torch.tensor(config[key]).view(1, -1, 1, 1) for key in ("mean", "std"))
        self.register_buffer("scale", 1 / deviation)
        self.register_buffer("shift", -mean / deviation)
        # Most models end in layers that the feature map never reaches, and VGG's hold 120 million weights.
        tops = {name: top for name, top in model.named_children() if name in ("pre_logits", "conv_head", "head")}
        hooks = [top.register_forward_hook(lambda *_, name=name: tops.pop(name) and None) for name, top in tops.items()]
        with torch.no_grad():
            self.channels = self(torch.zeros(1, size, size, dtype=torch.uint8)).shape[1]
        for hook in hooks:
            hook.remove()
        for name in tops:
            setattr(model, name, nn.Identity())

    def forward(self, pictures: Tensor) -> Tensor:
        colours = pictures[:, None].float() * self.scale + self.shift
        return self._as_map(self.model.forward_features(colours.contiguous(memory_format=torch.channels_last)))

    def with_stages(self, pictures: Tensor) -> Tensor:
        """The last feature map, followed by the channels of the earlier stages, averaged down to its grid."""
        model, seen = self.model, list[Tensor]()
        stages = getattr(model, "blocks", None) or [model.get_submodule(one["module"]) for one in model.feature_info]
        hooks = [stage.register_forward_hook(lambda *call: seen.append(self._as_map(call[2]))) for stage in stages[:-1]]
        maps = [self(pictures)]
        for hook in hooks:
            hook.remove()
        for one in seen:
            step = 2 ** round(math.log2(int(one.shape[-1]) / int(maps[0].shape[-1])))
            ragged = int(one.shape[-1]) % max(step, 1) > 0  # ONNX Runtime pools many times slower if it may be
            maps.append(avg_pool2d(one, step, ceil_mode=ragged) if step > 1 else one)
        return torch.cat(maps, 1)

    def _as_map(self, maps: Tensor) -> Tensor:
        if maps.ndim == 3:  # a transformer's tokens
            patches = maps[:, getattr(self.model, "num_prefix_tokens", 0) :]
            return patches.transpose(1, 2).unflatten(2, (round(int(patches.shape[1]) ** 0.5), -1))
        return maps.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else maps


def load_backbone(network: Network) -> Backbone:
    """A copy of its own, for the caller to train."""
    return copy.deepcopy(_pretrained(network.weights, *network.origin()))


@lru_cache(maxsize=1)
def _pretrained(weights: str, name: str, digest: str, size: int) -> Backbone:
    try:
        config = None if ":" in name else timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        raise InputError(
            f"There is no backbone '{name}'. Give mobilenet, vgg19, densenet, efficientnet or a timm name."
        ) from None
    options: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)  # its retries; a failure is told below
    # The hub, each architecture and each file format fail in their own ways.
    offline = _refusing(
        f"The weights of '{name}' cannot be downloaded", "Connect once, or give a file with --weights", DownloadError
    )
    with offline, torch.random.fork_rng(devices=[]):
        model = timm.create_model(name, pretrained=not weights, num_classes=0, **options)
    with _refusing(f"'{name}' gives no feature map at {size} pixels", "Change network.size or the backbone"):
        backbone = Backbone(model, size)
    if weights:
        with _refusing(f"'{weights}' is not the weights of '{name}'", "Give a timm state dict, and name its backbone"):
            if missing := model.load_state_dict(_state(weights, model), strict=False).missing_keys:
                raise ValueError(f"it lacks {listed(missing, 2)}")
    return backbone


def _state(file: str, model: Any) -> dict[str, Tensor]:
    """Out of the wrappers that training scripts add, and converted as timm converts a download."""
    state = timm.models.load_state_dict(file)
    state, first = state.get("model_state_dict", state), next(iter(model.state_dict()))
    prefix = min((key.removesuffix(first) for key in state if key.endswith(first)), key=len, default="")
    state = {key.removeprefix(prefix): value for key, value in state.items()}
    convert = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    return convert(state, model) if convert else state


@contextmanager
def _refusing(problem: str, remedy: str, kind: type[InputError] = InputError) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise kind(f"{problem} ({in_brief(error)}). {remedy}.") from None
