"""Train a copy of the bowtie on each trial's shots and picks, and describe what will stand for the novel classes."""

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import load_tensors, open_array, save_tensors
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._joint import joint_task
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data, base = stage.params, Prepared(stage.input("prepare")), stage.input("bowtie")
    size, recipe, compute = params.sizes.finetune, params.bowtie, Compute.pick(params.precision)
    trainer = Trainer(compute, params.seed, stage.checkpoints)
    student = compute.lower(Encoder.load(stage.input("student") / "student.safetensors"))
    features = open_array(stage.input("student") / "features.npy")
    masks = open_array(stage.input("masks") / "masks.npy")
    shot_views = Views.load(stage.input("hallucinate") / "views.safetensors")
    renders = Renders.load(stage.input("hallucinate"))
    all_picks = pd.read_parquet(stage.input("select") / "picks.parquet")

    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        rows, n_way, rng = shots.flatten(), len(shots), stream(params.seed, stage.name, name)
        synthetic = load_tensors(stage.input("describe") / f"{name}.safetensors")
        count = synthetic["copy"].shape[1] // k  # the generator makes as many pictures as its 2D control has
        picks = all_picks.query("trial == @trial and k == @k")
        pool = Pool(
            rows,
            data.labels[rows],
            data.low,
            masks,
            shot_views[rows],
            features[rows],
            query_features=synthetic["copy"].flatten(0, 1)[::count],
            renders=renders[torch.tensor(picks.render.tolist()).long()],
            support_renders=[x for kind, x in synthetic.items() if kind != "copy"],
        )

        bowtie = Bowtie.load(base / "bowtie.safetensors")
        critic = Discriminator.load(base / "discriminator.safetensors") if recipe.generator else None
        trainer.fit(joint_task(stage, bowtie, critic, student, pool, size), name, size.steps, size.learning_rate)
        bowtie.save(stage.out / f"{name}.safetensors")

        if recipe.generator and recipe.synthetic_weight:
            views = Views.load(base / "views.safetensors")
            fakes = bowtie.describe_fakes(student, pool.features, count, views, compute, rng)
            synthetic["generated"] = fakes.reshape(n_way, k * count, -1)
        save_tensors(stage.out / f"{name}_support.safetensors", synthetic)


if __name__ == "__main__":
    run(main)
