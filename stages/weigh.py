"""Choose, on the validation classes, how much the head and synthetic images count."""

import json

import torch

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import open_array
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.enrolment import choose_strength, choose_weights, describe_fakes, temper
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, compute, rng = params.sizes.weigh, Compute.pick(params.precision), stream(params.seed, stage.name)
    student = Encoder.load(stage.input("student") / "student.safetensors").to(compute.device)
    bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
    views = Views.load(stage.input("cameras") / "views.safetensors")
    renders = Renders.load(stage.input("renders") / "renders.safetensors")

    rows = data.held_classes
    real = open_array(stage.input("student") / "features.npy")[rows]
    synthetic = {"generated": describe_fakes(bowtie, student, real, size.fakes_per_shot, views, compute, rng)}
    if len(renders):
        rendered = compute.map(student.describe, renders.images[torch.isin(renders.sources, rows)], label="renders")
        synthetic["rendered"] = rendered.unflatten(0, (len(rows), -1))

    heads = {"head": bowtie.head, "control": bowtie.control}
    strengths = {name: choose_strength(head, real, data.labels[rows], compute) for name, head in heads.items()}
    (stage.out / "strengths.json").write_text(json.dumps(strengths))

    real = temper(bowtie.head, real, strengths["head"], compute)
    synthetic = {kind: temper(bowtie.head, x, strengths["head"], compute) for kind, x in synthetic.items()}
    choices = {k: choose_weights(real, synthetic, data.labels[rows], k, size.draws, rng) for k in data.shot_counts}
    (stage.out / "weights.json").write_text(json.dumps({k: choice._asdict() for k, choice in choices.items()}))


if __name__ == "__main__":
    run(main)
