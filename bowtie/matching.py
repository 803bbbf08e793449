"""How alike a photo and each enrolled class are."""

import torch
import torch.nn.functional as F
from torch import Tensor

from bowtie.describing import Query
from bowtie.gallery import Gallery, Settings
from pipeline_lib.recognition.prototypes import class_means
from pipeline_lib.recognition.support import Support

_PRIOR_SCATTER = 0.3
"""A direction is played down once the photos' summed squared deviation along it nears this."""
_SHRINKAGE = 0.4
_TYPICAL_LIKENESS = 0.6
"""The cosine between two photos of one class, roughly."""


class Matcher:
    """Cosine prototypes, in a space that plays down what varies within the enrolled classes.

    With one photo a class there is no such variation to see, and the space is the backbone's own.
    """

    def __init__(self, gallery: Gallery, settings: Settings) -> None:
        labels, wholes = gallery.labels, gallery.wholes()
        means = class_means(wholes, labels)
        residuals = (wholes - means[labels]).double()
        values, vectors = torch.linalg.eigh(residuals.T @ residuals)
        self._whiten = (vectors / (values + _PRIOR_SCATTER + _SHRINKAGE * values.mean()).sqrt()).float()
        self._plain, self._general = F.normalize(means), self._transform(means)

        # The mean of more photos is nearer to every query. Without this, the best-stocked class would win ties.
        noise = (1 + (1 / _TYPICAL_LIKENESS - 1) / labels.bincount()).sqrt()
        self._fairness = noise / noise.mean()
        self._teacher_weight = settings.teacher_weight
        if settings.teacher_weight:
            kinds = ["expert", "generated"] if settings.synthetic_weight else ["expert"]
            real, *synthetic = (class_means(gallery.features[kind].mean(1), labels)[:, None] for kind in kinds)
            support = Support.of(F.normalize(real, dim=-1))
            self._expert = (
                support.joined(synthetic[0], settings.synthetic_weight) if synthetic else support
            ).prototypes

    def _transform(self, features: Tensor) -> Tensor:
        return F.normalize(features @ self._whiten)

    def similarities(self, query: Query) -> Tensor:
        """[N, classes]: what classes are ranked by."""
        cosines = self._transform(query.general) @ self._general.T
        if self._teacher_weight and query.expert is not None:
            cosines = cosines.lerp(query.expert @ self._expert.T, self._teacher_weight)
        return cosines * self._fairness

    def familiarities(self, query: Query) -> Tensor:
        """[N, classes]: plain cosines, whose scale is the same in every model. "None of these" rests on them."""
        return query.general @ self._plain.T * self._fairness
