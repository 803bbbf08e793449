"""Putting views into frames: true proportions, and one scale and one background however the object turns."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.pictures import to_picture
from pipeline_lib.core.pixels import pixel_centres
from pipeline_lib.reconstruction.rendering import Windows


@dataclass(frozen=True)
class Framing:
    """Where each view's window lies in its frame, which spans -1 to 1."""

    centres: Tensor
    halves: Tensor

    @classmethod
    def of(cls, windows: Windows, frames: Windows) -> Self:
        return cls((windows.centres - frames.centres) / frames.halves, windows.halves / frames.halves)

    def cut(self, frames: Tensor, size_px: int) -> Tensor:
        """The windows' part of images [N, C, S, S], stretched to squares. It does not antialias."""
        grid = self.centres[:, None, None] + self.halves[:, None, None] * pixel_centres(size_px, frames.device)
        return F.grid_sample(frames, grid, padding_mode="border", align_corners=False)

    def paste(self, squares: Tensor, size_px: int) -> Tensor:
        """The reverse, with zeros round the windows."""
        grid = (pixel_centres(size_px, squares.device) - self.centres[:, None, None]) / self.halves[:, None, None]
        return F.grid_sample(squares, grid, "bicubic", align_corners=False)

    @property
    def boxes(self) -> Tensor:
        """[N, 4]: left, top, right and bottom, from 0 to 1."""
        return (0.5 + torch.cat([self.centres - self.halves, self.centres + self.halves], dim=1) / 2).clamp(0, 1)


@dataclass(frozen=True)
class Frames:
    pictures: Tensor
    """8-bit [V, 3, S, S]"""
    boxes: Tensor
    """Round the object in each."""
    renders: Tensor | None = None
    """The same pictures before a guided generator retouched them: its control."""

    def bare(self) -> Self:
        assert self.renders is not None
        return type(self)(self.renders, self.boxes)

    def crops(self, size_px: int) -> Tensor:
        """As networks and judges see a photo: its box, stretched to a square."""
        boxes = (Box(*box).scaled(*self.pictures.shape[-2:]) for box in self.boxes.tolist())
        return torch.stack([crop(to_picture(x), box, size_px) for x, box in zip(self.pictures, boxes, strict=True)])
