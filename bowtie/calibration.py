"""What can be learned about a model's answers by holding out its own photos and classes."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from scipy.stats import binomtest
from torch import Tensor

from bowtie.gallery import Gallery, Settings
from bowtie.matching import Matcher
from pipeline_lib.recognition.prototypes import accuracy

DEFAULTS = Settings(temperature=13.0, unknown_below=0.38)
"""For a model with too few photos to calibrate itself. benchmarks/own_photos.py derives them from CUB's
validation classes."""

_CLASSES_TO_COMPARE = 5
_MAX_ROUNDS = 20
_DEFAULTS_WORTH_PHOTOS = 20
_FALSE_ALARM_COST = 4
"""Calling a known class "none of these" is taken to be this much worse than missing a stranger."""


def first_settings(gallery: Gallery) -> Settings:
    """The defaults, with a higher threshold if even different classes look alike.

    With its class held out, each photo is a stranger. A quarter of these should be "none of these".
    """
    if len(gallery.counts) < _CLASSES_TO_COMPARE:
        return DEFAULTS
    strangers = _as_strangers(Matcher(gallery, DEFAULTS).familiarities(gallery.as_queries()), gallery.labels)
    return replace(DEFAULTS, unknown_below=max(DEFAULTS.unknown_below, float(strangers.quantile(0.25))))


def _as_strangers(familiarities: Tensor, labels: Tensor) -> Tensor:
    return familiarities.scatter(1, labels[:, None], -1).amax(1)


@dataclass(frozen=True)
class Rehearsal:
    """Answers for photos that were left out, one from each class at a time."""

    similarities: Tensor
    familiarities: Tensor
    labels: Tensor

    @classmethod
    def run(cls, gallery: Gallery, settings: Settings) -> Self | None:
        """None unless there are two classes, and one has a photo to spare."""
        labels = gallery.labels
        counts = labels.bincount()
        if len(counts) < 2 or counts.max() < 2:
            return None
        ranks = labels.argsort(stable=True).argsort() - (counts.cumsum(0) - counts)[labels]
        rounds = []
        for rank in range(min(int(counts.max()), _MAX_ROUNDS)):
            out = (ranks == rank) & (counts[labels] > 1)
            matcher, queries = (
                Matcher(gallery[(~out).nonzero()[:, 0]], settings),
                gallery[out.nonzero()[:, 0]].as_queries(),
            )
            rounds.append((matcher.similarities(queries), matcher.familiarities(queries), labels[out]))
        return cls(*map(torch.cat, zip(*rounds, strict=True)))

    @property
    def correct(self) -> Tensor:
        return self.similarities.argmax(1) == self.labels

    @property
    def top1(self) -> float:
        return accuracy(self.similarities, self.labels)

    def beats(self, other: Self) -> bool:
        """By a one-sided sign test at 5%, on the same photos."""
        wins, losses = int((self.correct & ~other.correct).sum()), int((~self.correct & other.correct).sum())
        return wins > losses and bool(binomtest(wins, wins + losses, alternative="greater").pvalue < 0.05)

    def best_temperature(self, prior: float) -> float:
        """The most probable temperature, under a log-normal prior."""
        offsets = torch.linspace(-2, 2, 81)
        costs = [
            torch.nn.functional.cross_entropy(
                prior * math.exp(offset) * self.similarities, self.labels, reduction="sum"
            )
            for offset in offsets
        ]
        return prior * math.exp(offsets[(torch.stack(costs) + (offsets / 0.4).square() / 2).argmin()])

    def best_threshold(self) -> float:
        """Each photo counts once as known, and once, with its whole class held out, as a stranger."""
        known = self.familiarities.amax(1)
        strangers = _as_strangers(self.familiarities, self.labels)
        thresholds = torch.linspace(0, 1, 201)[:, None]
        costs = _FALSE_ALARM_COST * (known < thresholds).sum(1) + (strangers >= thresholds).sum(1)
        return float(thresholds[costs == costs.min()].median())

    def calibrate(self, settings: Settings) -> Settings:
        trust = len(self.labels) / (len(self.labels) + _DEFAULTS_WORTH_PHOTOS)
        threshold = trust * self.best_threshold() + (1 - trust) * settings.unknown_below
        return replace(settings, temperature=self.best_temperature(settings.temperature), unknown_below=threshold)
