"""What the shots can say about their own classifier, when each is left out and when its whole class is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.labels import accuracy
from pipeline_lib.core.randomness import spread
from pipeline_lib.fewshot.learner import Classifier, gate_is_sure
from pipeline_lib.fewshot.settings import Settings
from pipeline_lib.fewshot.support import Features, Shots

MAX_ROUNDS, MAX_QUERIES = 20, 2000
"""These keep the work linear in the number of photos."""

_CLASSES_TO_COMPARE = 4
_DEFAULTS_WORTH_PHOTOS = 2
_TEMPERATURE_SPREAD = 0.4
_OUTWEIGHED = 0.25
"""The weight of the gate's embedding under which it must be surer."""


class _Aim(NamedTuple):
    known: float
    """The most of the left-out photos that may fall under the threshold. New ones meet a shot more, and fare better."""
    strangers: float
    """The share of strangers that fall under it, where there is no photo to leave out."""


_FINAL, _GATE = _Aim(0.11, 0.3), _Aim(0.2, 0.5)


class _Scores(NamedTuple):
    similarities: Tensor
    known: Tensor
    """[Q]: the familiarity with all classes."""
    stranger: Tensor
    """[Q]: and without the photo's own."""


@dataclass(frozen=True)
class LeaveOneOut:
    top1: float
    tested: int


def calibrate(
    shots: Shots, queries: Features, copies: Tensor, defaults: Settings
) -> tuple[Settings, LeaveOneOut | None]:
    """Fit each temperature, and each threshold for "none of these".

    `queries` are the same photos as they would be asked about. Near-copies share a number in `copies` [N], and are
    left out together. Leaving out needs two classes, and one with a photo to spare.
    """
    rounds = list(_leave_out(shots.labels, copies))
    is_held_out = bool(rounds)
    rounds = rounds or [(torch.arange(len(copies)), spread(_representatives(copies), MAX_QUERIES))]
    labels = shots.labels[torch.cat([asked for _, asked in rounds])]
    by_round = []
    for kept, asked in rounds:
        classifier, features = Classifier(shots[kept], defaults), {name: x[asked] for name, x in queries.items()}
        tiers = [classifier, classifier.gate] if classifier.gate else [classifier]
        by_round.append([_score(tier, features, shots.labels[asked]) for tier in tiers])
    final, *gated = (_Scores(*map(torch.cat, zip(*tier, strict=True))) for tier in zip(*by_round, strict=True))

    settings = replace(defaults, unknown_below=_threshold(final, defaults, _FINAL, is_held_out))
    early, similarities = torch.zeros(len(labels), dtype=torch.bool), final.similarities
    if defaults.gate:
        gate = replace(defaults.gate, unknown_below=_threshold(gated[0], defaults.gate, _GATE, is_held_out))
        # The gate may be less sure where its prototypes are good, and where names and other embeddings add little.
        usual_shots = float(shots.counts.median().clamp(max=5))
        margin = defaults.gate_margin * (1 if classifier.named else 0.5) / usual_shots**0.25
        margin *= max(1, _OUTWEIGHED / sum(classifier.weights[name] for name in gate.metrics))
        settings = replace(settings, gate=gate, gate_margin=margin)
        early = gate_is_sure(gated[0].similarities, gated[0].known, settings)
        similarities = gated[0].similarities.where(early[:, None], similarities)
    if not is_held_out:
        return settings, None

    if settings.gate:
        temperature = best_temperature(similarities[early], labels[early], settings.gate.temperature)
        settings = replace(settings, gate=replace(settings.gate, temperature=temperature))
    temperature = best_temperature(similarities[~early], labels[~early], settings.temperature)
    return replace(settings, temperature=temperature), LeaveOneOut(accuracy(similarities, labels), len(labels))


def _representatives(copies: Tensor) -> Tensor:
    """The first of each set of near-copies."""
    rows = torch.arange(len(copies))
    first = rows.new_zeros(int(copies.max()) + 1).scatter_reduce(0, copies, rows, "amin", include_self=False)
    return rows[first[copies] == rows]


def _leave_out(labels: Tensor, copies: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The rows to learn from and to ask about, with one photo of each class left out at a time."""
    rows = _representatives(copies)
    counts, budget = labels[rows].bincount(), MAX_QUERIES
    ranks = labels[rows].argsort(stable=True).argsort() - (counts.cumsum(0) - counts)[labels[rows]]
    for rank in range(min(int(counts.max()), MAX_ROUNDS) if len(counts) > 1 else 0):
        asked = spread(rows[(ranks == rank) & (counts[labels[rows]] > 1)], budget)
        if len(asked):
            budget -= len(asked)
            yield (~torch.isin(copies, copies[asked])).nonzero()[:, 0], asked


def _score(classifier: Classifier, queries: Features, labels: Tensor) -> _Scores:
    familiarities = classifier.familiarities(queries)
    strangers = familiarities.scatter(1, labels[:, None], -1).amax(1)
    return _Scores(classifier.similarities(queries), familiarities.amax(1), strangers)


def _threshold(scores: _Scores, defaults: Settings, aim: _Aim, is_held_out: bool) -> float:
    """The default, raised if even different classes look alike, and then moved as the left-out photos say."""
    prior = defaults.unknown_below
    if scores.similarities.shape[1] >= _CLASSES_TO_COMPARE:
        prior = max(prior, float(scores.stranger.quantile(aim.strangers)))
    if not is_held_out:
        return prior
    trust = len(scores.known) / (len(scores.known) + _DEFAULTS_WORTH_PHOTOS)
    return trust * best_threshold(scores.known, scores.stranger, aim.known) + (1 - trust) * prior


def best_threshold(known: Tensor, strangers: Tensor, most_flagged: float) -> float:
    """The one with the fewest errors, of those that flag no more than a share `most_flagged` of new known photos."""
    ordered = known.sort().values
    highest = float(ordered[max(0, math.floor(most_flagged * (len(known) + 1)) - 1)])
    thresholds = torch.linspace(min(0.0, highest), highest, 201)[:, None]
    errors = (known < thresholds).sum(1) + (strangers >= thresholds).sum(1)
    return float(thresholds[errors == errors.min()].median())


def best_temperature(similarities: Tensor, labels: Tensor, prior: float) -> float:
    """The most probable temperature, under a log-normal prior."""
    offsets = torch.linspace(-2, 2, 81)
    costs = [F.cross_entropy(prior * math.exp(offset) * similarities, labels, reduction="sum") for offset in offsets]
    return prior * math.exp(offsets[(torch.stack(costs) + (offsets / _TEMPERATURE_SPREAD).square() / 2).argmin()])
