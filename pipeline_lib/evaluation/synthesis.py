"""Scoring and drawing generated pictures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pictures import degree_heads, save_sheet, tiled
from pipeline_lib.core.randomness import spread, stream, uniform
from pipeline_lib.core.storage import unnest
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation import metrics
from pipeline_lib.evaluation.intervals import estimate, jackknife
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
    made, real, wanted = (x["features"] for x in (fakes, others, targets))
    count = len(wanted)
    found: dict[str, Any] = {
        "n": count,
        "fid": metrics.frechet_distance(made, wanted),
        "fid_ci95": jackknife(lambda x: metrics.frechet_distance(made[x], wanted[x]), count) if count > 2 else None,
        "fid_floor": metrics.frechet_distance(real, wanted),
        "kid": metrics.kernel_distance(made, wanted),
        "kid_floor": metrics.kernel_distance(real, wanted),
    }
    for name, measured in (("is", fakes), ("is_real", others)):
        scores = metrics.inception_scores(measured["logits"], rng)
        mean = estimate(pd.Series(scores)) if scores else {}
        found |= {name: mean.get("mean"), f"{name}_ci95": mean.get("ci95")}
    return found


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
    compute: Compute

    def _views(self, imaginer: Imaginer, rows: Tensor, rotations: Tensor, level: bool = False) -> list[Tensor]:
        """As the judges see them [N * V, 3, S, S]: the fakes and, if renders guided them, those renders."""
        parts = (
            [x.crops(imaginer.image_px) for x in ([frames] if frames.renders is None else [frames, frames.bare()])]
            for frames in imaginer.turn(self.crops, rows, rotations, level=level)
        )
        return [torch.cat(kind) for kind in zip(*parts, strict=True)]

    def base_fakes(self, imaginer: Imaginer) -> list[Tensor]:
        """One for each of some base training photos, at another photo's camera. Then any bare renders."""
        rows = self.references.reals["train/rows"]
        return self._views(imaginer, rows, self.views.typical(len(rows), stream(self.seed, "realism"))[:, None])

    def turned_shots(self, imaginers: Sequence[Imaginer]) -> list[Tensor]:
        """Each class's one shot at its azimuths, by each trial's own of `imaginers`. Then any bare renders."""
        trials = (
            self._views(x, self.data.shots(trial, 1)[:, 0], angles_to_rotations(self._azimuths_deg(trial)), level=True)
            for trial, x in enumerate(imaginers)
        )
        return [torch.cat(kind) for kind in zip(*trials, strict=True)]

    def _azimuths_deg(self, trial: int) -> Tensor:
        """[C, V], evenly spaced from a random start."""
        starts = uniform(0, 360, len(self.data.shots(trial, 1)), 1, rng=stream(self.seed, "consistency", trial))
        return (starts + turntable_azimuths_deg(self.azimuths)) % 360

    def base_realism(self, fakes: Tensor) -> dict[str, Any]:
        references, reals, compute = self.references, self.references.reals, self.compute
        measured, some = references.inception.measure(fakes, compute, "fakes"), fakes[: len(reals["dino/test"])]
        dino, judged = references.dino.measure(some, compute, "fakes"), references.judges.encode(some, compute, "fakes")
        return realism(measured, unnest("train", reals), unnest("test", reals), stream(self.seed, "splits")) | {
            "dino_fd": metrics.frechet_distance(dino["features"], reals["dino/test"]),
            "dino_fd_floor": metrics.frechet_distance(reals["dino/train"], reals["dino/test"]),
            "nearest_training_photo": metrics.nearest_distance(judged.pooled, reals["training"]),
        }

    def save_samples(self, fakes: Tensor, folder: Path) -> None:
        """Some of `base_fakes`, and their photos."""
        shown = torch.arange(math.prod(_SAMPLES_SHAPE)).view(_SAMPLES_SHAPE) % len(fakes)
        save_sheet(fakes[shown], folder / "samples.png")
        save_sheet(self.data.low[self.references.reals["train/rows"][shown]], folder / "crops.png")

    def novel_realism(self, imaginer: Imaginer, k: int) -> dict[str, Any]:
        """As in FBNet's table 2: one fake for each shot of the first trial, against those shots."""
        shots, reals, rng = self.data.shots(0, k).flatten(), self.references.reals, stream(self.seed, "novel", k)
        fakes = imaginer.views(self.crops, shots, self.views.typical(len(shots), rng)[:, None])[:, 0]
        measured = self.references.inception.measure(fakes, self.compute, "novel fakes")
        return realism(measured, unnest(f"others_k{k}", reals), unnest(f"shots_k{k}", reals), rng)

    def consistency(self, fakes: Tensor) -> dict[str, Any]:
        """Whether `turned_shots` show the class and the azimuth that were asked for."""
        judges, asked = self.references.judges, torch.stack([self._azimuths_deg(x) for x in self.data.trained_trials])
        labels = torch.arange(asked.shape[1])[:, None].expand_as(asked).flatten()
        seen = judges.encode(fakes, self.compute, "judging")
        scores = judges.class_scores(seen.pooled)
        azimuths = judges.azimuths_deg(seen.layouts, self.compute), asked.flatten()

        def over_trials(measure: Callable[..., Any], *values: Tensor) -> float:
            return jackknife(lambda rows: float(measure(*(x[rows] for x in values))), len(labels), len(asked))

        by_class = metrics.class_consistency(scores, labels)
        view = metrics.view_errors(*azimuths) | {
            "aligned_error_deg": metrics.aligned_view_error(*azimuths),
            "aligned_error_deg_ci95": over_trials(metrics.aligned_view_error, *azimuths),
        }
        return {
            "class_consistency": float(by_class.mean()),
            "class_consistency_ci95": over_trials(torch.mean, 100.0 * (scores.argmax(1) == labels)),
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
            self.references.judges.encode(x.flatten(0, 1), self.compute, "diversity").pooled for x in fakes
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
        shapes, styles = torch.cartesian_prod(rows[:, 0], rows[:, 0]).T
        scenes = imaginer.scene(self.crops[shapes], CELL_PX, style=self.crops[styles]).levelled()
        mixed = torch.cat([imaginer.frames(scenes[x], view).pictures for x in torch.arange(len(shapes))[:, None]])
        sheet = F.pad(mixed.unflatten(0, (len(rows), -1)), [0] * 6 + [1, 0] * 2, value=255)
        sheet[0, 1:] = sheet[1:, 0] = photos_of(self.data, rows[:, 0])
        save_sheet(sheet, path, ["", *names_of(self.data, rows[:, 0])], ["Shape", *["Colours"] * len(rows)])
