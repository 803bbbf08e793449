"""Train the generator and the prototypical head together on base classes."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import seeded
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import open_array
from pipeline_lib.synthesis.bowtie import NOISE_WIDTH, Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.episodic import EpisodicTraining
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.synthesis.training import BowtieTraining
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._joint import joint_task
from stages._replicas import hand_to_replicas, run_replicated
from stages._stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    size, compute = stage.params.sizes.bowtie, Compute.pick(stage.params.precision)
    task, trainer = base_task(stage, compute), Trainer(compute, stage.params.seed, stage.checkpoints)
    trainer.fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    task.bowtie.save(stage.out / "bowtie.safetensors")
    task.pool.views.save(stage.out / "views.safetensors")
    if isinstance(task, BowtieTraining):
        task.discriminator.save(stage.out / "discriminator.safetensors")


def base_task(stage: Stage, compute: Compute) -> EpisodicTraining:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, recipe, rows = params.sizes.bowtie, params.bowtie, data.fit_classes
    student = compute.lower(Encoder.load(stage.input("student") / "student.safetensors"))
    features = open_array(stage.input("student") / "features.npy")[rows]
    pool = Pool(
        rows,
        data.labels[rows],
        data.low,
        open_array(stage.input("masks") / "masks.npy"),
        Views.load(stage.input("cameras") / "views.safetensors")[rows],
        features,
        query_features=features,
        renders=Renders.load(stage.input("renders")),
    )

    feature_width, image_px = features.shape[1], data.low.shape[-1]
    with seeded(params.seed, stage.name):
        bowtie = Bowtie(feature_width, size.width, image_px, recipe.condition, recipe.rule, recipe.context)
        shape = size.critic_backbone, size.width, image_px, feature_width, NOISE_WIDTH
        critic = Discriminator(*shape, params.sizes.pretrained) if recipe.generator else None
    return joint_task(stage, bowtie, critic, student, pool, size)


if __name__ == "__main__":
    run_replicated(main)
