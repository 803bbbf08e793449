"""How much generated images and mesh renders count in a prototype, and the features that they add."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline_lib.geometry.views import Views
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.prototypes import Roster, accuracy, prototypes
from pipeline_lib.synthesis.bowtie import Bowtie, draw_noise
from pipeline_lib.training.compute import Compute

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


def enrol(
    bowtie: Bowtie, real: Tensor, synthetic: dict[str, Tensor], weights: dict[str, float], compute: Compute
) -> dict[str, Tensor]:
    """The prototypes of the head and of its control, from the student's features [C, n, D]."""
    run = compute.exact().run
    extra = [(weights[kind], run(bowtie.head, features)) for kind, features in synthetic.items()]
    return {
        "head": prototypes(run(bowtie.head, real), extra),
        "control": prototypes(run(bowtie.control, real)),
    }
