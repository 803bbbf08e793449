"""Render each shot from new viewpoints and in the poses of base photos. Validation photos rehearse the same."""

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
COLUMNS = ["row", "branch", "shape_row"]


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    views, size_px = Views.unknown(len(data.photos)), data.low.shape[-1]
    renders, table, rehearsed = Renders.none(size_px), pd.DataFrame(columns=COLUMNS), {}
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
    else:
        size, rules, studio = params.sizes.hallucinate, params.hallucinate, open_studio(stage, data, size_px)
        poses = base_poses(studio, shuffled(data.fit_classes, stream(params.seed, stage.name))[: size.base_poses])

        def hallucinate(photos: Tensor, n_views: int, n_poses: int, label: str) -> tuple[Renders, pd.DataFrame]:
            parts, records, rng = [], [], stream(params.seed, stage.name, label)
            for rows in batches(photos, label, size=8):
                shots = studio.reconstruct(rows)
                chosen = poses[torch.randint(len(poses.rows), (len(rows) * n_poses,), generator=rng)]
                views.record(rows, shots.cameras.rotations.cpu())
                turned = new_views(studio, shots, n_views, rules.view_range_deg, rules.mirror, rng)
                posed, shapes = new_poses(studio, shots, chosen), chosen.rows.tolist()
                parts += [turned, posed]
                records += [(row, "view", row) for row in turned.sources.tolist()]
                records += [(row, "pose", shape) for row, shape in zip(posed.sources.tolist(), shapes, strict=True)]
            return Renders.join(parts), pd.DataFrame(records, columns=COLUMNS)

        renders, table = hallucinate(data.trained_shots, size.views, size.poses, "shots")
        rehearsal, kinds = hallucinate(data.rehearsal_shots, REHEARSED_RENDERS, REHEARSED_RENDERS, "rehearsal")
        rehearsed = {branch: rehearsal.images[rows.tolist()] for branch, rows in kinds.groupby("branch").groups.items()}

    renders.save(stage.out / "renders.safetensors")
    views.save(stage.out / "views.safetensors")
    table.to_parquet(stage.out / "candidates.parquet")
    save_tensors(stage.out / "rehearsal.safetensors", rehearsed)


if __name__ == "__main__":
    run(main)
