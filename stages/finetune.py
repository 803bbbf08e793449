"""Train a copy of the bowtie on each trial's shots and picks, and enrol the novel classes."""

import json

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import open_array, save_tensors
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.enrolment import describe_fakes, enrol
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.synthesis.training import BowtieTraining, Objective
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, compute = params.sizes.finetune, Compute.pick(params.precision)
    objective = Objective(params.lambda_id, params.lambda_cat, params.bowtie)
    trainer = Trainer(compute, params.seed, stage.checkpoints)
    student = Encoder.load(stage.input("student") / "student.safetensors").to(compute.device)
    features = open_array(stage.input("student") / "features.npy")
    masks = open_array(stage.input("masks") / "masks.npy")
    base_views = Views.load(stage.input("cameras") / "views.safetensors")
    shot_views = Views.load(stage.input("hallucinate") / "views.safetensors")
    renders = Renders.load(stage.input("hallucinate") / "renders.safetensors")
    picks = pd.read_parquet(stage.input("select") / "picks.parquet")
    choices = json.loads((stage.input("weigh") / "weights.json").read_text())
    strengths = json.loads((stage.input("weigh") / "strengths.json").read_text())

    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        rows, n_way = shots.flatten(), len(shots)
        picked = renders[torch.tensor(picks.render[(picks.trial == trial) & (picks.k == k)].tolist()).long()]
        synthetic = {}
        if len(picked):
            synthetic["rendered"] = compute.map(student.describe, picked.images).unflatten(0, (n_way, -1))
        mirrored = compute.map(student.describe, data.low[rows].flip(-1))
        pool = Pool(
            rows,
            data.labels[rows],
            data.low[rows],
            masks[rows],
            shot_views[rows],
            features[rows],
            query_features=mirrored,
            renders=picked,
            support_renders=list(synthetic.values()),
        )

        bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors")
        discriminator = Discriminator.load(stage.input("bowtie") / "discriminator.safetensors")
        task = BowtieTraining(bowtie, discriminator, student, pool, objective, size)
        trainer.fit(task, name, size.steps, size.learning_rate)
        bowtie.save(stage.out / f"{name}.safetensors")

        rng, count = stream(params.seed, stage.name, name), params.sizes.weigh.fakes_per_shot
        fakes = describe_fakes(bowtie, student, pool.features, count, base_views, compute, rng)
        synthetic["generated"] = fakes.reshape(n_way, k * count, -1)
        enrolled = enrol(bowtie, features[shots], synthetic, choices[str(k)]["weights"], strengths, compute)
        save_tensors(stage.out / f"{name}_prototypes.safetensors", enrolled)


if __name__ == "__main__":
    run(main)
