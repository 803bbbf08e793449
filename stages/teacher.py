"""Train the high-resolution network on base classes."""

import numpy as np

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.tuning import Classification
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._replicas import hand_to_replicas, run_replicated
from stages._stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    params, data, trunk = stage.params, Prepared(stage.input("prepare")), stage.input("trunk")
    size, compute = params.sizes.teacher, Compute.pick(params.precision)
    teacher = Encoder.load(trunk / "encoder.safetensors")
    inputs = open_array(trunk / "tokens.npy") if teacher.resumable else data.high
    task = Classification(teacher, data, inputs, open_array(trunk / "frozen.npy"), size.batch_size)

    Trainer(compute, params.seed, stage.checkpoints).fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    np.save(stage.out / "pooled.npy", task.finish(compute).numpy())
    teacher.save(stage.out / "teacher.safetensors")


if __name__ == "__main__":
    run_replicated(main)
