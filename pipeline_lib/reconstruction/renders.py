"""Rendered pictures, as stages hand them on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.storage import load_tensors, save_tensors


@dataclass(frozen=True)
class Renders:
    images: Tensor
    """uint8 [M, 3, S, S]"""
    masks: Tensor
    """uint8 [M, 1, S, S]"""
    rotations: Tensor
    """[M, 3, 3]"""
    keypoints: Tensor
    """[M, K, 2], in the frame of the silhouette's box."""
    sources: Tensor
    """[M]: the row of the photo that gave the texture."""

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(**{name: tensor[index] for name, tensor in vars(self).items()})

    @classmethod
    def none(cls, size_px: int) -> Self:
        images = torch.zeros(0, 3, size_px, size_px, dtype=torch.uint8)
        return cls(images, images[:, :1].clone(), torch.zeros(0, 3, 3), torch.zeros(0, 0, 2), torch.zeros(0).long())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_tensors(path))

    def save(self, path: Path) -> None:
        save_tensors(path, vars(self))
