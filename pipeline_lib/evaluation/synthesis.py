"""Scoring and drawing generated pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.randomness import spread, uniform
from pipeline_lib.core.storage import unnest
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation import metrics
from pipeline_lib.evaluation.references import References
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.geometry.views import Views
from pipeline_lib.synthesis.imagination import Imaginer

_SAMPLES_SHAPE, _TURNTABLES, _STYLES = (8, 12), 50, 8
_DIVERSITY_PAIRS = 4

Measured = Mapping[str, Tensor]
"""What `FidNetwork.measure` gives."""


def realism(fakes: Measured, others: Measured, targets: Measured, rng: torch.Generator) -> dict[str, float]:
    """Of fakes against real `targets`. Each score has a floor (for IS, a ceiling), with real `others` instead."""
    return {
        "n": len(targets["features"]),
        "fid": metrics.frechet_distance(fakes["features"], targets["features"]),
        "fid_floor": metrics.frechet_distance(others["features"], targets["features"]),
        "kid": metrics.kernel_distance(fakes["features"], targets["features"]),
        "kid_floor": metrics.kernel_distance(others["features"], targets["features"]),
        "is": metrics.inception_score(fakes["logits"], rng),
        "is_real": metrics.inception_score(others["logits"], rng),
    }


@dataclass(frozen=True)
class SynthesisEvaluation:
    data: Prepared
    references: References
    views: Views
    """Of base training photos, if the generator knows what an angle means."""
    azimuths: int
    rng: torch.Generator

    def base_realism(self, imaginer: Imaginer) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Scores and sheets of one fake for each of some base training photos, at another photo's camera."""
        references, reals, compute = self.references, self.references.reals, imaginer.compute
        photos = self.data.low[reals["train/rows"]]
        fakes = imaginer.views(photos, self.views.typical(len(photos), self.rng)[:, None])[:, 0]
        measured, some = references.inception.measure(fakes, compute, "fakes"), fakes[: len(reals["dino/test"])]
        dino, judged = references.dino.measure(some, compute, "fakes"), references.judges.encode(some, compute, "fakes")
        scores = realism(measured, unnest("train", reals), unnest("test", reals), self.rng) | {
            "dino_fd": metrics.frechet_distance(dino["features"], reals["dino/test"]),
            "dino_fd_floor": metrics.frechet_distance(reals["dino/train"], reals["dino/test"]),
            "nearest_training_photo": metrics.nearest_distance(judged.pooled, reals["training"]),
        }
        shown = torch.arange(math.prod(_SAMPLES_SHAPE)).view(_SAMPLES_SHAPE) % len(photos)
        return scores, {"samples": fakes[shown], "crops": photos[shown]}

    def novel_realism(self, imaginer: Imaginer, k: int) -> dict[str, float]:
        """As in FBNet's table 2: one fake for each shot of the first trial, against those shots."""
        shots, reals = self.data.low[self.data.shots(0, k).flatten()], self.references.reals
        fakes = imaginer.views(shots, self.views.typical(len(shots), self.rng)[:, None])[:, 0]
        measured = self.references.inception.measure(fakes, imaginer.compute, "novel fakes")
        return realism(measured, unnest(f"others_k{k}", reals), unnest(f"shots_k{k}", reals), self.rng)

    def consistency(self, imaginers: Sequence[Imaginer]) -> dict[str, Any]:
        """Whether fakes show the class and the azimuth that were asked for. Each trial has its own of `imaginers`.

        Each class's one shot is turned through evenly spaced azimuths from a random start.
        """
        judges, compute, images, asked = self.references.judges, imaginers[0].compute, [], []
        for trial, imaginer in enumerate(imaginers):
            shots = self.data.low[self.data.shots(trial, 1)[:, 0]]
            asked.append((uniform(0, 360, len(shots), 1, rng=self.rng) + turntable_azimuths_deg(self.azimuths)) % 360)
            images.append(imaginer.views(shots, angles_to_rotations(asked[-1])))
        labels = torch.arange(len(shots)).repeat_interleave(self.azimuths).repeat(len(imaginers))
        seen = judges.encode(torch.cat(images).flatten(0, 1), compute, "judging")
        by_class = metrics.class_consistency(judges.class_scores(seen.pooled), labels)
        view = metrics.view_errors(judges.azimuths_deg(seen.layouts, compute), torch.cat(asked).flatten())
        return {
            "class_consistency": float(by_class.mean()),
            "by_class": by_class.round().int().tolist(),
            "n": len(labels),
            "view": view if self.references.on_real_photos["view"] else None,
        }

    def diversity(self, imaginer: Imaginer) -> dict[str, float]:
        """The judge's cosine distance between two fakes of one shot that differ in noise, or in noise and view."""
        shots = self.data.low[self.data.shots(0, 1)[:, 0]]
        view, other = self.views.typical(2 * len(shots) * _DIVERSITY_PAIRS, self.rng).view(2, len(shots), -1, 3, 3)
        fakes = (imaginer.views(shots, rotations, seed=seed) for seed, rotations in enumerate((view, view, other)))
        first, second, turned = (
            self.references.judges.encode(x.flatten(0, 1), imaginer.compute, "diversity").pooled for x in fakes
        )
        return {"noise": metrics.pair_distance(first, second), "noise_and_view": metrics.pair_distance(first, turned)}

    def turntables(self, imaginer: Imaginer) -> tuple[list[str], dict[str, Tensor]]:
        """The classes that are shown, their turntables, and a sheet of mixed styles (FBNet's figure 5)."""
        rows = spread(self.data.shots(0, 1)[:, 0], _TURNTABLES)
        shots, rotations = self.data.low[rows], angles_to_rotations(turntable_azimuths_deg(self.azimuths))
        turned = imaginer.views(shots, rotations.expand(len(shots), -1, -1, -1))

        few = spread(shots, _STYLES)
        shapes, styles = few[torch.cartesian_prod(*[torch.arange(len(few))] * 2)].unbind(1)
        mixed = imaginer.views(shapes, angles_to_rotations(torch.full((len(shapes), 1), 70.0)), styles)
        sheet = F.pad(mixed.view(len(few), *few.shape), [0] * 6 + [1, 0] * 2, value=255)
        sheet[0, 1:] = sheet[1:, 0] = few
        names = self.data.classes.name[self.data.labels[rows].numpy()].tolist()
        return names, {"turntables": torch.cat([shots[:, None], turned], dim=1), "styles": sheet}
