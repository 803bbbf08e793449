"""Render each shot from new viewpoints and in the poses of base photos. Validation photos rehearse the same."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import shuffled, stream
from pipeline_lib.reconstruction.hallucination import base_poses, new_poses, new_views
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.storage import save_tensors
from pipeline_lib.training.compute import batches
from stages._stage import Stage, run
from stages._studio import open_studio

REHEARSED_RENDERS = 4


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    views, size_px = Views.unknown(len(data.photos)), data.low.shape[-1]
    records: list[tuple[int, str, int]] = []
    rehearsed = defaultdict(list)
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        Renders.none(size_px).save(stage.out)
    else:
        size, rules, studio = params.sizes.hallucinate, params.hallucinate, open_studio(stage, data, size_px)
        poses = base_poses(studio, shuffled(data.fit_classes, stream(params.seed, stage.name))[: size.base_poses])

        def render(photos: Tensor, n_views: int, n_poses: int, label: str) -> Iterator[tuple[str, Renders, Tensor]]:
            """Each batch's branch, its renders, and the photos that gave their shapes."""
            rng = stream(params.seed, stage.name, label)
            for rows in batches(photos, label, size=8):
                shots = studio.reconstruct(rows)
                chosen = poses[torch.randint(len(poses.rows), (len(rows) * n_poses,), generator=rng)]
                views.record(rows, shots.cameras.rotations.cpu())
                turned = new_views(studio, shots, n_views, rules.view_range_deg, rules.mirror, rng)
                yield "view", turned, turned.sources
                yield "pose", new_poses(studio, shots, chosen), chosen.rows

        with Renders.writer(stage.out) as append:
            for branch, renders, shapes in render(data.trained_shots, size.views, size.poses, "shots"):
                append(renders)
                records += zip(renders.sources.tolist(), repeat(branch), shapes.tolist())
        for branch, renders, _ in render(data.rehearsal_shots, REHEARSED_RENDERS, REHEARSED_RENDERS, "rehearsal"):
            rehearsed[branch].append(renders.images)

    views.save(stage.out / "views.safetensors")
    pd.DataFrame(records, columns=["row", "branch", "shape_row"]).to_parquet(stage.out / "candidates.parquet")
    save_tensors(stage.out / "rehearsal.safetensors", {branch: torch.cat(x) for branch, x in rehearsed.items()})


if __name__ == "__main__":
    run(main)
