"""Cache the student's features of the picked renders and of 2D copies, for every trial and for the rehearsal."""

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.enrolment import per_shot
from pipeline_lib.recognition.support import group
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import load_tensors, save_tensors
from pipeline_lib.training.augment import plain_copies
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    """Each file has a set [owners, m, D] for each kind of picture: copy, view and pose."""
    params, data, compute = stage.params, Prepared(stage.input("prepare")), Compute.pick(stage.params.precision)
    student = compute.lower(Encoder.load(stage.input("student") / "student.safetensors"))
    count, source = params.sizes.weigh.fakes_per_shot, stage.input("hallucinate")
    images, picks = Renders.load(source).images, pd.read_parquet(stage.input("select") / "picks.parquet")
    rehearsed = load_tensors(source / "rehearsal.safetensors")
    if not params.bowtie.renders:
        picks, rehearsed = picks[:0], {}

    rows = data.rehearsal_shots
    rehearsed["copy"] = plain_copies(data.low[rows], count, stream(params.seed, stage.name))
    sets = {
        kind: compute.map(student.describe, x, label=kind).unflatten(0, (len(rows), -1))
        for kind, x in rehearsed.items()
    }
    save_tensors(stage.out / "rehearsal.safetensors", sets)

    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        copies = plain_copies(data.low[shots.flatten()], per_shot(count, k), stream(params.seed, stage.name, name))
        sets = {"copy": compute.map(student.describe, copies).unflatten(0, (len(shots), -1))}
        for branch, chosen in picks.query("trial == @trial and k == @k").groupby("branch"):
            described = compute.map(student.describe, images[chosen.render.tolist()])
            sets[branch] = group(described, torch.tensor(chosen.way.tolist()), len(shots))
        save_tensors(stage.out / f"{name}.safetensors", sets)


if __name__ == "__main__":
    run(main)
