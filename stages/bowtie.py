"""Train the generator and the prototypical head together on base classes."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import seeded
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import open_array
from pipeline_lib.synthesis.bowtie import NOISE_WIDTH, Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._joint import joint_task
from stages._replicas import hand_to_replicas, run_replicated
from stages._stage import Stage


def main(stage: Stage) -> None:
    if hand_to_replicas(stage):
        return
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, recipe, compute = params.sizes.bowtie, params.bowtie, Compute.pick(params.precision)
    rows = data.fit_classes
    student = compute.lower(Encoder.load(stage.input("student") / "student.safetensors"))
    features = open_array(stage.input("student") / "features.npy")[rows]
    pool = Pool(
        rows,
        data.labels[rows],
        data.low[rows],
        open_array(stage.input("masks") / "masks.npy")[rows],
        Views.load(stage.input("cameras") / "views.safetensors")[rows],
        features,
        query_features=features,
        renders=Renders.load(stage.input("renders") / "renders.safetensors"),
    )

    feature_width, image_px = features.shape[1], data.low.shape[-1]
    with seeded(params.seed, stage.name):
        bowtie = Bowtie(feature_width, size.width, image_px, recipe.condition, recipe.rule, recipe.context)
        discriminator = Discriminator(
            size.critic_backbone, size.width, image_px, feature_width, NOISE_WIDTH, params.sizes.pretrained
        )
    task = joint_task(stage, bowtie, discriminator, student, pool, size)
    Trainer(compute, params.seed, stage.checkpoints).fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    bowtie.save(stage.out / "bowtie.safetensors")
    discriminator.save(stage.out / "discriminator.safetensors")
    pool.restricted(recipe.cameras, recipe.renders).views.save(stage.out / "views.safetensors")


if __name__ == "__main__":
    run_replicated(main)
