"""How much the head, generated images and mesh renders count when classes are enrolled."""

from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.geometry.views import Views
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.prototypes import Roster, accuracy, one_shot_accuracy, prototypes
from pipeline_lib.synthesis.bowtie import Bowtie, Head, draw_noise
from pipeline_lib.training.compute import Compute

CANDIDATE_STRENGTHS = (0.0, 0.1, 0.25, 0.5, 1.0)
CANDIDATE_WEIGHTS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)


class Choice(NamedTuple):
    weights: dict[str, float]
    """Of each kind of synthetic image."""
    validation_gain: float


def describe_fakes(
    bowtie: Bowtie,
    student: Encoder,
    features: Tensor,
    count: int,
    views: Views,
    compute: Compute,
    rng: torch.Generator,
) -> Tensor:
    """The student's features [N, count, D] of fakes made from each of `features` [N, D], at typical views."""
    repeated = features.repeat_interleave(count, dim=0)
    inputs = repeated, views.typical(len(repeated), rng), draw_noise(len(repeated), rng)
    return compute.map(lambda *x: student(bowtie.imagine(*x)), *inputs, label="fakes").unflatten(0, (-1, count))


def choose_weights(
    real: Tensor, synthetic: dict[str, Tensor], labels: Tensor, k: int, draws: int, rng: torch.Generator
) -> Choice:
    """The weights that do best on k-shot tasks among validation classes. Ties go to the smaller weights.

    `real` is [N, D], and each kind of `synthetic` is [N, m, D], made from the same N photos.
    """
    roster = Roster(labels)
    grid = sorted(product(CANDIDATE_WEIGHTS, repeat=len(synthetic)), key=sum)
    scores = torch.zeros(len(grid), dtype=torch.float64)
    for support, queries in roster.tasks(k, draws, rng):
        extra, asked = [features[support].flatten(1, 2) for features in synthetic.values()], real[queries]
        for index, weights in enumerate(grid):
            classes = prototypes(real[support], zip(weights, extra, strict=True))
            scores[index] += accuracy(asked @ classes.T, roster.labels[queries]) / draws
    best = int(scores.argmax())
    return Choice(dict(zip(synthetic, grid[best], strict=True)), float(scores[best] - scores[0]))


def temper(head: Head, features: Tensor, strength: float, compute: Compute) -> Tensor:
    """The student's features, moved part of the way to where the head puts them."""
    return F.normalize(features.lerp(compute.exact().run(head, features), strength), dim=-1)


def choose_strength(head: Head, features: Tensor, labels: Tensor, compute: Compute) -> float:
    """The strength that does best on validation classes. A long run fits the head to base classes too closely."""
    return max(CANDIDATE_STRENGTHS, key=lambda x: one_shot_accuracy(temper(head, features, x, compute), labels))


def enrol(
    bowtie: Bowtie,
    real: Tensor,
    synthetic: dict[str, Tensor],
    weights: dict[str, float],
    strengths: dict[str, float],
    compute: Compute,
) -> dict[str, Tensor]:
    """The prototypes of the head and of its control, from the student's features [C, n, D]."""
    extra = [(weights[kind], temper(bowtie.head, x, strengths["head"], compute)) for kind, x in synthetic.items()]
    return {
        "head": prototypes(temper(bowtie.head, real, strengths["head"], compute), extra),
        "control": prototypes(temper(bowtie.control, real, strengths["control"], compute)),
    }
