"""The one learner: features of shots in, a classifier out.

Training, validation, the test scores and `enroll` all come here. No query affects another's answer.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline_lib.fewshot.comparison import Comparison
from pipeline_lib.fewshot.names import NamedClasses
from pipeline_lib.fewshot.settings import Metric, Settings
from pipeline_lib.fewshot.support import Features, Shots

_NOMINAL_TEMPERATURE = 20.0
"""Turns similarities into logits and back, where the two are mixed."""
_NAME_FAMILIARITY = 2.5
"""What a name's cosine counts for in a class's familiarity, against 1 for its photos'."""
_ONLY = "features"
_PLAIN = Metric()


class Answers(NamedTuple):
    logits: Tensor
    """[Q, C]"""
    familiarity: Tensor
    """[Q]: of the most familiar class."""
    early: Tensor
    """[Q], boolean: whether the gate gave the answer."""


class Classifier:
    def __init__(self, shots: Shots, settings: Settings) -> None:
        self.settings, self._labels = settings, shots.labels
        self.gate: Classifier | None = Classifier(shots, settings.gate) if settings.gate else None
        metrics = {name: metric for name, metric in settings.metrics.items() if metric.weight}
        self.own_kind = None
        """[C], boolean: the classes that a specialist may tell apart."""
        if any(metric.specialist for metric in metrics.values()):
            typicality = torch.ones_like(shots.shares) if shots.typicality is None else shots.typicality
            self.own_kind = shots.support(typicality[:, None]).means[:, 0] >= 0
            metrics = {name: x for name, x in metrics.items() if not x.specialist or self.own_kind.sum() > 1}
        self.comparisons = {name: Comparison(name, shots, metric) for name, metric in metrics.items()}
        self.weights = _general_weights(self.comparisons)

        # The mean of more photos is nearer to every query. Without this, the best-stocked class would win ties.
        noise = (1 + (1 / settings.likeness - 1) / shots.counts[..., None, :]).sqrt()
        self._fairness = noise / noise.mean(-1, keepdim=True)
        self.named: list[NamedClasses] = []
        if settings.names and shots.names is not None:
            self.named = NamedClasses.fit(shots, shots.features[settings.names], self._embed(shots.features))

    def answer(self, queries: Features) -> Answers:
        """If the gate is sure of every query, no other embedding of them is looked up."""
        if not self.gate:
            logits, familiarity = self.logits(queries), self.familiarities(queries).amax(1)
            return Answers(logits, familiarity, torch.zeros(len(logits), dtype=torch.bool))
        quick = self.gate.answer(queries)
        sure = gate_is_sure(quick.logits / self.gate.settings.temperature, quick.familiarity, self.settings)
        if sure.all():
            return quick._replace(early=sure)
        logits, familiarity = self.logits(queries), self.familiarities(queries).amax(1)
        return Answers(quick.logits.where(sure[:, None], logits), quick.familiarity.where(sure, familiarity), sure)

    def logits(self, queries: Features) -> Tensor:
        """[..., Q, C], without the gate."""
        return self.settings.temperature * self.similarities(queries)

    def similarities(self, queries: Features) -> Tensor:
        found = {name: x.similarities(queries[name]) * self._fairness for name, x in self.comparisons.items()}
        total = self._general_mean(found)
        for name, comparison in self.comparisons.items():
            if comparison.metric.specialist and self.own_kind is not None:
                classes = self.own_kind.nonzero()[:, 0]
                total = rerank(total, classes, total.lerp(found[name], comparison.metric.weight)[:, classes])
        if self.named and self.settings.names:
            embedded, photos = self._embed(queries), queries[self.settings.names]
            for block in self.named:
                by_name = block.logits(photos, embedded) / _NOMINAL_TEMPERATURE
                total = rerank(total, block.classes, by_name + self.settings.shot_share * total[:, block.classes])
        return total

    def familiarities(self, queries: Features) -> Tensor:
        """[Q, C], from about 0 to 1. "None of these" rests on them."""
        general = {name: x for name, x in self.comparisons.items() if not x.metric.specialist}
        total = self._fairness * self._general_mean({key: x.familiarities(queries[key]) for key, x in general.items()})
        for block in self.named:
            total[:, block.classes] += _NAME_FAMILIARITY * block.surplus(queries[self.settings.names or ""])
        return total

    def nearest_shot(self, query: Features, label: int) -> int:
        """The row of the class's shot that is most like the one query."""
        rows = (self._labels == label).nonzero()[:, 0]
        cosines = {name: x.unit_members[rows] @ x.embed(query[name])[0] for name, x in self.comparisons.items()}
        return int(rows[self._general_mean(cosines).argmax()])

    def _general_mean(self, values: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([weight * values[name] for name, weight in self.weights.items()]).sum(0)

    def _embed(self, features: Features) -> Tensor:
        parts = [comparison.embed(features[name]) for name, comparison in self.comparisons.items()]
        return torch.cat(parts, dim=-1) / len(parts) ** 0.5


def _general_weights(comparisons: Mapping[str, Comparison]) -> dict[str, float]:
    """An embedding in which the classes bunch together counts for less: it sorts them by something else, like pose."""
    weights = {name: x.metric.weight for name, x in comparisons.items() if not x.metric.specialist}
    if len(weights) < 2:
        return weights
    merits = {name: weight / comparisons[name].bunching() ** 2 for name, weight in weights.items()}
    return {name: merit / sum(merits.values()) for name, merit in merits.items()}


def rerank(similarities: Tensor, classes: Tensor, among: Tensor) -> Tensor:
    """Let `among` [Q, M] share out the probability that `similarities` [Q, C] give these classes together."""
    had, has = ((_NOMINAL_TEMPERATURE * x).logsumexp(1, keepdim=True) for x in (similarities[:, classes], among))
    return similarities.index_copy(1, classes, among + (had - has) / _NOMINAL_TEMPERATURE)


def gate_is_sure(similarities: Tensor, familiarity: Tensor, settings: Settings) -> Tensor:
    """[Q], from the gate's own similarities and familiarity."""
    assert settings.gate
    best = similarities.topk(min(2, similarities.shape[1])).values
    is_familiar = familiarity >= max(settings.unknown_below, settings.gate.unknown_below)
    return (best[:, 0] - best[:, -1] > settings.gate_margin) & is_familiar


def classify(queries: Tensor, shots: Tensor, metric: Metric = _PLAIN, synthetic: Features | None = None) -> Tensor:
    """Logits [..., Q, C] in one embedding. `shots`, and each kind of `synthetic` images, are stacked [..., C, n, D]."""
    (n_way, count), features = shots.shape[-3:-1], shots.flatten(-3, -2)
    labels = torch.arange(n_way, device=shots.device).repeat_interleave(count)
    made = {kind: {_ONLY: x.sum(-2).index_select(-2, labels)} for kind, x in (synthetic or {}).items()}
    with torch.autocast(shots.device.type, enabled=False):
        task = Shots({_ONLY: features}, labels, n_way, features.any(-1).to(features), made)
        return Classifier(task, Settings({_ONLY: metric})).logits({_ONLY: queries})
