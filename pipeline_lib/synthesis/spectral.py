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
        outputs = self.layer(inputs)
        outputs = outputs * self._norm().reciprocal().to(outputs.dtype)
        if self.bias is None:
            return outputs
        return outputs + self.bias.to(outputs.dtype).view(-1, *[1] * (outputs.dim() - 2))
