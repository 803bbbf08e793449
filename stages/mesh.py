"""Train the mesh network, and render base training photos from all round."""

from pipeline_lib.core.compute import Compute, batches
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.randomness import seeded, stream
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.geometry.views import random_rotations
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.params import MESH, MESH_SIZE, RENDERS_SIZE
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.training import MeshTraining
from pipeline_lib.training.loop import Trainer
from stages._replicas import hand_to_replicas, run_replicated
from stages._stage import Stage


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    if reason := stage.why_skipped("annotate"):
        stage.skip(reason)
        Renders.none(data.low.shape[-1]).save(stage.out)
        (stage.out / "curves.csv").write_text(",".join(["step", *vars(params[MESH])]))  # for `dvc plots show`
        return
    if hand_to_replicas(stage):
        return
    size, inputs = params[MESH_SIZE], MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
    structure = Structure.load(stage.input("annotate") / "structure.safetensors")
    with seeded(params[SEED], stage.name):
        network = MeshNetwork(inputs.tokens.shape[-1], size.width, len(structure.shape), size.subdivisions)

    task = MeshTraining(network, data, inputs.tokens, inputs.masks, structure, params[MESH], size.batch_size)
    trainer = Trainer(Compute.pick("float32", stage.params[DEVICE]), params[SEED], stage.checkpoints)
    trainer.fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    network.save(stage.out / "mesh.safetensors")

    reconstructor, rng = Reconstructor(network, inputs, data.low.shape[-1]), stream(params[SEED], "renders")
    with Renders.writer(stage.out) as append:
        for rows in batches(data.meta_train, "renders"):
            meshes = reconstructor.reconstruct(rows).repeated(params[RENDERS_SIZE].views_per_photo)
            append(reconstructor.render(meshes, random_rotations(len(meshes.rows), rng)))


if __name__ == "__main__":
    run_replicated("mesh", main)
