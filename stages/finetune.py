"""Bring the bowtie to novel classes: weigh its synthetic images, and fine-tune it on each trial's shots."""

import copy
import json
from dataclasses import replace

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.params import SEED
from pipeline_lib.core.randomness import stream
from pipeline_lib.core.storage import load_tensors, open_array, save_tensors
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.fewshot.params import WEIGH_SIZE
from pipeline_lib.fewshot.validation import ValidationTasks
from pipeline_lib.geometry.views import Views
from pipeline_lib.recognition.cache import cached_gallery
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.recogniser import Recogniser
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.synthesis.batches import TrainingSet
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.imagination import Crops, Imaginer
from pipeline_lib.synthesis.params import FINETUNE_SIZE, LAMBDA_CAT, LAMBDA_ID, METHOD
from pipeline_lib.synthesis.training import Objective, joint_training
from pipeline_lib.synthesis.weighing import choose_head_settings, weigh_generated_views
from pipeline_lib.training.loop import Trainer
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    data, compute = Prepared(stage.input("prepare")), Compute.of(stage.params)
    student = compute.for_inference(Encoder.load(stage.input("student") / "student.safetensors"))
    bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
    imaginer = Imaginer(student, bowtie, Reconstructor.load(stage.input("mesh"), compute.device), compute)
    crops = Crops(data.low, MeshInputs.open(data, stage.input("trunk"), stage.input("annotate")))
    weigh(stage, data, imaginer, crops)
    finetune(stage, data, imaginer, crops)


def weigh(stage: Stage, data: Prepared, imaginer: Imaginer, crops: Crops) -> None:
    """Choose, on the validation classes, how much the head and each kind of synthetic image count."""
    params, method = stage.params, stage.params[METHOD]
    size, rng = params[WEIGH_SIZE], stream(params[SEED], "weigh")
    synthetic = load_tensors(stage.input("describe") / "validation.safetensors")
    if method.generator and method.synthetic_weight:
        synthetic["generated"] = imaginer.view_features(crops, data.meta_val_shots, size.fakes_per_shot)

    rows, shots = data.meta_val, torch.searchsorted(data.meta_val, data.meta_val_shots)
    tasks = {k: ValidationTasks.draw(data.labels[rows], shots, k, size.draws, rng) for k in data.shot_counts}
    features = open_array(stage.input("student") / "features.npy")[rows]
    on_cpu = copy.deepcopy(imaginer.bowtie).cpu()
    choices = {k: choose_head_settings(on_cpu, method, x, features, synthetic) for k, x in tasks.items()}
    (stage.out / "enrolments.json").write_text(json.dumps(choices, indent=1))

    recogniser, model = Recogniser.read(Model.load(stage.input("features") / "recogniser.bowtie")), Model()
    if "generated" in synthetic:
        gallery = cached_gallery(load_tensors(stage.input("features") / "gallery.safetensors"), data, rows)
        recogniser = weigh_generated_views(recogniser, gallery, tasks[1], synthetic["generated"])
    if count := recogniser.recipe.generated_views:
        generated = imaginer.view_features(crops, data.all_shots, count).mean(1)
        save_tensors(stage.out / "generated.safetensors", {"shots": generated})
    recogniser.write(model)
    model.save(stage.out / "recogniser.bowtie")


def finetune(stage: Stage, data: Prepared, imaginer: Imaginer, crops: Crops) -> None:
    """Train a copy of the bowtie on each trial's shots and picks, and keep what will stand for the novel classes."""
    params, base = stage.params, stage.input("bowtie")
    size, method = params[FINETUNE_SIZE], params[METHOD]
    objective = Objective(params[LAMBDA_ID], params[LAMBDA_CAT], method)
    trainer = Trainer(imaginer.compute, params[SEED], stage.checkpoints)
    features = open_array(stage.input("student") / "features.npy")
    renders, own_views = (Renders.load(stage.input("hallucinate") / x) for x in ("candidates", "own_views"))
    masks, views = open_array(stage.input("annotate") / "masks.npy"), Views.unknown(len(data.photos))
    views.record(own_views.sources, own_views.rotations)
    picks = pd.read_parquet(stage.input("describe") / "picks.parquet")

    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        rows, name = data.shots(trial, k).flatten(), run_name(trial, k)
        synthetic = load_tensors(stage.input("describe") / f"{name}.safetensors")
        count = synthetic["copy"].shape[1] // k  # the generator makes as many pictures as its 2D control has
        shots = TrainingSet(
            rows,
            data.labels[rows],
            data.low,
            masks,
            views[rows],
            features[rows],
            query_features=synthetic["copy"].flatten(0, 1)[::count],
            renders=renders[torch.tensor(picks.query("trial == @trial and k == @k").render.tolist()).long()],
            own_views=own_views,
            support_renders={kind: x for kind, x in synthetic.items() if kind != "copy"},
        )

        bowtie = Bowtie.load(base / "bowtie.safetensors")
        critic = Discriminator.load(base / "discriminator.safetensors") if method.generator else None
        task = joint_training(bowtie, critic, imaginer.student.forward, shots, objective, size)
        trainer.fit(task, name, size.steps, size.learning_rate)
        bowtie.save(stage.out / f"{name}.safetensors")

        if method.generator and method.synthetic_weight:
            fakes = replace(imaginer, bowtie=bowtie).view_features(crops, rows, count)
            synthetic["generated"] = fakes.reshape_as(synthetic["copy"])
        save_tensors(stage.out / f"{name}_support.safetensors", synthetic)


if __name__ == "__main__":
    run("finetune", main)
