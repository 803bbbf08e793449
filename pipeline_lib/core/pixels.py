"""Batches of images: [N, C, H, W], 8 bits on disk and floats from 0 to 1 in networks."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor


def to_unit(images: Tensor) -> Tensor:
    return images.float() / 255


def to_bytes(images: Tensor) -> Tensor:
    return (images.float().clamp(0, 1) * 255).round().to(torch.uint8)


def resize(images: Tensor, size_px: int, mode: str = "bilinear") -> Tensor:
    """Antialiased when it shrinks."""
    if images.shape[-2:] == (size_px, size_px):
        return images
    return F.interpolate(images, (size_px, size_px), mode=mode, antialias=size_px < images.shape[-1])


def pixel_centres(size_px: int, device: torch.device | None = None) -> Tensor:
    """[S, S, 2]: the x and y of each pixel's centre, in an image that spans -1 to 1."""
    steps = (2 * torch.arange(size_px, device=device) + 1) / size_px - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)


def look_up(images: Tensor, points: Tensor) -> Tensor:
    """Sample images at points [N, H, W, 2] from -1 to 1. Gives [N, C, H, W]."""
    return F.grid_sample(images, points, padding_mode="border", align_corners=False)


def dilate(masks: Tensor, radius_px: int) -> Tensor:
    """The maximum over a square. Shifted maxima are several times quicker on a CPU than `max_pool2d`."""
    size_px, padded = masks.shape[-1], F.pad(masks, [radius_px] * 4, mode="replicate")
    for dim in (-1, -2):
        padded = reduce(torch.maximum, (padded.narrow(dim, shift, size_px) for shift in range(2 * radius_px + 1)))
    return padded


def erode(masks: Tensor, radius_px: int) -> Tensor:
    return -dilate(-masks, radius_px)


def fill(images: Tensor, trust: Tensor) -> Tensor:
    """Paint over the untrusted pixels with ever coarser averages of the trusted ones."""
    if images.shape[-1] == 1:
        return images
    weights = trust + 1e-4
    coarse_weights, coarse = (F.avg_pool2d(x, 2, ceil_mode=True) for x in (weights, images * weights))
    filled = fill(coarse / coarse_weights, (4 * coarse_weights - 4e-4).clamp(0, 1))
    return resize(filled, images.shape[-1]).lerp(images, trust)
