"""Measures of generated images."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pipeline_lib.evaluation.distributions import frechet_distance, inception_score, kernel_distance
from pipeline_lib.evaluation.judges import Judges, view_errors
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.randomness import uniform
from pipeline_lib.recognition.prototypes import accuracy
from pipeline_lib.synthesis.bowtie import Bowtie, draw_noise
from pipeline_lib.training.compute import Compute

Measured = Mapping[str, Tensor]
"""What `FidNetwork.measure` gives."""


def realism(fakes: Measured, train: Measured, test: Measured, rng: torch.Generator) -> dict[str, float]:
    """Each score has a floor (for IS, a ceiling), with real training photos in the fakes' place."""
    return {
        "n": len(test["features"]),
        "fid": frechet_distance(fakes["features"], test["features"]),
        "fid_floor": frechet_distance(train["features"], test["features"]),
        "kid": kernel_distance(fakes["features"], test["features"]),
        "kid_floor": kernel_distance(train["features"], test["features"]),
        "is": inception_score(fakes["logits"], rng),
        "is_real": inception_score(train["logits"], rng),
    }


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
        noise = draw_noise(len(labels[-1]), rng)
        images.append(bowtie.paint(compute, shots[labels[-1]], angles_to_rotations(asked[-1]), noise))
    evidence = judges.examine(torch.cat(images), compute, "judging")
    return {
        "class_consistency": accuracy(judges.class_scores(evidence), torch.cat(labels)),
        "n": len(evidence.pooled),
        "view": view_errors(judges.azimuths_deg(evidence), torch.cat(asked)),
    }
