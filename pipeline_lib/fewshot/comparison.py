"""Comparing queries with classes in one embedding."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.fewshot.rules import RULES, in_context
from pipeline_lib.fewshot.settings import Metric
from pipeline_lib.fewshot.support import Shots

_SHRINKAGE = 0.4
_BUNCHING_PRIOR = 0.3


class Comparison:
    """Centring and whitening are fitted to the shots. With one photo a class there is nothing to whiten."""

    def __init__(self, name: str, shots: Shots, metric: Metric) -> None:
        self.metric, self._plain = metric, shots.support(shots.features[name])
        self._centre: Tensor | None = None
        self._whitening: tuple[Tensor, Tensor] | None = None
        if metric.centring:
            # The mean of a few classes says more about them than about what all photos share.
            self._centre = metric.centring * self._plain.means.sum(-2, keepdim=True) / (shots.n_way + 1)
        if metric.whitening and len(shots.labels) > shots.n_way:
            self._whitening = _fit_whitening(self._project(self._plain.features), shots, metric.whitening)

        support = self._members = shots.support(self._project(self._plain.features))
        for kind, weight in metric.synthetic.items():
            if weight and name in shots.synthetic.get(kind, {}):
                made = shots.support(self._project(shots.synthetic[kind][name])).means
                support = support.joined(made, weight, metric.synthetic_centring)
        self.support = support.collapsed() if metric.rule == "prototypes" else support

    def _project(self, features: Tensor) -> Tensor:
        if self._centre is not None:
            features = F.normalize(features - self._centre, dim=-1)
        if self._whitening is not None:
            directions, changes = self._whitening
            features = features + (features @ directions.mT * changes) @ directions
        return features

    def embed(self, features: Tensor) -> Tensor:
        return F.normalize(self._project(features), dim=-1)

    def similarities(self, queries: Tensor) -> Tensor:
        """[..., Q, C]"""
        queries, support, metric = self.embed(queries), self.support, self.metric
        if metric.context:
            queries, support = in_context(queries, support, metric.context)
        found = RULES[metric.rule](queries, support)
        return self._or_nearest(found, queries, self.unit_members)

    def familiarities(self, queries: Tensor) -> Tensor:
        """[Q, C]: plain cosines, rescaled so that they mean about the same in every model."""
        cosines = self._or_nearest(queries @ self._plain_prototypes.mT, queries, self._plain.features)
        return (cosines - self.metric.unrelated) / (1 - self.metric.unrelated)

    def bunching(self) -> float:
        """The variance of the cosines between classes, and a floor that is higher the fewer classes say so."""
        prototypes = self._members.prototypes
        count, pairs = len(prototypes), max(1, len(prototypes) * (len(prototypes) - 1))
        mean = (prototypes.sum(0).square().sum() - count) / pairs
        mean_square = ((prototypes.T @ prototypes).square().sum() - count) / pairs
        return float(mean_square - mean.square()) + _BUNCHING_PRIOR / count

    def _or_nearest(self, similarities: Tensor, queries: Tensor, photos: Tensor) -> Tensor:
        if not self.metric.nearest:
            return similarities
        cosines = queries @ photos.mT
        return similarities.scatter_reduce(-1, self._plain.labels.expand_as(cosines), cosines, "amax")

    @cached_property
    def unit_members(self) -> Tensor:
        return F.normalize(self._members.features, dim=-1)

    @cached_property
    def _plain_prototypes(self) -> Tensor:
        return self._plain.prototypes


def _fit_whitening(features: Tensor, shots: Shots, prior: float) -> tuple[Tensor, Tensor]:
    """The directions in which photos of one class differ, and by what share each is to change."""
    means = shots.support(features).means.index_select(-2, shots.labels)
    _, singular, directions = torch.linalg.svd((features - means) * shots.shares[..., None].sqrt(), full_matrices=False)
    scatter = singular.square()[..., None, :]
    floor = prior + _SHRINKAGE * scatter.sum(-1, keepdim=True) / features.shape[-1]
    return directions, (floor / (scatter + floor)).sqrt() - 1
