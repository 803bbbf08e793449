"""The matrix products of a transformer, which are most of the time of recognition, by the quickest kernel at hand."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 127
_HAS_WIDE_KERNELS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def quantise(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Symmetric int8 values [M, K] and their scales [M, 1].

    Each row has its own scale, so the few tokens with huge activations cost the others no precision.
    """
    rows = rows.float()
    scales = rows.abs().amax(1, keepdim=True).clamp_(min=1e-30).div_(_LEVELS)
    return (rows * scales.reciprocal()).round_().to(torch.int8), scales


class _Int8Product(torch.autograd.Function):
    """Inputs [M, K] times int8 weights [N, K] with scales [N]. Gradients reach the inputs, in 8 bits too."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(weight, scales)
        values, row_scales = quantise(inputs)
        outputs = torch._int_mm(values, weight.T).float().mul_(row_scales)
        return torch.addcmul(bias, outputs, scales, out=outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, scales = context.saved_tensors
        values, row_scales = quantise(gradient * scales)
        return torch._int_mm(values, weight).float().mul_(row_scales), None, None, None


class WideLinear(nn.Linear):
    """Takes the place, and the parameters, of a linear layer that sees many tokens."""

    scales: Tensor | None

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.register_buffer("scales", None)

    def quantise(self) -> None:
        """Round the weights to int8, for good. They can no longer learn."""
        if self.scales is None:
            values, scales = quantise(self.weight.detach())
            self.weight, self.scales = nn.Parameter(values, requires_grad=False), scales[:, 0]

    def forward(self, inputs: Tensor) -> Tensor:
        if self.scales is not None:
            bias = 0 * self.scales if self.bias is None else self.bias
            outputs = _Int8Product.apply(inputs.flatten(0, -2), self.weight, self.scales, bias)
            return outputs.unflatten(0, inputs.shape[:-1])
        if _HAS_WIDE_KERNELS and inputs.is_cpu and inputs.numel() and not torch.is_autocast_enabled("cpu"):
            # This layout goes to oneDNN. The usual one goes to MKL, which runs at half that speed on AMD's cores.
            return F.linear(inputs.to_mkldnn(), self.weight, self.bias).to_dense()
        return super().forward(inputs)
