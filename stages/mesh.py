"""Train the mesh network and the texture's completion, and render base training photos for the generator."""

import torch
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.randomness import seeded, shuffled, spread, stream
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.geometry.views import Views
from pipeline_lib.reconstruction.completion import CHART_PX, CompletionNetwork, CompletionTraining, training_charts
from pipeline_lib.reconstruction.hallucination import BATCH, Renderer
from pipeline_lib.reconstruction.limbs import find_limbs
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.params import COMPLETION_SIZE, MESH, MESH_SIZE, RENDERS_SIZE
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.training import MeshTraining
from pipeline_lib.training.loop import Trainer
from stages._shared.replicas import hand_to_replicas, run_replicated
from stages._shared.stage import Stage

LIMB_PHOTOS = 1000


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    if reason := stage.why_skipped("annotate"):
        stage.skip(reason)
        for kind in ("views", "own_views"):
            Renders.none(data.low.shape[-1]).save(stage.out / kind)
        (stage.out / "curves.csv").write_text(",".join(["step", *vars(params[MESH])]))  # for `dvc plots show`
        return
    if hand_to_replicas(stage):
        return
    inputs = MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
    trainer = Trainer(Compute.pick("float32", params[DEVICE]), params[SEED], stage.checkpoints)
    network = train_meshes(stage, data, inputs, trainer)
    completion = train_completion(stage, data, inputs, network, trainer)
    render(stage, data, Renderer(Reconstructor(network, completion), inputs, data.low.shape[-1]), trainer.compute)


def train_meshes(stage: Stage, data: Prepared, inputs: MeshInputs, trainer: Trainer) -> MeshNetwork:
    size, structure = stage.params[MESH_SIZE], Structure.load(stage.input("annotate") / "structure.safetensors")
    rows, sides = spread(data.meta_train, LIMB_PHOTOS), data.keypoint_symmetry()[1]
    limbs = find_limbs(data.keypoints[rows], sides, to_unit(inputs.masks[rows]), data.extents[rows])
    with seeded(trainer.seed, stage.name):
        network = MeshNetwork(
            inputs.tokens.shape[-1], size.width, len(sides), size.subdivisions, limbs, articulated=True
        )
    task = MeshTraining(network, data, inputs.tokens, inputs.masks, structure, stage.params[MESH], size.batch_size)
    trainer.fit(task, stage.name, size.steps, size.learning_rate, stage.out)
    network.save(stage.out / "mesh.safetensors")
    return network


def train_completion(
    stage: Stage, data: Prepared, inputs: MeshInputs, network: MeshNetwork, trainer: Trainer
) -> CompletionNetwork:
    size, plain = stage.params[COMPLETION_SIZE], Reconstructor(network, None)

    def charts(rows: Tensor) -> Tensor:
        return training_charts(*plain.shown_charts(plain.reconstruct(inputs[rows], 2 * CHART_PX)))

    known = torch.cat(list(trainer.compute.each(charts, spread(data.meta_train, size.photos).split(BATCH))))
    with seeded(trainer.seed, "completion"):
        completion = CompletionNetwork(size.width)
    trainer.fit(CompletionTraining(completion, known, size.batch_size), "completion", size.steps, size.learning_rate)
    completion.save(stage.out / "completion.safetensors")
    return completion


def render(stage: Stage, data: Prepared, renderer: Renderer, compute: Compute) -> None:
    """Each photo from other photos' cameras, and from its own with the faults of a new view."""
    seed, count = stage.params[SEED], stage.params[RENDERS_SIZE].views_per_photo
    cameras = Views.load(stage.input("annotate") / "views.safetensors")[data.meta_train]

    def both(rows: Tensor) -> tuple[Renders, Renders]:
        meshes, rng = renderer.reconstruct(rows), stream(seed, "renders", int(rows[0]))
        views = renderer.views(meshes, rows, cameras.all_round(count * len(rows), rng))
        return views, renderer.own_views(meshes, rows, rng)

    rows = shuffled(data.meta_train, stream(seed, "renders"))
    labels = data.labels[rows]
    batches = [batch for label in labels.unique() for batch in rows[labels == label].split(BATCH)]
    with Renders.writer(stage.out / "views") as add_views, Renders.writer(stage.out / "own_views") as add_own:
        for views, own_views in tqdm(compute.each(both, batches), "renders", len(batches), delay=2, mininterval=2):
            add_views(views)
            add_own(own_views)


if __name__ == "__main__":
    run_replicated("mesh", main)
