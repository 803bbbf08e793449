"""Render base training photos from all round, to show the generator angles that photos lack."""

import torch

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import random_rotations
from pipeline_lib.randomness import stream
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.studio import Studio
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute, batches
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    data = Prepared(stage.input("prepare"))
    size_px, path = data.low.shape[-1], stage.out / "renders.safetensors"
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        Renders.none(size_px).save(path)
        return
    tokens, masks = (
        open_array(stage.input("trunk") / "tokens.npy"),
        open_array(stage.input("masks") / "masks.npy"),
    )
    studio = Studio(
        MeshNetwork.load(stage.input("mesh") / "mesh.safetensors").to(Compute.pick("float32").device), size_px
    )
    rng, per_photo = stream(stage.params.seed, stage.name), stage.params.sizes.renders.views_per_photo

    renders = []
    for rows in batches(data.base_train, stage.name, size=16):
        subjects = studio.reconstruct(rows, tokens, data.extents, data.high, masks)
        repeated = subjects[torch.arange(len(rows)).repeat_interleave(per_photo)]
        renders.append(studio.render(repeated, random_rotations(len(repeated.rows), rng)))
    Renders.join(renders).save(path)


if __name__ == "__main__":
    run(main)
