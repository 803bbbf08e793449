"""How much a head and each kind of synthetic image count when classes are enrolled."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.recognition.head import Head
from pipeline_lib.recognition.prototypes import Roster
from pipeline_lib.recognition.support import Support

_STRENGTHS = (0.0, 0.1, 0.25, 0.5, 1.0)
_WEIGHTS = (0.0, 0.1, 0.2, 0.35, 0.5, 1.0, 2.0)
_CENTRINGS = (1.0, 0.5, 0.0)
_TASKS_AT_ONCE = 25


def per_shot(per_class: int, k: int) -> int:
    """A class gets about as many synthetic images of a kind however many shots it has."""
    return math.ceil(per_class / k)


@dataclass(frozen=True)
class Enrolment:
    strength: float = 0.0
    weights: Mapping[str, float] = field(default_factory=dict)
    """Of each kind of synthetic image that is used, against 1 for a class's real photos."""
    centring: float = 1.0
    """The share of a kind's common offset that is removed."""
    validation_top1: float | None = None

    @torch.no_grad()
    def scores(self, head: Head, queries: Tensor, real: Tensor, synthetic: Mapping[str, Tensor]) -> Tensor:
        """Logits [Q, C], from the student's features of queries [Q, D] and of each class's pictures [C, n, D]."""
        embedded = {kind: head(x, self.strength) for kind, x in synthetic.items()}
        return self.compare(head, head(queries, self.strength), head(real, self.strength), embedded)

    def compare(self, head: Head, queries: Tensor, real: Tensor, synthetic: Mapping[str, Tensor]) -> Tensor:
        """`scores`, of features that the head has embedded."""
        support = Support.of(real)
        for kind, features in synthetic.items():
            if weight := self.weights.get(kind):
                support = support.joined(features, weight, self.centring)
        return head.compare(queries, support, self.strength)


@dataclass(frozen=True)
class Rehearsal:
    """k-shot tasks among the validation classes."""

    features: Tensor
    """[N, D]: the student's, of all their photos."""
    labels: Tensor
    """[N], dense."""
    shots: Tensor
    """[S]: the photos that may serve as shots."""
    tasks: Tensor
    """[tasks, C, k], as indices into `shots`. Every other photo is a query."""

    @classmethod
    def draw(cls, features: Tensor, labels: Tensor, shots: Tensor, k: int, draws: int, rng: torch.Generator) -> Self:
        tasks = [support for support, _ in Roster(labels[shots]).tasks(k, draws, rng)]
        return cls(features, labels, shots, torch.stack(tasks))

    @torch.no_grad()
    def accuracies(self, head: Head, enrolment: Enrolment, synthetic: Mapping[str, Tensor]) -> Tensor:
        """[C], in %, over all tasks. Each kind of `synthetic` is [S, m, D], made from the shots."""
        features, k = head(self.features, enrolment.strength), self.tasks.shape[2]
        sums = {kind: head(x[:, : per_shot(x.shape[1], k)], enrolment.strength).sum(1) for kind, x in synthetic.items()}
        right = torch.zeros(len(features))
        for tasks in self.tasks.split(_TASKS_AT_ONCE):
            shots, extra = self.shots[tasks], {kind: x[tasks] for kind, x in sums.items()}
            hits = enrolment.compare(head, features, features[shots], extra).argmax(-1) == self.labels
            right += hits.scatter(1, shots.flatten(1), False).sum(0)
        return 100 * self.labels.bincount(right.double()) / (len(self.tasks) * (self.labels.bincount() - k))

    def choose(self, head: Head, synthetic: Mapping[str, Tensor]) -> Enrolment:
        """Coordinate ascent from no head and no synthetic image. Ties go to the earlier, plainer candidate.

        Synthetic images are then kept only if their paired gain is over two standard errors. Those are taken
        over classes, because all tasks share those, and the weights must hold for other ones.
        """

        def accuracies(candidate: Enrolment) -> Tensor:
            return self.accuracies(head, candidate, synthetic)

        def best(candidates: Iterable[Enrolment]) -> Enrolment:
            return max(candidates, key=lambda candidate: float(accuracies(candidate).mean()))

        chosen = plain = best(Enrolment(strength) for strength in _STRENGTHS)
        for _ in range(min(2, len(synthetic))):
            for kind in synthetic:
                chosen = best([replace(chosen, weights={**chosen.weights, kind: weight}) for weight in _WEIGHTS])
            chosen = best([replace(chosen, centring=centring) for centring in _CENTRINGS])
        gains = accuracies(chosen) - accuracies(plain)
        if gains.mean() <= 2 * gains.std() / math.sqrt(len(gains)):
            chosen = replace(plain, weights=dict.fromkeys(synthetic, 0.0))
        return replace(chosen, validation_top1=float(accuracies(chosen).mean()))
