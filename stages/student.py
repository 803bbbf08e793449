"""Distil the teacher into a network for small photos, and cache its features from before and after."""

import numpy as np

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.pixels import to_unit
from pipeline_lib.randomness import seeded
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.student import Distillation
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    size, compute = params.sizes.student, Compute.pick(params.precision)
    data, targets = Prepared(stage.input("prepare")), open_array(stage.input("features") / "features.npy")
    with seeded(params.seed, stage.name):
        student = Encoder.create(size, targets.shape[1], params.sizes.pretrained).to(compute.device)
    frozen = compute.map(lambda photos: student.pool(student.trunk(to_unit(photos))), data.low, label="frozen")

    task = Distillation(student, data, frozen, targets, size.batch_size)
    curves = Trainer(compute, params.seed, stage.checkpoints).fit(task, stage.name, size.steps, size.learning_rate)
    curves.to_csv(stage.out / "curves.csv", index=False)
    student.save(stage.out / "student.safetensors")
    np.save(stage.out / "frozen.npy", frozen.numpy())
    np.save(stage.out / "features.npy", compute.map(student.describe, data.low, label="features").numpy())


if __name__ == "__main__":
    run(main)
