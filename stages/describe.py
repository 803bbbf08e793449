"""Cache the student's features of the picked renders and of 2D copies, for every trial and for validation."""

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import SEED
from pipeline_lib.core.randomness import stream
from pipeline_lib.core.storage import load_tensors, open_array, save_tensors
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
    count, source, seed = params[WEIGH_SIZE].fakes_per_shot, stage.input("hallucinate"), params[SEED]

    rows, images = data.meta_val_shots, load_tensors(source / "validation.safetensors")
    images["copy"] = augmented_copies(data.low[rows], count, stream(seed, stage.name))
    sets = {
        kind: compute.map(student.encode, x, label=kind).unflatten(0, (len(rows), -1)) for kind, x in images.items()
    }
    save_tensors(stage.out / "validation.safetensors", sets)

    renders = open_array(source / "candidates/guides.npy")[:, :3]
    picks = pd.read_parquet(stage.input("select") / "picks.parquet")
    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        copies = augmented_copies(data.low[shots.flatten()], per_shot(count, k), stream(seed, stage.name, name))
        sets = {"copy": compute.map(student.encode, copies).unflatten(0, (len(shots), -1))}
        for branch, chosen in picks.query("trial == @trial and k == @k").groupby("branch"):
            features = compute.map(student.encode, renders[chosen.render.tolist()])
            sets[branch] = stack(features, torch.tensor(chosen.way.tolist()), len(shots))
        save_tensors(stage.out / f"{name}.safetensors", sets)
    picks.to_parquet(stage.out / "picks.parquet")


if __name__ == "__main__":
    run("describe", main)
