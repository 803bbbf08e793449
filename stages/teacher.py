"""Train the high-resolution network on base classes."""

import shutil

import numpy as np

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import SEED
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.params import TEACHER_SIZE
from pipeline_lib.recognition.training import Classification
from pipeline_lib.training.loop import Trainer
from stages._shared.replicas import hand_to_replicas, run_replicated
from stages._shared.stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    params, data, trunk = stage.params, Prepared(stage.input("prepare")), stage.input("trunk")
    size, compute = params[TEACHER_SIZE], Compute.of(params)
    teacher = Encoder.load(trunk / "encoder.safetensors")
    inputs = open_array(trunk / "tokens.npy") if teacher.has_frozen_trunk else data.high
    task = Classification(teacher, data, inputs, open_array(trunk / "frozen.npy"), size.batch_size)

    Trainer(compute, params[SEED], stage.checkpoints).fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    pooled = task.finish(compute)
    teacher.save(stage.out / "teacher.safetensors")
    np.save(stage.out / "pooled.npy", pooled.numpy())
    np.save(stage.out / "features.npy", teacher.embed(pooled).detach().numpy())
    if not teacher.has_frozen_trunk:  # training changed the tokens that the mask and mesh networks read
        shutil.copy(trunk / "encoder.safetensors", stage.out / "trunk.safetensors")


if __name__ == "__main__":
    run_replicated("teacher", main)
