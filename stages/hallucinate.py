"""Render each shot from new viewpoints and in the poses of base photos, and some validation photos likewise."""

from collections import defaultdict
from itertools import repeat

import pandas as pd
import torch

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.randomness import shuffled, stream
from pipeline_lib.core.storage import save_tensors
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.reconstruction.hallucination import Hallucinator, base_poses
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.params import HALLUCINATE, HALLUCINATE_SIZE
from pipeline_lib.reconstruction.renders import Renders
from stages._stage import Stage, run

VALIDATION_RENDERS = 4


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    views, size_px = Views.unknown(len(data.photos)), data.low.shape[-1]
    records: list[tuple[int, str, int]] = []
    validation = defaultdict(list)
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        Renders.none(size_px).save(stage.out)
    else:
        size, seed = params[HALLUCINATE_SIZE], params[SEED]
        network = MeshNetwork.load(stage.input("mesh") / "mesh.safetensors").to(
            Compute.pick("float32", stage.params[DEVICE]).device
        )
        inputs = MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
        reconstructor = Reconstructor(network, inputs, size_px)
        poses = base_poses(reconstructor, shuffled(data.meta_train, stream(seed, stage.name))[: size.base_poses])
        render = Hallucinator(reconstructor, poses, params[HALLUCINATE], views).candidates
        with Renders.writer(stage.out) as append:
            for branch, renders, shapes in render(data.trained_shots, size.views, size.poses, stream(seed, "shots")):
                append(renders)
                records += zip(renders.sources.tolist(), repeat(branch), shapes.tolist())
        counts = VALIDATION_RENDERS, VALIDATION_RENDERS
        for branch, renders, _ in render(data.meta_val_shots, *counts, stream(seed, "validation")):
            validation[branch].append(renders.images)

    views.save(stage.out / "views.safetensors")
    pd.DataFrame(records, columns=["row", "branch", "shape_row"]).to_parquet(stage.out / "candidates.parquet")
    save_tensors(stage.out / "validation.safetensors", {branch: torch.cat(x) for branch, x in validation.items()})


if __name__ == "__main__":
    run("hallucinate", main)
