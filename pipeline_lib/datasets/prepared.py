"""The cropped and split data set. Every later array of photos has the same rows."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.core.storage import load_tensors, open_array
from pipeline_lib.datasets.sides import mirror_partners


class Prepared:
    def __init__(self, folder: Path) -> None:
        facts = json.loads((folder / "dataset.json").read_text())
        self.dataset: str = facts["dataset"]
        self.shot_counts: list[int] = facts["shots"]
        self.keypoint_names: list[str] = facts["keypoint_names"]
        self.photos = pd.read_parquet(folder / "photos.parquet")
        self.classes = pd.read_parquet(folder / "classes.parquet")
        shots = pd.read_parquet(folder / "shots.parquet")
        self.trials: list[int] = shots.trial.unique().tolist()
        self.trained_trials: list[int] = shots.trial[shots.trained].unique().tolist()
        self._shots = torch.tensor(shots.row.to_numpy()).view(len(self.trials), -1, max(self.shot_counts))

        self.high = open_array(folder / "high.npy")  # uint8 [N, 3, S, S], as is `low`
        self.low = open_array(folder / "low.npy")
        self.masks = open_array(folder / "masks.npy")  # uint8 [N, 1, S, S]; zero where there is none
        self.labels = torch.tensor(self.photos.label.to_numpy())
        self.has_mask = torch.tensor(self.photos.has_mask.to_numpy())
        geometry = load_tensors(folder / "geometry.safetensors")
        self.extents = geometry["extents"]  # [N, 2]: the box's half-sides, the longer being 1
        self.keypoints = geometry["keypoints"]  # [N, K, 3]: box-frame x and y, and 1 if visible
        self.true_rotations: Tensor | None = None  # [N, 3, 3]. Only built-in birds have them, and only for scoring
        if self.dataset == "builtin":
            cameras = pd.read_csv(folder / "cameras.txt", sep=" ", header=None, index_col=0)
            rotations = cameras.loc[self.photos.photo_id.astype(int), :9].to_numpy("float32")
            self.true_rotations = torch.tensor(rotations).reshape(-1, 3, 3)

        self.base_train = self._rows("not novel and not test")
        # Few-shot recognisers learn from `meta_train`, and are chosen on classes that they have never seen.
        self.meta_train = self._rows("not novel and not test and not validation_class")
        self.meta_val = self._rows("not test and validation_class")
        # A classifier of those same classes is chosen on other photos of them.
        self.supervised_train = self._rows("not novel and not test and not validation_class and not validation_photo")
        self.supervised_val = self._rows("validation_photo and not validation_class")
        # For scoring only. A trial reaches novel photos through `shots` and in no other way.
        self.base_test = self._rows("not novel and test")
        self.novel_train = self._rows("novel and not test")
        self.novel_test = self._rows("novel and test")

    def _rows(self, condition: str) -> Tensor:
        return torch.tensor(self.photos.query(condition).index.to_numpy())

    def shots(self, trial: int, k: int) -> Tensor:
        """The rows [novel classes, k] that a trial may see."""
        return self._shots[trial, :, :k].contiguous()

    @property
    def trained_runs(self) -> list[tuple[int, int]]:
        """Each trial and k for which networks are trained."""
        return [(trial, k) for trial in self.trained_trials for k in self.shot_counts]

    @property
    def all_shots(self) -> Tensor:
        """Every photo that is a shot in some trial, in order."""
        return self._shots.unique()

    @property
    def trained_shots(self) -> Tensor:
        """Every photo that is a shot in one of those runs, in order."""
        return self._shots[self.trained_trials].unique()

    @property
    def meta_val_shots(self) -> Tensor:
        """The first few training photos of each validation class, which stand in for shots."""
        return self.first_of_each_class(self.meta_val, 10 + max(self.shot_counts))

    @property
    def validation_trials(self) -> list[Tensor]:
        """`meta_val_shots` as one-shot trials [classes, 1]. A class that has run out of photos is left out."""
        rows = self.meta_val_shots
        places = torch.tensor(self.photos.iloc[rows.numpy()].groupby("label").cumcount().to_numpy())
        return [rows[places == place, None] for place in places.unique()]

    def first_of_each_class(self, rows: Tensor, count: int) -> Tensor:
        return torch.tensor(self.photos.iloc[rows.numpy()].groupby("label").head(count).index.to_numpy())

    def protocol(self, seed: int, pretrained: bool) -> dict[str, Any]:
        """What stands beside every result."""
        novel = self.classes.novel
        return {
            "dataset": self.dataset,
            "seed": seed,
            "novel_class_ids": ", ".join(map(str, self.classes.class_id[novel])),
            "split": "by species" if self.dataset == "nabirds" else "by class",
            "novel_ways": int(novel.sum()),
            "base_ways": int((~novel).sum()),
            "shots": self.shot_counts,
            "novel_test_photos": len(self.novel_test),
            "base_test_photos": len(self.base_test),
            "full_resolution_px": self.high.shape[-1],
            "low_resolution_px": self.low.shape[-1],
            "initial_weights": "pretrained" if pretrained else "random",
        }

    def keypoint_symmetry(self) -> tuple[Tensor, Tensor]:
        """Each point's mirror partner, and its side (1 left, -1 right, else 0), from the points' names."""
        partners, sides = mirror_partners(self.keypoint_names)
        return torch.tensor(partners), torch.tensor(sides)


def run_name(trial: int, k: int) -> str:
    return f"trial{trial}_k{k}"
