"""Accuracy over trials. Every method meets the same shots and the same test photos."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.core.labels import dense, ranks
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.intervals import estimate
from pipeline_lib.fewshot.learner import classify
from pipeline_lib.fewshot.support import stack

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
    "hardest_gain_top5": ("hardest_top5", "unselected_top5"),
    "hardest_gain_over_copied_top5": ("hardest_top5", "copied_top5"),
    "hardest_gain_over_drawn_top5": ("hardest_top5", "drawn_top5"),
}


class _Run(NamedTuple):
    name: str
    trial: int
    k: int
    ranks: Tensor
    predicted: Tensor


class TrialScores:
    """How each measure ranked each novel test photo's true class, in each trial and for each k."""

    def __init__(self, data: Prepared) -> None:
        self.data, self.labels = data, dense(data.labels[data.novel_test])
        self.ways = int(data.classes.novel.sum())
        self._runs: list[_Run] = []

    def add(self, name: str, trial: int, k: int, scores: Tensor) -> None:
        """`scores` [novel test photos, novel classes]. The {} in `name` becomes top1, top5 and way5."""
        self._runs.append(_Run(name, trial, k, ranks(scores, self.labels), scores.argmax(1)))

    def add_features(self, name: str, features: Tensor) -> None:
        """Score prototypes on the unit features [N, D] of all photos, in every trial."""
        for k in self.data.shot_counts:
            shots = torch.stack([self.data.shots(trial, k) for trial in self.data.trials])
            for trial, scores in enumerate(classify(features[self.data.novel_test], features[shots])):
                self.add(name, trial, k, scores)

    def table(self) -> pd.DataFrame:
        """A row per trial and k, and a column per measure. Empty where a measure needs training and there was none."""
        found = torch.stack([run.ranks for run in self._runs])
        hits = {"top1": found <= 1, "top5": found <= 5, "way5": few_way_chances(self.ways, 5)[found - 1]}
        rows: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for kind, values in hits.items():
            for run, mean in zip(self._runs, values.double().mean(1).tolist(), strict=True):
                rows[run.trial, run.k][run.name.format(kind)] = 100 * mean
        table = pd.DataFrame([{"trial": trial, "k": k, **row} for (trial, k), row in rows.items()])
        pairs = {gain: pair for gain, pair in GAINS.items() if {*pair} <= {*table}}
        return table.assign(**{gain: table[ours] - table[theirs] for gain, (ours, theirs) in pairs.items()})

    def predictions(self) -> pd.DataFrame:
        """A row per measure, trial, k and test photo. `rank` is the true class's, from 1."""
        runs = pd.DataFrame(
            [(x.name.format("top1"), x.trial, x.k) for x in self._runs], columns=["measure", "trial", "k"]
        )
        names = self.data.classes.name[self.data.classes.novel].array
        photos = {
            "path": self.data.photos.path.array[self.data.novel_test.numpy()],
            "label": names[self.labels.numpy()],
        }
        return runs.merge(pd.DataFrame(photos), how="cross").assign(
            predicted=names[torch.cat([run.predicted for run in self._runs]).numpy()],
            rank=torch.cat([run.ranks for run in self._runs]).numpy(),
        )

    def save(self, folder: Path) -> dict[str, Any]:
        """Write both tables, and return their part of the details: over all trials, and over the trained ones.

        `by_trial` has each of the latter, so that two runs can be compared in pairs.
        """
        table = self.table()
        table.to_parquet(folder / "trials.parquet")
        self.predictions().to_parquet(folder / "predictions.parquet")
        trained = table[table.trial.isin(self.data.trained_trials)]
        paired = dict.fromkeys(run.name.format(top) for run in self._runs for top in ("top1", "top5"))
        by_trial = {f"{x}_k{k}": rows[x].round(3).tolist() for k, rows in trained.groupby("k") for x in paired}
        return {"accuracy": estimates(table), "trained": estimates(trained), "by_trial": by_trial}


def estimates(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Each measure of `TrialScores.table` for each k, with its interval over trials."""
    measures = table.columns.drop(["trial", "k"])
    return {f"{name}_k{k}": estimate(rows[name]) for k, rows in table.groupby("k") for name in measures}


def few_way_chances(classes: int, ways: int) -> Tensor:
    """For each rank from 1: the share of all choices of `ways` classes, the true one among them, that it wins."""
    drawn, beaten = torch.arange(min(ways, classes) - 1), torch.arange(classes - 1, -1, -1).double()
    return ((beaten[:, None] - drawn).clamp(min=0) / (classes - 1 - drawn)).prod(1)


def base_accuracy(
    name: str, data: Prepared, features: Tensor, logits: Callable[[Tensor, Tensor], Tensor] = classify
) -> dict[str, float]:
    """Top-1 on base test photos, and its interval over them, with all base training photos as the support set."""
    labels = dense(data.labels[data.base_train])
    support = stack(features[data.base_train], labels, int(labels.max()) + 1)
    scores = torch.cat([logits(queries, support) for queries in features[data.base_test].split(2048)])
    top1 = estimate(100.0 * pd.Series(ranks(scores, dense(data.labels[data.base_test])) == 1))
    return {name: top1["mean"], f"{name}_ci95": top1["ci95"]}
