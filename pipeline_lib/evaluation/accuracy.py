"""Accuracy over trials. Every method meets the same shots and the same test photos."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from scipy import stats
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.prototypes import accuracy, dense, prototypes
from pipeline_lib.recognition.support import group

GAINS = {
    "gain_over_frozen": ("top1", "frozen_top1"),
    "gain_over_augmented": ("top1", "augmented_top1"),
    "gain_over_frozen_64px": ("top1_64px", "frozen_top1_64px"),
    "gain_over_student": ("top1_64px", "student_top1_64px"),
    "gain_over_augmented_64px": ("top1_64px", "augmented_top1_64px"),
    "synthetic_gain": ("top1_64px", "control_top1_64px"),
    "selection_gain_top1": ("selected_top1", "unselected_top1"),
    "selection_gain_top5": ("selected_top5", "unselected_top5"),
    "selection_gain_over_brief_top5": ("selected_top5", "brief_top5"),
    "selection_gain_over_copied_top5": ("selected_top5", "copied_top5"),
}


class Scoreboard:
    """A row per trial and k, and a column per measure."""

    def __init__(self, data: Prepared) -> None:
        self.data, self.labels = data, dense(data.labels[data.novel_test])
        self._rows: dict[tuple[int, int], dict[str, float]] = {}
        self._guesses: dict[tuple[str, int, int], pd.DataFrame] = {}

    def add(self, name: str, trial: int, k: int, scores: Tensor) -> None:
        """`scores` [novel test photos, novel classes]. The {} in `name` becomes top1, top5 and way5."""
        row = self._rows.setdefault((trial, k), {})
        row |= {name.format(f"top{top}"): accuracy(scores, self.labels, top) for top in (1, 5)}
        row[name.format("way5")] = few_way_accuracy(scores, self.labels, 5)
        guesses = {"predicted": scores.argmax(1).numpy(), "rank": 1 + _rivals(scores, self.labels).numpy()}
        self._guesses[name.format("top1"), trial, k] = pd.DataFrame(guesses)

    def add_features(self, name: str, features: Tensor) -> None:
        """Score prototypes on the unit features [N, D] of all photos, in every trial."""
        queries = features[self.data.novel_test]
        for trial in self.data.trials:
            for k in self.data.shot_counts:
                self.add(name, trial, k, queries @ prototypes(features[self.data.shots(trial, k)]).T)

    def table(self) -> pd.DataFrame:
        """Empty where a measure needs training and the trial had none."""
        table = pd.DataFrame.from_dict(self._rows, orient="index").rename_axis(["trial", "k"])
        gains = {gain: table[ours] - table[theirs] for gain, (ours, theirs) in GAINS.items() if ours in table}
        return table.assign(**gains).reset_index()

    def predictions(self) -> pd.DataFrame:
        """A row per measure, trial, k and test photo. `rank` is the true class's, from 1."""
        table = pd.concat(self._guesses, names=["measure", "trial", "k", "query"]).reset_index()
        names, queries = self.data.classes.name[self.data.classes.novel].array, table.pop("query").to_numpy()
        return table.assign(
            path=self.data.photos.path.array[self.data.novel_test.numpy()[queries]],
            label=names[self.labels.numpy()[queries]],
            predicted=names[table.predicted.to_numpy()],
        )[["measure", "trial", "k", "path", "label", "predicted", "rank"]]

    def save(self, folder: Path) -> dict[str, Any]:
        """Write both tables, and return their part of the details."""
        table = self.table()
        table.to_parquet(folder / "trials.parquet")
        self.predictions().to_parquet(folder / "predictions.parquet")
        measures = table.columns.drop(["trial", "k"])
        return {
            "accuracy": {f"{name}_k{k}": estimate(rows[name]) for k, rows in table.groupby("k") for name in measures}
        }


def _rivals(scores: Tensor, labels: Tensor) -> Tensor:
    """[N]: how many wrong classes score as high as the true one."""
    return (scores >= scores.gather(1, labels[:, None])).sum(1) - 1


def few_way_accuracy(scores: Tensor, labels: Tensor, ways: int) -> float:
    """The exact mean, in %, over every choice of `ways` classes that holds the true one."""
    others = scores.shape[1] - 1
    drawn, beaten = torch.arange(min(ways - 1, others)), others - _rivals(scores, labels).double()
    return 100 * ((beaten[:, None] - drawn).clamp(min=0) / (others - drawn)).prod(1).mean().item()


def estimate(values: pd.Series) -> dict[str, float]:
    """The mean over trials, and the half-width of its 95% interval (Student's t)."""
    values = values.dropna()
    half_width = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return {"mean": float(values.mean()), "ci95": float(half_width), "trials": len(values)}


def _against_prototypes(queries: Tensor, support: Tensor) -> Tensor:
    return queries @ prototypes(support).T


def base_accuracy(
    data: Prepared, features: Tensor, compare: Callable[[Tensor, Tensor], Tensor] = _against_prototypes
) -> float:
    """Top-1 on base test photos, with all base training photos as the support set."""
    labels = dense(data.labels[data.base_train])
    support = group(features[data.base_train], labels, int(labels.max()) + 1)
    scores = torch.cat([compare(queries, support) for queries in features[data.base_test].split(2048)])
    return accuracy(scores, dense(data.labels[data.base_test]))
