"""Whether photos show the kind of object that a teacher was trained on."""

from dataclasses import dataclass
from typing import Self

import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.recognition.prototypes import class_means, dense


@dataclass(frozen=True)
class Domain:
    """All features here are the teacher's pooled ones, before the projection that keeps only what tells
    base classes apart."""

    means: Tensor
    """[base classes, C]"""
    threshold: Tensor

    @classmethod
    def fit(cls, base: Tensor, labels: Tensor, held_out: Tensor) -> Self:
        """The threshold is the similarity that nine in ten photos of held-out classes reach."""
        means = F.normalize(class_means(F.normalize(base), dense(labels)))
        return cls(means, _similarities(held_out, means).quantile(0.1))

    def contains(self, features: Tensor) -> Tensor:
        """[N], boolean"""
        return _similarities(features, self.means) >= self.threshold


def _similarities(features: Tensor, means: Tensor) -> Tensor:
    return (F.normalize(features) @ means.T).amax(1)
