"""From PyTorch to ONNX."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from secondread.deep.backbone import Backbone
from secondread.deep.head import Net
from secondread.deep.runtime import GRID, Embedder, check_picture
from secondread.deep.settings import Network
from secondread.errors import InputError, in_brief


class Described(nn.Module):
    """From whole pictures to their values and cells, as `Embedder` names them."""

    def __init__(self, net: Net | Backbone, network: Network) -> None:
        super().__init__()
        self.net, self._network = net, network
        self.eval()

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        middle = pictures[:, self._network.middle, self._network.middle]
        if isinstance(self.net, Net):
            return self.net.describe(middle, self._network.output)
        if not self._network.stages:
            maps = self.net(middle)
            return maps.mean((2, 3)), maps
        maps = self.net.with_stages(middle)
        cells = int(maps.shape[-1])
        shares = torch.from_numpy(np.eye(cells, dtype=np.float32).repeat(GRID, 0).reshape(GRID, cells, -1).mean(1))
        grid = (shares @ maps[:, self.net.channels :] @ shares.T).permute(0, 2, 3, 1)
        return torch.cat([maps.mean((2, 3)), grid.flatten(1)], 1), maps


def export(net: Net | Backbone, network: Network) -> Embedder:
    """Refuses a graph that does not give PyTorch's values."""
    described, picture = Described(net.cpu(), network), torch.from_numpy(check_picture(network.side))[None]
    refusal = f"'{network.backbone}' cannot be saved as ONNX ({{}}). Choose another backbone."
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        try:
            expected = described(picture)[0][0].numpy()
            # The tracing exporter takes a second where the newer one takes many, and every fold needs it.
            names = {"input_names": ["picture"], "output_names": ["values", "cells"]}
            torch.onnx.export(described, (picture,), file := io.BytesIO(), dynamo=False, opset_version=17, **names)
        except (RuntimeError, AttributeError, TypeError) as error:
            raise InputError(refusal.format(in_brief(error))) from None
    embedder = Embedder(_with_pooling(file.getvalue()), network)
    if not embedder.gives(expected):
        raise InputError(refusal.format("its values change"))
    return embedder


def _with_pooling(graph: bytes) -> bytes:
    """ONNX Runtime keeps its fast channel layout through a pooling, but leaves it for the equal mean."""
    model = onnx.load_from_string(graph)
    convolved = {node.input[0] for node in model.graph.node if node.op_type == "Conv"}
    for node in model.graph.node:
        settings = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        if node.op_type == "ReduceMean" and settings == {"axes": [2, 3], "keepdims": 1} and node.output[0] in convolved:
            node.op_type = "GlobalAveragePool"
            del node.attribute[:]
    return model.SerializeToString()
