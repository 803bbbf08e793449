"""Class names as evidence, as far as the shots bear them out.

A name's cosine with a photo is scaled to explain the shots' own labels. What the names then still get wrong, on the
shots, is corrected by logistic regression. A class whose name does not fit its shots is left to its prototype.
"""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.labels import dense
from pipeline_lib.fewshot.support import Shots

_SCALES = torch.linspace(0, 150, 31)
_LEAST_EVIDENCE = 2.0
"""In nats, with each class counting as one photo. Shuffled names seldom reach it."""
_LEAST_FIT = 0.5
"""In standard deviations of how well names fit other classes' shots."""
_PRIOR_VARIANCE = 100.0
_ITERATIONS = 8
_CLASSES_AT_ONCE = 1000
"""Names compete in blocks of this many, which keeps the work linear."""


@dataclass(frozen=True)
class NamedClasses:
    classes: Tensor
    """[M]: those whose names count."""
    names: Tensor
    """[M, D]"""
    scale: float
    correction: Tensor
    """[E, M]"""
    usual_cosines: Tensor
    """[M]: between each name and its own shots."""

    @classmethod
    def fit(cls, shots: Shots, photos: Tensor, embedded: Tensor) -> list[Self]:
        """`photos` [N, D] share the names' space. `embedded` [N, E] is all that is known of them, at unit length."""
        assert shots.names is not None
        weights, blocks = shots.support(photos).weights, []
        for classes in shots.names.any(1).nonzero()[:, 0].split(_CLASSES_AT_ONCE):
            rows = torch.isin(shots.labels, classes)
            labels, cosines = dense(shots.labels[rows]), photos[rows] @ shots.names[classes].T
            if len(classes) < 3 or _best_scale(cosines, labels, weights[rows])[1] < _LEAST_EVIDENCE:
                continue
            by_class = cosines.new_zeros(len(classes), len(classes)).index_add(0, labels, weights[rows, None] * cosines)
            trusted = name_fits(by_class) > _LEAST_FIT
            if trusted.sum() < 2:
                continue
            kept = trusted[labels]
            labels, cosines, shares = dense(labels[kept]), cosines[kept][:, trusted], shots.shares[rows][kept]
            scale = _best_scale(cosines, labels, shares)[0]
            correction = fit_correction(scale * cosines, embedded[rows][kept], labels, shares)
            chosen = classes[trusted]
            blocks.append(cls(chosen, shots.names[chosen], scale, correction, by_class.diagonal()[trusted]))
        return blocks

    def logits(self, photos: Tensor, embedded: Tensor) -> Tensor:
        """[Q, M]"""
        return self.scale * photos @ self.names.T + embedded @ self.correction

    def surplus(self, photos: Tensor) -> Tensor:
        """[Q, M]: how much better each name fits these photos than its own shots."""
        return photos @ self.names.T - self.usual_cosines


def name_fits(cosines: Tensor) -> Tensor:
    """[C], from each class's mean cosine with each name [C, C]: how far its own name stands out.

    Some names fit every photo and some photos every name, so both means are removed first.
    """
    residuals = cosines - cosines.mean(0) - cosines.mean(1, keepdim=True) + cosines.mean()
    others = residuals[~torch.eye(len(cosines), dtype=torch.bool)]
    return (residuals.diagonal() - others.mean()) / others.std()


def _best_scale(cosines: Tensor, labels: Tensor, weights: Tensor) -> tuple[float, float]:
    """The scale that makes the labels likeliest, and the log-likelihood that it gains over chance."""
    costs = torch.stack([weights @ F.cross_entropy(scale * cosines, labels, reduction="none") for scale in _SCALES])
    return float(_SCALES[costs.argmin()]), float(costs[0] - costs.min())


@torch.enable_grad()
def fit_correction(logits: Tensor, features: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """The weights [E, C] of a logistic regression on `features` [N, E] whose output is added to `logits` [N, C]."""
    weights = features.new_zeros(features.shape[1], logits.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimizer.zero_grad()
        misfit = shares @ F.cross_entropy(logits + features @ weights, labels, reduction="none")
        total = misfit + weights.square().sum() / (2 * _PRIOR_VARIANCE)
        total.backward()
        return total.detach()

    optimizer.step(cost)
    return weights.detach()
