"""Measures of generated images."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.evaluation.distributions import frechet_distance, inception_score, kernel_distance
from pipeline_lib.evaluation.judges import Judges, view_errors
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import uniform
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.training.compute import Compute

_DIVERSITY_PAIRS = 4

Measured = Mapping[str, Tensor]
"""What `FidNetwork.measure` gives."""


def realism(fakes: Measured, train: Measured, test: Measured, rng: torch.Generator) -> dict[str, float]:
    """Each score has a floor (for IS, a ceiling), with the real photos `train` in the fakes' place."""
    return {
        "n": len(test["features"]),
        "fid": frechet_distance(fakes["features"], test["features"]),
        "fid_floor": frechet_distance(train["features"], test["features"]),
        "kid": kernel_distance(fakes["features"], test["features"]),
        "kid_floor": kernel_distance(train["features"], test["features"]),
        "is": inception_score(fakes["logits"], rng),
        "is_real": inception_score(train["logits"], rng),
    }


def nearest_distance(features: Tensor, training: Tensor) -> float:
    """The median cosine distance to the nearest training photo. Well under test photos' own, it shows copying."""
    features = F.normalize(features.float())
    nearest = [(features @ F.normalize(part.float()).T).amax(1) for part in training.split(2048)]
    return float(1 - torch.stack(nearest).amax(0).median())


def pair_distance(first: Tensor, second: Tensor) -> float:
    return float(1 - F.cosine_similarity(first.float(), second.float()).mean())


def diversity(
    bowtie: Bowtie, shots: Tensor, views: Views, judges: Judges, compute: Compute, rng: torch.Generator
) -> dict[str, float]:
    """The judge's cosine distance between two fakes of one shot that differ in noise, or in noise and view."""
    shots = shots.repeat(_DIVERSITY_PAIRS, 1)
    view, other_view = views.typical(len(shots), rng), views.typical(len(shots), rng)
    first, second, turned = (
        judges.examine(bowtie.paint(compute, shots, rotations, rng), compute, "diversity").pooled
        for rotations in (view, view, other_view)
    )
    return {"noise": pair_distance(first, second), "noise_and_view": pair_distance(first, turned)}


def obedience(
    runs: Sequence[tuple[Bowtie, Tensor]],
    judges: Judges,
    azimuths: int,
    compute: Compute,
    rng: torch.Generator,
) -> dict[str, Any]:
    """Whether fakes show the class and the azimuth that were asked for.

    Each run is a bowtie and the student's features [C, D] of one shot per class. Each shot is turned
    through evenly spaced azimuths from a random start.
    """
    images, labels, asked = [], [], []
    for bowtie, shots in runs:
        labels.append(torch.arange(len(shots)).repeat_interleave(azimuths))
        asked.append((uniform(0, 360, len(shots), 1, rng=rng) + turntable_azimuths_deg(azimuths)).flatten() % 360)
        images.append(bowtie.paint(compute, shots[labels[-1]], angles_to_rotations(asked[-1]), rng))
    evidence = judges.examine(torch.cat(images), compute, "judging")
    right = judges.class_scores(evidence.pooled).argmax(1) == torch.cat(labels)
    by_class = 100 * right.view(len(runs), -1, azimuths).double().mean((0, 2))
    return {
        "class_consistency": float(by_class.mean()),
        "by_class": by_class.round().int().tolist(),
        "n": len(evidence.pooled),
        "view": view_errors(judges.azimuths_deg(evidence.layouts, compute), torch.cat(asked)),
    }
