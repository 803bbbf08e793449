"""Spectral normalisation (Miyato et al. 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FIRST_ITERATIONS = 15


class Spectral(nn.Module):
    """A linear layer or a convolution, as if its weight were divided by its largest singular value.

    The output is divided instead. torch's own divides the weight, which takes a fifth of a bowtie step.
    """

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self.layer, self.bias, layer.bias = layer, layer.bias, None
        self.direction = nn.Buffer(F.normalize(torch.randn(len(layer.weight)), dim=0))
        for _ in range(_FIRST_ITERATIONS):
            self._norm()

    def _norm(self) -> Tensor:
        """In training, each call also takes one step of power iteration."""
        matrix = self.layer.weight.flatten(1)
        with torch.autocast(matrix.device.type, enabled=False):
            image = self.direction.clone() @ matrix
            if self.training:
                self.direction.copy_(F.normalize(matrix.detach() @ image.detach(), dim=0))
        return image.norm()

    def forward(self, inputs: Tensor) -> Tensor:
        norm, layer = self._norm(), self.layer
        bias = None if self.bias is None else self.bias * norm  # the layer adds it for next to nothing
        if isinstance(layer, nn.Conv2d):
            outputs = F.conv2d(inputs, layer.weight, bias, layer.stride, layer.padding)
        else:
            outputs = F.linear(inputs, layer.weight, bias)
        return outputs * norm.reciprocal().to(outputs.dtype)
