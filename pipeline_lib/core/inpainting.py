"""Filling holes in images [N, C, S, S] with what lies round them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import fill, resize

_SHIFTS = [(x * step, y * step) for step in (0.14, 0.3, 0.47) for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))]
_SHIFTS += [(x * step, y * step) for step in (0.22, 0.4) for x in (1, -1) for y in (1, -1)]


def blur(images: Tensor, cells: int) -> Tensor:
    """What is left at this many cells a side."""
    return resize(resize(images, min(cells, images.shape[-1])), images.shape[-1], "bicubic")


def borrow_detail(images: Tensor, trust: Tensor, cells: int, most: float) -> Tensor:
    """Fine detail for the untrusted pixels, copied from trusted ones nearby, and zero for the trusted.

    Detail is what `blur` would remove. Its size is kept under `most`, so that an eye is not copied as an eye.
    """
    filled, size_px = fill(images, trust), images.shape[-1]
    source = F.pad(torch.cat([most * ((filled - blur(filled, cells)) / most).tanh(), trust], 1), [size_px // 2] * 4)
    borrowed, wanted = torch.zeros_like(images), 1 - trust
    for shift in sorted(_SHIFTS, key=lambda x: x[0] ** 2 + x[1] ** 2):
        left, top = (size_px // 2 + int(x * size_px) for x in shift)
        detail, offered = source[..., top : top + size_px, left : left + size_px].split(images.shape[1], dim=1)
        taken = wanted * offered
        borrowed, wanted = borrowed.addcmul_(taken, detail), wanted - taken
    return borrowed
