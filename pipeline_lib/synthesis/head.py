"""FBNet's embedding P, and the recogniser that it makes with the few-shot learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.fewshot.learner import classify
from pipeline_lib.fewshot.settings import Metric
from pipeline_lib.fewshot.validation import ValidationTasks, choose_synthetic_weights

_STRENGTHS = (0.0, 0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class HeadSettings:
    strength: float = 1.0
    """Scales all that the head has learned: a long run fits base classes more closely than unseen ones like."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """Of each kind of synthetic image, against 1 for a class's real photos."""
    centring: float = 1.0
    """The share of a kind's common offset that is removed."""
    validation_top1: float | None = None


class Head(nn.Module):
    """The paper's three layers, as a residual that starts at zero so as to keep the student's metric."""

    def __init__(self, width: int, rule: str, context: bool) -> None:
        super().__init__()
        self.rule = rule
        self.layers = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.ReLU(), _zero_linear(width)
        )
        self.context = _zero_linear(width) if context else None

    def forward(self, features: Tensor, strength: float = 1.0) -> Tensor:
        """Unit embeddings of the student's features [..., D]. Padding stays zero."""
        return F.normalize(features + strength * self.layers(features).float(), dim=-1) * features.any(-1, True)

    def logits(self, queries: Tensor, shots: Tensor, synthetic: Mapping[str, Tensor], settings: HeadSettings) -> Tensor:
        """[Q, C], from the student's features of queries [Q, D] and of stacked sets [C, n, D]."""
        embed = partial(self.forward, strength=settings.strength)
        embedded = {kind: embed(x) for kind, x in synthetic.items() if settings.weights.get(kind)}
        metric = replace(
            self._metric(settings.strength), synthetic=settings.weights, synthetic_centring=settings.centring
        )
        return classify(embed(queries), embed(shots), metric, embedded)

    @torch.no_grad()
    def choose_settings(
        self, tasks: ValidationTasks, features: Tensor, synthetic: Mapping[str, Tensor]
    ) -> HeadSettings:
        """First the strength, then the synthetic images' weights. Ties go to the weaker head."""
        plain = {x: tasks.accuracies(self(features, x), self._metric(x)).mean() for x in _STRENGTHS}
        strength = max(plain, key=lambda x: float(plain[x]))
        embedded = {kind: self(x, strength) for kind, x in synthetic.items()}
        accuracies = partial(tasks.accuracies, self(features, strength), synthetic=embedded)
        metric, top1 = choose_synthetic_weights(accuracies, self._metric(strength), synthetic)
        return HeadSettings(strength, metric.synthetic, metric.synthetic_centring, top1)

    def _metric(self, strength: float) -> Metric:
        layer: Any = self.context
        return Metric(rule=self.rule, context=layer and (lambda read: strength * layer(read)))


def _zero_linear(width: int) -> nn.Linear:
    layer = nn.Linear(width, width, bias=False)
    nn.init.zeros_(layer.weight)
    return layer
