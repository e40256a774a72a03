"""A pretrained backbone from timm."""

import copy
import logging
from functools import lru_cache
from typing import Any

import timm
import torch
from torch import Tensor, nn

from secondread.deep.settings import Network
from secondread.errors import InputError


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
        maps = self.model.forward_features(colours.contiguous(memory_format=torch.channels_last))
        if maps.ndim == 3:  # a transformer's tokens
            patches = maps[:, getattr(self.model, "num_prefix_tokens", 0) :]
            return patches.transpose(1, 2).unflatten(2, (round(int(patches.shape[1]) ** 0.5), -1))
        return maps.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else maps


def load_backbone(network: Network) -> Backbone:
    """A copy of its own, for the caller to train."""
    return copy.deepcopy(_pretrained(network.weights, *network.origin()))


@lru_cache(maxsize=1)
def _pretrained(weights: str, name: str, digest: str, size: int) -> Backbone:
    if ":" not in name and not timm.is_model(name):
        raise InputError(
            f"There is no backbone '{name}'. Give mobilenet, vgg19, densenet, efficientnet or a timm name."
        )
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)  # its retries; a failure is told below
    try:
        model = _create(name, size, True, weights)
    except Exception as error:  # the hub, the disk and each format fail in their own ways
        reason = " ".join(str(error).split())[:120].rstrip(".")
        if weights:
            raise InputError(f"'{weights}' holds no weights of '{name}' ({reason}). Name their backbone.") from None
        raise InputError(
            f"The weights of '{name}' cannot be downloaded ({reason}). Connect once, or give a file with --weights."
        ) from None
    try:
        backbone = Backbone(model, size)
    except (RuntimeError, AssertionError):
        raise InputError(f"'{name}' cannot take pictures of {size} pixels. Change network.size.") from None
    if weights:  # timm leaves the layers that a file lacks as they were drawn
        drawn, loaded = _create(name, size, False, "").state_dict(), model.state_dict()
        if unset := [key for key, v in loaded.items() if v.ndim > 1 and v.std() > 0 and torch.equal(v, drawn[key])]:
            raise InputError(f"'{weights}' has no weights for '{unset[0]}' of '{name}'. Name their backbone.")
    return backbone


def _create(name: str, size: int, pretrained: bool, weights: str) -> Any:
    config = None if ":" in name else timm.get_pretrained_cfg(name)
    options: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    if weights:
        options["pretrained_cfg_overlay"] = {"file": weights, "custom_load": weights.endswith(".npz")}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0x5EC04D)
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
