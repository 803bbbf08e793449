"""Accuracy over trials. Every method meets the same shots and the same test photos."""

import pandas as pd
import torch.nn.functional as F
from scipy import stats
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.prototypes import accuracy, class_means, dense, prototypes

GAINS = {
    "gain_over_frozen": ("top1", "frozen_top1"),
    "gain_over_frozen_64px": ("top1_64px", "frozen_top1_64px"),
    "gain_over_student": ("top1_64px", "student_top1_64px"),
    "synthetic_gain": ("top1_64px", "control_top1_64px"),
    "selection_gain_top1": ("selected_top1", "unselected_top1"),
    "selection_gain_top5": ("selected_top5", "unselected_top5"),
}


class Scoreboard:
    """A row per trial and k, and a column per measure."""

    def __init__(self, data: Prepared) -> None:
        self.data, self.labels = data, dense(data.labels[data.novel_test])
        self._rows: dict[tuple[int, int], dict[str, float]] = {}

    def add(self, name: str, trial: int, k: int, scores: Tensor) -> None:
        """`scores` [novel test photos, novel classes]. The {} in `name` becomes top1 and top5."""
        row = self._rows.setdefault((trial, k), {})
        row |= {name.format(f"top{top}"): accuracy(scores, self.labels, top) for top in (1, 5)}

    def add_features(self, name: str, features: Tensor) -> None:
        """Score cosine prototypes on the features [N, D] of all photos, in every trial."""
        unit = F.normalize(features)
        for trial in self.data.trials:
            for k in self.data.shot_counts:
                self.add(name, trial, k, unit[self.data.novel_test] @ prototypes(unit[self.data.shots(trial, k)]).T)

    def table(self) -> pd.DataFrame:
        """Empty where a measure needs training and the trial had none."""
        table = pd.DataFrame.from_dict(self._rows, orient="index").rename_axis(["trial", "k"])
        gains = {gain: table[ours] - table[theirs] for gain, (ours, theirs) in GAINS.items() if ours in table}
        return table.assign(**gains).reset_index()


def estimate(values: pd.Series) -> dict[str, float]:
    """The mean over trials, and the half-width of its 95% interval (Student's t)."""
    values = values.dropna()
    half_width = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return {"mean": float(values.mean()), "ci95": float(half_width), "trials": len(values)}


def estimates(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    measures = table.columns.drop(["trial", "k"])
    return {f"{name}_k{k}": estimate(group[name]) for k, group in table.groupby("k") for name in measures}


def base_accuracy(data: Prepared, features: Tensor) -> float:
    """Top-1 on base test photos, against the means of all base training photos."""
    unit = F.normalize(features)
    means = F.normalize(class_means(unit[data.base_train], dense(data.labels[data.base_train])))
    return accuracy(unit[data.base_test] @ means.T, dense(data.labels[data.base_test]))
