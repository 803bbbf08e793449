"""Render each shot from new viewpoints and in the poses of base photos, and some validation photos likewise."""

from itertools import repeat

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.randomness import shuffled, stream
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.reconstruction.hallucination import Candidates, Hallucinator, Renderer
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor, TexturedMeshes
from pipeline_lib.reconstruction.params import HALLUCINATE, HALLUCINATE_SIZE
from pipeline_lib.reconstruction.renders import Renders
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    data, compute = Prepared(stage.input("prepare")), Compute.pick("float32", stage.params[DEVICE])
    records: list[tuple[int, str, int]] = []
    if reconstructor := Reconstructor.load(stage.input("mesh"), compute.device):
        size, seed = stage.params[HALLUCINATE_SIZE], stage.params[SEED]
        inputs = MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
        renderer = Renderer(reconstructor, inputs, data.low.shape[-1])
        poses = renderer.base_poses(shuffled(data.meta_train, stream(seed, stage.name))[: size.base_poses], compute)
        hallucinator = Hallucinator(renderer, *poses, stage.params[HALLUCINATE])

        def render(mesh: TexturedMeshes, row: Tensor) -> tuple[list[Candidates], Renders]:
            rng = stream(seed, "shots", int(row))
            return hallucinator.candidates(mesh, row, size.views, size.poses, rng), renderer.own_views(mesh, row, rng)

        rows = torch.cat([data.meta_val_shots, data.trained_shots])
        with Renders.writer(stage.out / "candidates") as add, Renders.writer(stage.out / "own_views") as add_own:
            for candidates, own_view in renderer.each(render, rows, compute):
                add_own(own_view)
                for branch, renders, shapes in candidates:
                    add(renders)
                    records += zip(renders.sources.tolist(), repeat(branch), shapes.tolist())
    else:
        stage.skip(stage.why_skipped("mesh") or "")
        for kind in ("candidates", "own_views"):
            Renders.none(data.low.shape[-1]).save(stage.out / kind)

    pd.DataFrame(records, columns=["row", "branch", "shape_row"]).to_parquet(stage.out / "candidates.parquet")


if __name__ == "__main__":
    run("hallucinate", main)
