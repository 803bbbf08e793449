"""Scoring every trial on cached features, beside easyfsl (pip install --no-deps easyfsl). Ours also gives top-5."""

import numpy as np
import torch
from easyfsl.methods import SimpleShot
from easyfsl.utils import evaluate_on_one_task

from benchmarks.peers.race import Row, race
from pipeline_lib.core.labels import dense
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.accuracy import TrialScores
from stages._shared.stage import DATA


def main() -> list[Row]:
    data, features = Prepared(DATA / "prepare"), open_array(DATA / "student/features.npy").clone()
    tasks = [data.shots(trial, k) for trial in data.trials for k in data.shot_counts]

    def ours() -> str:
        board = TrialScores(data)
        board.add_features("{}", features)
        return f"Top-1 {board.table().top1.mean():.3f}"

    @torch.no_grad()
    def theirs() -> str:
        model, queries, labels = SimpleShot(), features[data.novel_test], dense(data.labels[data.novel_test])
        counts = []
        for shots in tasks:
            ways = torch.arange(len(shots)).repeat_interleave(shots.shape[1])
            counts.append(evaluate_on_one_task(model, features[shots.flatten()], ways, queries, labels))
        return f"Top-1 {100 * np.mean([right / total for right, total in counts]):.3f}"

    return [race("Trials scored", len(tasks), ours, "easyfsl", theirs, rounds=9)]
