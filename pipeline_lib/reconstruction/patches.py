"""A transformer's tokens as a feature map."""

import math

import torch.nn.functional as F
from torch import Tensor


def to_patches(tokens: Tensor) -> Tensor:
    """Tokens [N, T, C] to normalised patches [N, G, G, C], without the class and register tokens in front."""
    grid = math.isqrt(tokens.shape[1])
    return F.layer_norm(tokens[:, -(grid**2) :].float(), tokens.shape[2:]).unflatten(1, (grid, grid))
