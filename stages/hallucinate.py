"""Render each shot from new viewpoints and in the poses of base photos."""

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import sample, shuffled, stream
from pipeline_lib.reconstruction.hallucination import Poses, new_poses, new_views
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.studio import Studio
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    views, renders, table = Views.unknown(len(data.photos)), [], []
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        renders.append(Renders.none(data.low.shape[-1]))
    else:
        size = params.sizes.hallucinate
        tokens, masks = (
            open_array(stage.input("trunk") / "tokens.npy"),
            open_array(stage.input("masks") / "masks.npy"),
        )
        network = MeshNetwork.load(stage.input("mesh") / "mesh.safetensors").to(Compute.pick("float32").device)
        studio = Studio(network, data.low.shape[-1])
        pose_rows = shuffled(data.base_train, stream(params.seed, stage.name))[: size.base_poses]
        poses = Poses.of(network, pose_rows, tokens, data.extents)

        # A photo's renders depend on it alone, so trials that share a shot share them.
        shots = torch.cat([data.shots(trial, k).flatten() for trial, k in data.trained_runs]).unique()
        for row in tqdm(shots.tolist(), stage.name, mininterval=2):
            rng = stream(params.seed, stage.name, row)
            shot = studio.reconstruct(torch.tensor([row]), tokens, data.extents, data.high, masks)
            chosen = sample(torch.arange(len(pose_rows)), size.poses, rng)
            views.record(shot.rows, shot.rotations.cpu())
            renders.append(new_views(studio, shot, size.views, params.hallucinate.view_range_deg, rng))
            renders.append(new_poses(studio, shot, poses, chosen))
            table += [(row, "view", row)] * size.views + [(row, "pose", x) for x in pose_rows[chosen].tolist()]

    Renders.join(renders).save(stage.out / "renders.safetensors")
    views.save(stage.out / "views.safetensors")
    pd.DataFrame(table, columns=["row", "branch", "shape_row"]).to_parquet(stage.out / "candidates.parquet")


if __name__ == "__main__":
    run(main)
