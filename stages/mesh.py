"""Train the mesh network on base photos."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.randomness import seeded
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.training import MeshTraining
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._replicas import hand_to_replicas, run_replicated
from stages._stage import Stage


def main(stage: Stage) -> None:
    if reason := stage.why_skipped("cameras"):
        stage.skip(reason)
        return
    if hand_to_replicas(stage):
        return
    params = stage.params
    size, data = params.sizes.mesh, Prepared(stage.input("prepare"))
    tokens, masks = open_array(stage.input("trunk") / "tokens.npy"), open_array(stage.input("masks") / "masks.npy")
    structure = Structure.load(stage.input("cameras") / "structure.safetensors")
    with seeded(params.seed, stage.name):
        network = MeshNetwork(tokens.shape[-1], size.width, len(structure.shape), size.subdivisions)

    task = MeshTraining(network, data, tokens, masks, structure, params.mesh, size.batch_size)
    trainer = Trainer(Compute.pick("float32"), params.seed, stage.checkpoints)
    trainer.fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    network.save(stage.out / "mesh.safetensors")


if __name__ == "__main__":
    run_replicated(main)
