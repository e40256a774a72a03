"""The network of Abd Elaziz et al. (2021): a backbone, and two 1 x 1 convolutions on its pooled feature map."""

import torch
from torch import Tensor, nn
from torch.nn.functional import hardswish

from secondread.deep.backbone import Backbone


class Net(nn.Module):
    """On a map pooled to one cell, a 1 x 1 convolution is a linear layer."""

    def __init__(self, backbone: Backbone, embedding: int, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.embed, self.classify = nn.Linear(backbone.channels, embedding), nn.Linear(embedding, classes)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.classify(hardswish(self.embed(self.backbone(pictures).mean((2, 3)))))

    def describe(self, pictures: Tensor, output: str) -> tuple[Tensor, Tensor]:
        """The embedding or the class scores, and each cell's evidence for each class over the others.

        The evidence is Grad-CAM's (Selvaraju et al. 2017), with the gradient written out so that ONNX can run it.
        """
        maps = self.backbone(pictures)
        z = self.embed(maps.mean((2, 3)))
        slope = torch.where(z.abs() < 3, z / 3 + 0.5, (z > 0).float())
        contrasts = self.classify.weight - self.classify.weight.mean(0)
        evidence = (contrasts * slope[:, None]) @ self.embed.weight @ maps.flatten(2)
        values = hardswish(z) if output == "embedding" else self.classify(hardswish(z))
        return values, evidence.unflatten(2, tuple(map(int, maps.shape[2:])))
