"""Boxes, and the one crop that every photo and every render goes through."""

from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor


class Box(NamedTuple):
    """In pixels, from the top left corner of the top left pixel."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def size(self) -> tuple[float, float]:
        return self.right - self.left, self.bottom - self.top

    @property
    def extent(self) -> tuple[float, float]:
        """The half-sides in the box frame, where the longer is 1."""
        width, height = self.size
        return width / max(width, height), height / max(width, height)

    @property
    def area(self) -> float:
        return max(self.size[0], 0) * max(self.size[1], 0)

    def iou(self, other: Self) -> float:
        shared = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:])).area
        return shared / max(self.area + other.area - shared, 1e-9)

    def holds(self, point: tuple[float, float]) -> bool:
        return self.left <= point[0] <= self.right and self.top <= point[1] <= self.bottom

    def scaled(self, x: float, y: float) -> Self:
        return type(self)(self.left * x, self.top * y, self.right * x, self.bottom * y)

    def widened(self, margin: float) -> Self:
        """By this share of its size on every side."""
        x, y = (margin * side for side in self.size)
        return type(self)(self.left - x, self.top - y, self.right + x, self.bottom + y)

    def clip(self, width: int, height: int) -> Self:
        return type(self)(max(self.left, 0), max(self.top, 0), min(self.right, width), min(self.bottom, height))


def stretch_pixels(image: Tensor, size_px: int) -> Tensor:
    """uint8 [..., C, H, W] to a square, by Pillow's bicubic filter, which torch runs several times quicker."""
    pixels = image.movedim(-3, -1)  # a batch made this way keeps a decoded photo's quicker, channels-last layout
    batch = pixels.reshape(-1, *pixels.shape[-3:]).movedim(-1, 1)
    square = F.interpolate(batch, (size_px, size_px), mode="bicubic", antialias=True)
    return square.reshape(*image.shape[:-2], size_px, size_px).contiguous()


def cut(image: Image.Image, box: Box | None) -> Tensor:
    """The pixels, uint8 [C, H, W], nearest to the box. By default, all."""
    if box and box != (0, 0, *image.size):
        left, top = min(round(box.left), image.width - 1), min(round(box.top), image.height - 1)
        image = image.crop((left, top, max(round(box.right), left + 1), max(round(box.bottom), top + 1)))
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1)


def crop(image: Image.Image, box: Box | None, size_px: int) -> Tensor:
    """Stretch the box to a square: uint8 [C, S, S]."""
    return stretch_pixels(cut(image, box), size_px)
