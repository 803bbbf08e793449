"""Making choices on few-shot tasks among the validation classes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.core.labels import dense
from pipeline_lib.core.randomness import stream
from pipeline_lib.fewshot.episodes import ClassSampler
from pipeline_lib.fewshot.learner import classify
from pipeline_lib.fewshot.params import per_shot
from pipeline_lib.fewshot.settings import Metric
from pipeline_lib.fewshot.support import Features

_WEIGHTS = (0.0, 0.1, 0.2, 0.35, 0.5, 1.0, 2.0)
_CENTRINGS = (1.0, 0.5, 0.0)
_TASKS_AT_ONCE = 25


@dataclass(frozen=True)
class ValidationTasks:
    labels: Tensor
    """[N], dense: of all the validation classes' photos."""
    shots: Tensor
    """[S]: the photos that may serve as shots."""
    tasks: Tensor
    """[tasks, C, k], as indices into `shots`. Every other photo is a query."""

    @classmethod
    def draw(cls, labels: Tensor, shots: Tensor, k: int, draws: int, rng: torch.Generator) -> Self:
        tasks = [support for support, _ in ClassSampler(labels[shots]).tasks(k, draws, rng)]
        return cls(dense(labels), shots, torch.stack(tasks))

    @torch.no_grad()
    def score(self, logits: Callable[[Tensor], Tensor]) -> Tensor:
        """Top-1 in % by class [C], of a function from some of `tasks` to every photo's logits [tasks, N, C]."""
        right = torch.zeros(len(self.labels))
        for tasks in self.tasks.split(_TASKS_AT_ONCE):
            hits = logits(tasks).argmax(-1) == self.labels
            right += hits.scatter(1, self.shots[tasks].flatten(1), False).sum(0)
        queries = len(self.tasks) * (self.labels.bincount() - self.tasks.shape[2])
        return 100 * self.labels.bincount(right.double()) / queries

    def accuracies(self, features: Tensor, metric: Metric, synthetic: Features | None = None) -> Tensor:
        """`score` in one embedding [N, D]. Each kind of `synthetic` is [S, m, D], made from the shots."""
        k = self.tasks.shape[2]
        sums = {kind: x[:, : per_shot(x.shape[1], k)].sum(1) for kind, x in (synthetic or {}).items()}

        def logits(tasks: Tensor) -> Tensor:
            return classify(features, features[self.shots[tasks]], metric, {kind: x[tasks] for kind, x in sums.items()})

        return self.score(logits)


def one_shot_accuracy(features: Tensor, labels: Tensor, draws: int = 200) -> float:
    """The mean over a fixed set of draws, so that two sets of features meet the same tasks."""
    tasks = ValidationTasks.draw(labels, torch.arange(len(labels)), 1, draws, stream("one shot"))
    return float(tasks.accuracies(features, Metric()).mean())


def is_clear_gain(gains: Tensor) -> bool:
    """Whether paired gains by class [C] are over two standard errors.

    Those are taken over classes, because all tasks share the classes, and a choice must hold for other ones.
    """
    return bool(gains.mean() > 2 * gains.std() / math.sqrt(len(gains)))


def choose_synthetic_weights(
    accuracies: Callable[[Metric], Tensor], metric: Metric, kinds: Iterable[str]
) -> tuple[Metric, float]:
    """Coordinate ascent from no synthetic image, which stands unless the gain is clear. Also gives the top-1."""
    plain, known = replace(metric, synthetic=dict.fromkeys(kinds, 0.0)), {}

    def score(candidate: Metric) -> Tensor:
        used = tuple((kind, weight) for kind, weight in candidate.synthetic.items() if weight)
        key = (used, used and candidate.synthetic_centring)
        if key not in known:
            known[key] = accuracies(candidate)
        return known[key]

    def best(candidates: list[Metric]) -> Metric:
        return max(candidates, key=lambda candidate: float(score(candidate).mean()))

    chosen = plain
    for _ in range(min(2, len(plain.synthetic))):
        for kind in plain.synthetic:
            chosen = best([replace(chosen, synthetic={**chosen.synthetic, kind: weight}) for weight in _WEIGHTS])
        chosen = best([replace(chosen, synthetic_centring=centring) for centring in _CENTRINGS])
    chosen = chosen if is_clear_gain(score(chosen) - score(plain)) else plain
    return chosen, float(score(chosen).mean())
