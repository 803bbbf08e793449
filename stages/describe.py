"""Cache the student's features of the picked renders and of 2D copies, for every trial and for validation."""

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import SEED
from pipeline_lib.core.randomness import stream
from pipeline_lib.core.storage import open_array, save_tensors
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.fewshot.params import WEIGH_SIZE, per_shot
from pipeline_lib.fewshot.support import stack
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.training.augment import augmented_copies
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    """Each file has a stacked set [owners, m, D] for each kind of picture: copy, view and pose."""
    params, data = stage.params, Prepared(stage.input("prepare"))
    compute = Compute.of(stage.params)
    student = compute.for_inference(Encoder.load(stage.input("student") / "student.safetensors"))
    count, seed = params[WEIGH_SIZE].fakes_per_shot, params[SEED]
    renders = open_array(stage.input("hallucinate") / "candidates/guides.npy")[:, :3]

    def describe(name: str, shots: Tensor, picks: pd.DataFrame) -> None:
        """Each row of `shots` gets the features of its copies, and of its first picks from each branch."""
        rng, photos = stream(seed, stage.name, name), data.low[shots.flatten()]
        copies = augmented_copies(photos, per_shot(count, shots.shape[1]), rng)
        sets = {"copy": compute.map(student.encode, copies).unflatten(0, (len(shots), -1))}
        for branch, chosen in picks.groupby(["way", "branch"]).head(count).groupby("branch"):
            features = compute.map(student.encode, renders, rows=torch.tensor(chosen.render.tolist()))
            sets[branch] = stack(features, torch.tensor(chosen.way.tolist()), len(shots))
        save_tensors(stage.out / f"{name}.safetensors", sets)

    rows, picks = data.meta_val_shots, pd.read_parquet(stage.input("select") / "validation.parquet")
    describe("validation", rows[:, None], picks.assign(way=rows.numpy().searchsorted(picks.row)))
    picks = pd.read_parquet(stage.input("select") / "picks.parquet")
    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        describe(run_name(trial, k), data.shots(trial, k), picks[(picks.trial == trial) & (picks.k == k)])
    picks.to_parquet(stage.out / "picks.parquet")


if __name__ == "__main__":
    run("describe", main)
