"""What stands for each class when a query is classified.

Sets of features are padded with rows of zeros, which count for nothing. Leading dimensions are separate tasks.
"""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


@dataclass(frozen=True)
class Support:
    features: Tensor
    """[..., C, n, D]"""
    weights: Tensor
    """[..., C, n]. A class's real photos weigh 1 together."""

    @classmethod
    def of(cls, real: Tensor) -> Self:
        return cls(real, F.normalize(real.any(-1).to(real), p=1, dim=-1))

    @property
    def prototypes(self) -> Tensor:
        """[..., C, D], of unit length (FBNet eq. 3)."""
        return F.normalize((self.weights[..., None] * self.features).sum(-2), dim=-1)

    def joined(self, synthetic: Tensor, weight: float, centring: float = 1.0) -> Self:
        """With one more member for each class: the mean of its `synthetic` features [..., C, m, D].

        The paper averages real and synthetic features alike. All synthetic images of a kind look alike in
        some way, so here they are weighted, and first moved a share `centring` of the way to the support's centre.
        """
        means, present = F.normalize(synthetic.sum(-2), dim=-1), synthetic.flatten(-2).any(-1, keepdim=True)
        offset = (present * (means - self.prototypes)).sum(-2, keepdim=True) / present.sum(-2, True).clamp(min=1)
        features = torch.cat([self.features, (means - centring * offset)[..., None, :]], dim=-2)
        return type(self)(features, torch.cat([self.weights, weight * present], dim=-1))


def group(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Features [N, D] as a padded set [classes, n, D]."""
    sizes = labels.bincount(minlength=classes).tolist()
    return pad_sequence(list(features[labels.argsort(stable=True)].split(sizes)), batch_first=True)
