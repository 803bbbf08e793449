"""Distil the teacher into a network for small photos, and cache its features from before and after."""

import numpy as np

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.randomness import seeded
from pipeline_lib.recognition.cache import cache_tokens, pool_all
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.tuning import Classification, Distillation, Tuning
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._replicas import hand_to_replicas, run_replicated
from stages._stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    params, scratch = stage.params, stage.out / "tokens.npy"
    size, compute = params.sizes.student, Compute.pick(params.precision)
    trainer = Trainer(compute, params.seed, stage.checkpoints)
    data, targets = Prepared(stage.input("prepare")), open_array(stage.input("features") / "features.npy")
    with seeded(params.seed, stage.name):
        student = Encoder.create(size, targets.shape[1], params.sizes.pretrained)
    inputs = cache_tokens(student, data.low, scratch, compute) if student.resumable else data.low
    frozen = pool_all(student, inputs, compute)

    task: Tuning
    if params.distillation:
        task = Distillation(student, data, inputs, frozen, targets, size.batch_size)
    else:
        task = Classification(student, data, inputs, frozen, size.batch_size)
    trainer.fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    pooled = task.finish(compute)
    student.save(stage.out / "student.safetensors")
    np.save(stage.out / "frozen.npy", frozen.numpy())
    np.save(stage.out / "features.npy", student.embed(pooled).detach().numpy())
    scratch.unlink(missing_ok=True)


if __name__ == "__main__":
    run_replicated(main)
