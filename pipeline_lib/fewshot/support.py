"""The support set: what stands for each class when a query is classified.

Leading dimensions are separate tasks. A *stacked* set [..., C, n, D] has each class's features together, padded with
rows of zeros, which count for nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pipeline_lib.core.labels import class_sums

Features = Mapping[str, Tensor]
"""Unit features [..., N, D], by the name of the embedding that gave them."""


@dataclass(frozen=True)
class Shots:
    """The labelled photos, as the learner sees them."""

    features: Features
    labels: Tensor
    """[N], dense."""
    n_way: int
    shares: Tensor
    """[..., N]: 1 for a photo, less for each of several near-copies, and 0 for padding."""
    synthetic: Mapping[str, Features] = field(default_factory=dict)
    """By kind: the mean features of the synthetic images that were made from each photo."""
    typicality: Tensor | None = None
    """[N]: positive if the photo shows the kind of object that a specialist embedding was trained on."""
    names: Tensor | None = None
    """[C, D]: the text features of the classes' names. Zero where a name says nothing."""

    def __getitem__(self, rows: Tensor) -> Self:
        """Some of one task's photos, among which every class must be."""
        return replace(
            self,
            features={name: x[rows] for name, x in self.features.items()},
            labels=self.labels[rows],
            shares=self.shares[rows],
            synthetic={kind: {name: x[rows] for name, x in made.items()} for kind, made in self.synthetic.items()},
            typicality=None if self.typicality is None else self.typicality[rows],
        )

    @property
    def counts(self) -> Tensor:
        """[..., C]"""
        return class_sums(self.shares[..., None], self.labels, self.n_way)[..., 0]

    def support(self, features: Tensor) -> "Support":
        return Support(features, self.labels, self.shares / self.counts.index_select(-1, self.labels), self.n_way)


@dataclass(frozen=True)
class Support:
    features: Tensor
    """[..., N, D]"""
    labels: Tensor
    """[N], dense."""
    weights: Tensor
    """[..., N]. A class's real photos weigh 1 together."""
    n_way: int

    @property
    def means(self) -> Tensor:
        """[..., C, D]: the weighted sum of each class's members."""
        return class_sums(self.weights[..., None] * self.features, self.labels, self.n_way)

    @property
    def prototypes(self) -> Tensor:
        """mu of FBNet's eq. 3, at unit length."""
        return F.normalize(self.means, dim=-1)

    def collapsed(self) -> Self:
        """With its prototype as each class's only member."""
        prototypes = self.prototypes
        return type(self)(prototypes, self._classes(), torch.ones_like(prototypes[..., 0]), self.n_way)

    def joined(self, synthetic: Tensor, weight: float, centring: float = 1.0) -> Self:
        """With one more member for each class: the direction of `synthetic` [..., C, D], unless that is zero.

        The paper averages real and synthetic features alike. All synthetic images of a kind look alike in
        some way, so here they are weighted, and first moved a share `centring` of the way to the support's centre.
        """
        means, present = F.normalize(synthetic, dim=-1), synthetic.any(-1, keepdim=True)
        offset = (present * (means - self.prototypes)).sum(-2, keepdim=True) / present.sum(-2, True).clamp(min=1)
        return replace(
            self,
            features=torch.cat([self.features, means - centring * offset], dim=-2),
            labels=torch.cat([self.labels, self._classes()]),
            weights=torch.cat([self.weights, weight * present[..., 0]], dim=-1),
        )

    def _classes(self) -> Tensor:
        return torch.arange(self.n_way, device=self.labels.device)


def stack(features: Tensor, labels: Tensor, n_way: int) -> Tensor:
    """Features [N, D] as a stacked set."""
    sizes = labels.bincount(minlength=n_way).tolist()
    return pad_sequence(list(features[labels.argsort(stable=True)].split(sizes)), batch_first=True)
