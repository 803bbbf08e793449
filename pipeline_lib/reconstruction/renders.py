"""Rendered pictures, as stages hand them on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.core.storage import array_writer, open_array

GUIDE_CHANNELS = 10


@dataclass(frozen=True)
class Renders:
    guides: Tensor
    """uint8 [M, 10, S, S]: the picture, its mask, and the surfaces of a `Layer`."""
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

    @property
    def images(self) -> Tensor:
        return self.guides[:, :3]

    @classmethod
    def none(cls, size_px: int) -> Self:
        guides = torch.zeros(0, GUIDE_CHANNELS, size_px, size_px, dtype=torch.uint8)
        return cls(guides, torch.zeros(0, 3, 3), torch.zeros(0, 0, 2), torch.zeros(0).long())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(open_array(folder / f"{field.name}.npy") for field in fields(cls)))

    @classmethod
    @contextmanager
    def writer(cls, folder: Path) -> Iterator[Callable[[Self], None]]:
        """Yield a function that appends renders to those in the folder, with a .npy file for each field."""
        folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            files = [stack.enter_context(array_writer(folder / f"{field.name}.npy")) for field in fields(cls)]

            def append(renders: Self) -> None:
                for append_rows, rows in zip(files, vars(renders).values(), strict=True):
                    append_rows(rows)

            yield append

    def save(self, folder: Path) -> None:
        with self.writer(folder) as append:
            append(self)
