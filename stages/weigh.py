"""Choose, on the validation classes, how much the head and each kind of synthetic image count."""

import json
from dataclasses import asdict

import torch

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.enrolment import Rehearsal
from pipeline_lib.recognition.prototypes import dense
from pipeline_lib.storage import load_tensors, open_array
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data, recipe = stage.params, Prepared(stage.input("prepare")), stage.params.bowtie
    size, compute, rng = params.sizes.weigh, Compute.pick(params.precision), stream(params.seed, stage.name)
    student = compute.lower(Encoder.load(stage.input("student") / "student.safetensors"))
    bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
    features, rows = open_array(stage.input("student") / "features.npy"), data.rehearsal_shots

    synthetic = load_tensors(stage.input("describe") / "rehearsal.safetensors")
    copies = {"copy": synthetic.pop("copy")}
    if recipe.synthetic_weight and recipe.generator:
        views = Views.load(stage.input("bowtie") / "views.safetensors")
        fakes = bowtie.describe_fakes(student, features[rows], size.fakes_per_shot, views, compute, rng)
        synthetic["generated"] = fakes

    held, bowtie = data.held_classes, bowtie.cpu()
    recognisers = {
        "bowtie": (bowtie.head, synthetic if recipe.synthetic_weight else {}),
        "control": (bowtie.control, {}),
        "augmented": (bowtie.control, copies),
    }
    choices, shots = {}, torch.searchsorted(held, rows)
    for k in data.shot_counts:
        rehearsal = Rehearsal.draw(features[held], dense(data.labels[held]), shots, k, size.draws, rng)
        choices[k] = {name: asdict(rehearsal.choose(*recogniser)) for name, recogniser in recognisers.items()}
    (stage.out / "enrolments.json").write_text(json.dumps(choices, indent=1))


if __name__ == "__main__":
    run(main)
