"""Batches of images: [N, C, H, W], 8 bits on disk and floats from 0 to 1 in networks."""

import torch
import torch.nn.functional as F
from torch import Tensor


def to_unit(images: Tensor) -> Tensor:
    return images.float() / 255


def to_bytes(images: Tensor) -> Tensor:
    return (images.float().clamp(0, 1) * 255).round().to(torch.uint8)


def resize(images: Tensor, size_px: int) -> Tensor:
    """Bilinear, and antialiased when it shrinks."""
    if images.shape[-2:] == (size_px, size_px):
        return images
    return F.interpolate(images, (size_px, size_px), mode="bilinear", antialias=size_px < images.shape[-1])


def pixel_centres(size_px: int, device: torch.device | None = None) -> Tensor:
    """[S, S, 2]: the x and y of each pixel's centre, in an image that spans -1 to 1."""
    steps = (2 * torch.arange(size_px, device=device) + 1) / size_px - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)


def look_up(images: Tensor, points: Tensor) -> Tensor:
    """Sample images at points [N, H, W, 2] from -1 to 1. Gives [N, C, H, W]."""
    return F.grid_sample(images, points, padding_mode="border", align_corners=False)
