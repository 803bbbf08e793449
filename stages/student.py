"""Distil the teacher into a network for small photos, and cache its features from before and after."""

import copy

import numpy as np

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.randomness import seeded
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.params import DISTILLATION, STUDENT_SIZE
from pipeline_lib.recognition.training import Classification, Distillation, FineTuning
from pipeline_lib.training.loop import Trainer
from stages._shared.replicas import hand_to_replicas, run_replicated
from stages._shared.stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    params, scratch = stage.params, stage.out / "tokens.npy"
    size, compute = params[STUDENT_SIZE], Compute.of(params)
    data, targets = Prepared(stage.input("prepare")), open_array(stage.input("teacher") / "features.npy")
    with seeded(params[SEED], stage.name):
        student = Encoder.create(size, targets.shape[1], params[PRETRAINED])
    untrained, inputs = compute.for_inference(copy.deepcopy(student)), data.low
    if student.has_frozen_trunk:
        inputs = compute.map(untrained.cacheable_tokens, inputs, label="tokens", into=scratch)
    frozen = compute.map(untrained.pool, inputs, label="features")

    task: FineTuning
    if params[DISTILLATION]:
        task = Distillation(student, data, inputs, frozen, targets, size.batch_size)
    else:
        task = Classification(student, data, inputs, frozen, size.batch_size)
    Trainer(compute, params[SEED], stage.checkpoints).fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    pooled = task.finish(compute)
    student.save(stage.out / "student.safetensors")
    np.save(stage.out / "frozen.npy", frozen.numpy())
    np.save(stage.out / "features.npy", student.embed(pooled).detach().numpy())
    scratch.unlink(missing_ok=True)


if __name__ == "__main__":
    run_replicated("student", main)
