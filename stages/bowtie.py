"""Train the generator and the prototypical head together on base classes."""

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.randomness import seeded
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.synthesis.batches import TrainingSet
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.params import BOWTIE_SIZE, LAMBDA_CAT, LAMBDA_ID, METHOD
from pipeline_lib.synthesis.protonet import ProtoNetTraining
from pipeline_lib.synthesis.training import BowtieTraining, Objective, joint_training
from pipeline_lib.training.loop import Trainer
from stages._shared.replicas import hand_to_replicas, run_replicated
from stages._shared.stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    size, compute = stage.params[BOWTIE_SIZE], Compute.of(stage.params)
    task, trainer = base_task(stage, compute), Trainer(compute, stage.params[SEED], stage.checkpoints)
    trainer.fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    task.bowtie.save(stage.out / "bowtie.safetensors")
    task.data.views.save(stage.out / "views.safetensors")
    if isinstance(task, BowtieTraining):
        task.discriminator.save(stage.out / "discriminator.safetensors")


def base_task(stage: Stage, compute: Compute) -> ProtoNetTraining:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, method, rows = params[BOWTIE_SIZE], params[METHOD], data.meta_train
    student = compute.for_inference(Encoder.load(stage.input("student") / "student.safetensors"))
    features = open_array(stage.input("student") / "features.npy")[rows]
    training_set = TrainingSet(
        rows,
        data.labels[rows],
        data.low,
        open_array(stage.input("annotate") / "masks.npy"),
        Views.load(stage.input("annotate") / "views.safetensors")[rows],
        features,
        query_features=features,
        renders=Renders.load(stage.input("mesh") / "views"),
        own_views=Renders.load(stage.input("mesh") / "own_views"),
    )

    feature_width, image_px = features.shape[1], data.low.shape[-1]
    architecture = method.architecture if method.cameras and method.renders and len(training_set.renders) else "hologan"
    with seeded(params[SEED], stage.name):
        bowtie = Bowtie(
            feature_width, size.width, image_px, method.condition, method.rule, method.context, architecture
        )
        shape = size.critic_backbone, size.width, image_px, feature_width, bowtie.generator.noise_width
        critic = Discriminator(*shape, params[PRETRAINED]) if method.generator else None
    objective = Objective(params[LAMBDA_ID], params[LAMBDA_CAT], method)
    return joint_training(bowtie, critic, student.forward, training_set, objective, size)


if __name__ == "__main__":
    run_replicated("bowtie", main)
