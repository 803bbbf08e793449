"""Scoring and drawing generated pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pictures import degree_heads, save_sheet, tiled
from pipeline_lib.core.randomness import spread, stream, uniform
from pipeline_lib.core.storage import unnest
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation import metrics
from pipeline_lib.evaluation.references import References
from pipeline_lib.evaluation.sheets import CELL_PX, names_of, photos_of
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.geometry.views import Views
from pipeline_lib.synthesis.imagination import Crops, Imaginer

_SAMPLES_SHAPE, _TURNTABLES, _STYLES = (8, 12), 50, 6
_FRAMES_PER_AZIMUTH, _SHEET_AZIMUTHS = 3, 12
_DIVERSITY_PAIRS = 2

Measured = Mapping[str, Tensor]
"""What `FidNetwork.measure` gives."""


def realism(fakes: Measured, others: Measured, targets: Measured, rng: torch.Generator) -> dict[str, Any]:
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
    crops: Crops
    references: References
    views: Views
    """Of base training photos, if the generator knows what an angle means."""
    azimuths: int
    seed: int
    """Every generator is asked for the same views."""

    def base_realism(self, imaginer: Imaginer) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Scores and sheets of one fake for each of some base training photos, at another photo's camera."""
        references, reals, compute = self.references, self.references.reals, imaginer.compute
        rows, rng = reals["train/rows"], stream(self.seed, "realism")
        fakes = imaginer.views(self.crops, rows, self.views.typical(len(rows), rng)[:, None])[:, 0]
        measured, some = references.inception.measure(fakes, compute, "fakes"), fakes[: len(reals["dino/test"])]
        dino, judged = references.dino.measure(some, compute, "fakes"), references.judges.encode(some, compute, "fakes")
        scores = realism(measured, unnest("train", reals), unnest("test", reals), rng) | {
            "dino_fd": metrics.frechet_distance(dino["features"], reals["dino/test"]),
            "dino_fd_floor": metrics.frechet_distance(reals["dino/train"], reals["dino/test"]),
            "nearest_training_photo": metrics.nearest_distance(judged.pooled, reals["training"]),
        }
        shown = torch.arange(math.prod(_SAMPLES_SHAPE)).view(_SAMPLES_SHAPE) % len(rows)
        return scores, {"samples": fakes[shown], "crops": self.data.low[rows[shown]]}

    def novel_realism(self, imaginer: Imaginer, k: int) -> dict[str, Any]:
        """As in FBNet's table 2: one fake for each shot of the first trial, against those shots."""
        shots, reals, rng = self.data.shots(0, k).flatten(), self.references.reals, stream(self.seed, "novel", k)
        fakes = imaginer.views(self.crops, shots, self.views.typical(len(shots), rng)[:, None])[:, 0]
        measured = self.references.inception.measure(fakes, imaginer.compute, "novel fakes")
        return realism(measured, unnest(f"others_k{k}", reals), unnest(f"shots_k{k}", reals), rng)

    def consistency(self, imaginers: Sequence[Imaginer]) -> dict[str, Any]:
        """Whether fakes show the class and the azimuth that were asked for. Each trial has its own of `imaginers`.

        Each class's one shot is turned through evenly spaced azimuths from a random start.
        """
        judges, compute, images, asked = self.references.judges, imaginers[0].compute, [], []
        for trial, imaginer in enumerate(imaginers):
            shots, rng = self.data.shots(trial, 1)[:, 0], stream(self.seed, "consistency", trial)
            asked.append((uniform(0, 360, len(shots), 1, rng=rng) + turntable_azimuths_deg(self.azimuths)) % 360)
            images.append(imaginer.views(self.crops, shots, angles_to_rotations(asked[-1]), level=True))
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
        shots, rng = self.data.shots(0, 1)[:, 0], stream(self.seed, "diversity")
        view, other = self.views.typical(2 * len(shots) * _DIVERSITY_PAIRS, rng).view(2, len(shots), -1, 3, 3)
        fakes = (
            imaginer.views(self.crops, shots, rotations, seed=seed)
            for seed, rotations in enumerate((view, view, other))
        )
        first, second, turned = (
            self.references.judges.encode(x.flatten(0, 1), imaginer.compute, "diversity").pooled for x in fakes
        )
        return {"noise": metrics.pair_distance(first, second), "noise_and_view": metrics.pair_distance(first, turned)}

    def save_turntables(self, imaginer: Imaginer, folder: Path) -> list[str]:
        """A sheet, and all frames in one picture for the report's viewer. Returns the classes that are shown."""
        rows = spread(self.data.shots(0, 1)[:, 0], _TURNTABLES)
        azimuths, photos = turntable_azimuths_deg(_FRAMES_PER_AZIMUTH * self.azimuths), photos_of(self.data, rows)
        rotations = angles_to_rotations(azimuths).expand(len(rows), -1, -1, -1)
        frames = torch.stack([x.pictures for x in imaginer.turn(self.crops, rows, rotations, CELL_PX, level=True)])
        started = frames.roll(-len(azimuths) // 6, 1)  # at three quarters, the most telling view
        tiled(torch.cat([photos[:, None], started], dim=1)).save(folder / "frames.jpg", quality=95)

        names, step = names_of(self.data, rows), max(1, len(azimuths) // _SHEET_AZIMUTHS)
        sheet = torch.cat([photos[:, None], frames[:, ::step]], dim=1)
        save_sheet(sheet, folder / "turntables.png", names, ["Photo", *degree_heads(azimuths[::step])])
        return names

    def save_styles(self, imaginer: Imaginer, path: Path) -> None:
        """FBNet's figure 5."""
        rows, view = spread(self.data.shots(0, 1), _STYLES), angles_to_rotations(torch.tensor([70.0]))
        scenes = (imaginer.scene(self.crops[x], CELL_PX, style=self.crops[y]) for x in rows for y in rows)
        mixed = torch.cat([imaginer.frames(scene.levelled(), view).pictures for scene in scenes])
        sheet = F.pad(mixed.unflatten(0, (len(rows), -1)), [0] * 6 + [1, 0] * 2, value=255)
        sheet[0, 1:] = sheet[1:, 0] = photos_of(self.data, rows[:, 0])
        save_sheet(sheet, path, ["", *names_of(self.data, rows[:, 0])], ["Shape", *["Colours"] * len(rows)])
