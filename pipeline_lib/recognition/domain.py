"""Whether photos show the kind of object that a teacher was trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.labels import class_means, dense

_MOST_DIRECTIONS = 128
_SLACK = 0.93


@dataclass(frozen=True)
class Domain:
    """Features of its kind lie mostly in the space that the base classes' means span, even if their class is new.

    All features here are the teacher's pooled ones, before the projection that keeps only what tells classes apart.
    """

    means: Tensor
    """[base classes, C]"""
    threshold: Tensor

    @classmethod
    def fit(cls, base: Tensor, labels: Tensor, held_out: Tensor) -> Self:
        """The threshold lies a little under what 99 in 100 photos of held-out classes reach."""
        means = F.normalize(class_means(F.normalize(base), dense(labels)))
        return cls(means, _SLACK * cls(means, torch.zeros(())).typicality(held_out).quantile(0.01))

    @cached_property
    def _directions(self) -> Tensor:
        return torch.linalg.svd(self.means, full_matrices=False).Vh[: min(_MOST_DIRECTIONS, self.means.shape[1] // 3)]

    def typicality(self, features: Tensor) -> Tensor:
        """[N], positive for photos of its kind."""
        return (F.normalize(features) @ self._directions.T).norm(dim=1) - self.threshold
