"""Differentiable augmentations of float images [N, C, H, W]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.randomness import uniform


def coin_flips(count: int, rng: torch.Generator) -> Tensor:
    return torch.rand(count, generator=rng) < 0.5


def mirror(images: Tensor, which: Tensor) -> Tensor:
    """Mirror the images for which `which` [N] is true."""
    return torch.where(which.to(images.device)[:, None, None, None], images.flip(-1), images)


def jitter(images: Tensor, rng: torch.Generator) -> Tensor:
    """Shift by whole pixels, up to 1/16 of the side, and change the brightness a little."""
    count, size_px = len(images), images.shape[-1]
    reach = size_px // 16
    padded = F.pad(images, [reach] * 4, mode="reflect")
    corners = torch.randint(2 * reach + 1, (count, 2), generator=rng).tolist()
    shifted = [image[:, y : y + size_px, x : x + size_px] for image, (x, y) in zip(padded, corners, strict=True)]
    return torch.stack(shifted) + uniform(-0.08, 0.08, count, 1, 1, 1, rng=rng).to(images.device)


def augment(images: Tensor, rng: torch.Generator) -> Tensor:
    """Everything that leaves the class unchanged."""
    return jitter(mirror(images, coin_flips(len(images), rng)), rng)
