"""The direction from which each photo shows its object, where that is known."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.core.randomness import sample, uniform
from pipeline_lib.core.storage import load_tensors, save_tensors
from pipeline_lib.geometry.cameras import angles_to_rotations, rotations_to_azimuths_deg

_ELEVATION_RANGE_DEG = (-20, 20)


def random_rotations(count: int, rng: torch.Generator) -> Tensor:
    """Near-level views from anywhere round."""
    return angles_to_rotations(uniform(0, 360, count, rng=rng), uniform(*_ELEVATION_RANGE_DEG, count, rng=rng))


@dataclass(frozen=True)
class Views:
    rotations: Tensor
    """[N, 3, 3]"""
    known: Tensor
    """[N], boolean"""

    @classmethod
    def unknown(cls, count: int) -> Self:
        return cls(torch.eye(3).repeat(count, 1, 1), torch.zeros(count, dtype=torch.bool))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_tensors(path))

    def save(self, path: Path) -> None:
        save_tensors(path, {"rotations": self.rotations, "known": self.known})

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(self.rotations[index], self.known[index])

    def record(self, index: Tensor, rotations: Tensor) -> None:
        self.rotations[index], self.known[index] = rotations, True

    def typical(self, count: int, rng: torch.Generator) -> Tensor:
        """Rotations like the known ones, or from anywhere round if none is known."""
        return sample(self.rotations[self.known], count, rng) if self.known.any() else random_rotations(count, rng)

    @cached_property
    def rarities(self) -> Tensor:
        """[N]: odds under which photos from behind are drawn nearly as often as those from the side."""
        sectors = ((rotations_to_azimuths_deg(self.rotations) + 15) // 30 % 12).long()
        odds = sectors.bincount(self.known.float()).clamp(min=1)[sectors] ** -0.75
        return odds * self.known if self.known.any() else odds

    def draw_all_round(self, count: int, rng: torch.Generator) -> Tensor:
        """Indices of photos, with those of rare views drawn more often."""
        return torch.multinomial(self.rarities, count, replacement=True, generator=rng)

    def all_round(self, count: int, rng: torch.Generator) -> Tensor:
        """Such photos' rotations."""
        return self.rotations[self.draw_all_round(count, rng)]

    def own_or_typical(self, index: Tensor, rng: torch.Generator) -> Tensor:
        return torch.where(self.known[index, None, None], self.rotations[index], self.typical(len(index), rng))
