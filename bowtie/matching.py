"""How alike a photo and each enrolled class are."""

import torch
import torch.nn.functional as F
from torch import Tensor

from bowtie.describing import Query
from bowtie.gallery import Gallery, Settings
from pipeline_lib.recognition.prototypes import class_means, prototypes

_SHRINKAGE = 8.0
_CENTRING = 0.5
_TYPICAL_LIKENESS = 0.6
"""The cosine between two photos of one class, roughly."""


class Matcher:
    """Cosine prototypes, in a space that plays down what varies within classes.

    Even one photo a class shows some of that variation, through its mirror image and its close-ups.
    """

    def __init__(self, gallery: Gallery, settings: Settings) -> None:
        labels, views, wholes = gallery.labels, gallery.features["general"], gallery.wholes()
        residuals = (views - class_means(views.mean(1), labels)[labels, None]).flatten(0, 1)
        values, vectors = torch.linalg.eigh((residuals.T @ residuals).double())
        self._whiten = (vectors / (values / values.mean().clamp(min=1e-12) + _SHRINKAGE).sqrt()).float()
        means = class_means(wholes, labels)
        self._centre = _CENTRING * means.mean(0)
        self._plain, self._general = F.normalize(means), self._transform(means)

        # The mean of more photos is nearer to every query. Without this, the best-stocked class would win ties.
        noise = (1 + (1 / _TYPICAL_LIKENESS - 1) / labels.bincount()).sqrt()
        self._fairness = noise / noise.mean()
        self._teacher_weight = settings.teacher_weight
        if settings.teacher_weight:
            kinds = ["expert", "generated"] if settings.synthetic_weight else ["expert"]
            real, *synthetic = (class_means(gallery.features[kind].mean(1), labels)[:, None] for kind in kinds)
            self._expert = prototypes(real, [(settings.synthetic_weight, features) for features in synthetic])

    def _transform(self, features: Tensor) -> Tensor:
        return F.normalize((features - self._centre) @ self._whiten)

    def similarities(self, query: Query) -> Tensor:
        """[N, classes]: what classes are ranked by."""
        cosines = self._transform(query.general) @ self._general.T
        if self._teacher_weight and query.expert is not None:
            cosines = cosines.lerp(query.expert @ self._expert.T, self._teacher_weight)
        return cosines * self._fairness

    def familiarities(self, query: Query) -> Tensor:
        """[N, classes]: plain cosines, whose scale is the same in every model. "None of these" rests on them."""
        return query.general @ self._plain.T * self._fairness
