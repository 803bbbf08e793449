"""Render each shot from new viewpoints and in the poses of base photos, and some validation photos likewise."""

from collections import defaultdict
from itertools import repeat

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.randomness import shuffled, stream
from pipeline_lib.core.storage import save_tensors
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.reconstruction.hallucination import Candidates, Hallucinator, Renderer
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.params import HALLUCINATE, HALLUCINATE_SIZE
from pipeline_lib.reconstruction.renders import Renders
from stages._shared.stage import Stage, run

VALIDATION_RENDERS = 4


def main(stage: Stage) -> None:
    data, compute = Prepared(stage.input("prepare")), Compute.pick("float32", stage.params[DEVICE])
    records: list[tuple[int, str, int]] = []
    validation = defaultdict(list)
    if reconstructor := Reconstructor.load(stage.input("mesh"), compute.device):
        size, seed = stage.params[HALLUCINATE_SIZE], stage.params[SEED]
        inputs = MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
        renderer = Renderer(reconstructor, inputs, data.low.shape[-1])
        poses = renderer.base_poses(shuffled(data.meta_train, stream(seed, stage.name))[: size.base_poses])
        hallucinator = Hallucinator(renderer, *poses, stage.params[HALLUCINATE])

        def of_shot(row: Tensor) -> tuple[list[Candidates], Renders]:
            mesh, rng = renderer.reconstruct(row), stream(seed, "shots", int(row))
            return hallucinator.candidates(mesh, row, size.views, size.poses, rng), renderer.own_views(mesh, row, rng)

        def of_validation_photo(row: Tensor) -> list[Candidates]:
            counts, rng = (VALIDATION_RENDERS, VALIDATION_RENDERS), stream(seed, "validation", int(row))
            return hallucinator.candidates(renderer.reconstruct(row), row, *counts, rng)

        shots = data.trained_shots[:, None]
        with Renders.writer(stage.out / "candidates") as add, Renders.writer(stage.out / "own_views") as add_own:
            for candidates, own_view in tqdm(compute.each(of_shot, shots), "rendering", len(shots), mininterval=2):
                add_own(own_view)
                for branch, renders, shapes in candidates:
                    add(renders)
                    records += zip(renders.sources.tolist(), repeat(branch), shapes.tolist())
        for candidates in compute.each(of_validation_photo, data.meta_val_shots[:, None]):
            for branch, renders, _ in candidates:
                validation[branch].append(renders.images)
    else:
        stage.skip(stage.why_skipped("mesh") or "")
        for kind in ("candidates", "own_views"):
            Renders.none(data.low.shape[-1]).save(stage.out / kind)

    pd.DataFrame(records, columns=["row", "branch", "shape_row"]).to_parquet(stage.out / "candidates.parquet")
    save_tensors(stage.out / "validation.safetensors", {branch: torch.cat(x) for branch, x in validation.items()})


if __name__ == "__main__":
    run("hallucinate", main)
