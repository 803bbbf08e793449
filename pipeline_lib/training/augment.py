"""Differentiable augmentations of float images [N, C, H, W]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.compute import upload
from pipeline_lib.core.pixels import to_bytes, to_unit
from pipeline_lib.core.randomness import uniform


def coin_flips(count: int, rng: torch.Generator) -> Tensor:
    return torch.rand(count, generator=rng) < 0.5


def mirror(images: Tensor, which: Tensor) -> Tensor:
    """Mirror the images for which `which` [N] is true."""
    return torch.where(upload(which, images.device)[:, None, None, None], images.flip(-1), images)


def _brighten(images: Tensor, rng: torch.Generator) -> Tensor:
    return images + upload(uniform(-0.08, 0.08, len(images), 1, 1, 1, rng=rng), images.device)


def diff_augment(images: Tensor, rng: torch.Generator) -> Tensor:
    """DiffAugment (Zhao et al. 2020): shift by whole pixels, up to 1/16 of the side, and brighten."""
    count, size_px = len(images), images.shape[-1]
    reach = size_px // 16
    padded = F.pad(images, [reach] * 4, mode="reflect")
    corners = torch.randint(2 * reach + 1, (count, 2), generator=rng).tolist()
    shifted = [image[:, y : y + size_px, x : x + size_px] for image, (x, y) in zip(padded, corners, strict=True)]
    return _brighten(torch.stack(shifted), rng)


def random_affine(images: Tensor, rng: torch.Generator) -> Tensor:
    """Everything that leaves the class unchanged: mirror, zoom, shift, tilt and brightness."""
    count = len(images)
    zooms, tilts = uniform(0.8, 1.05, count, 2, rng=rng), uniform(-0.2, 0.2, count, rng=rng)
    zooms[:, 0] *= 1 - 2 * coin_flips(count, rng)
    turns = torch.stack([tilts.cos(), -tilts.sin(), tilts.sin(), tilts.cos()], dim=1).view(-1, 2, 2)
    maps = torch.cat([turns * zooms[:, None], uniform(-0.1, 0.1, count, 2, 1, rng=rng)], dim=2)
    with torch.autocast(images.device.type, enabled=False):
        grid = F.affine_grid(upload(maps, images.device), list(images.shape), align_corners=False)
        moved = F.grid_sample(images, grid, mode="bicubic", padding_mode="reflection", align_corners=False)
    return _brighten(moved, rng)


def varied_copies(photos: Tensor, rng: torch.Generator) -> Tensor:
    """`random_affine` of 8-bit photos."""
    return torch.cat([to_bytes(random_affine(to_unit(x), rng)) if len(x) else x for x in photos.split(256)])


def augmented_copies(photos: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """The 2D control for synthetic images: [N * count] 8-bit copies, each photo's mirror image and then variations."""
    copies = varied_copies(photos.repeat_interleave(count, dim=0), rng)
    copies[::count] = photos.flip(-1)
    return copies
