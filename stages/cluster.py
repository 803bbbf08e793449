"""Cluster each shot's renders by their keypoints."""

import pandas as pd

from pipeline_lib.randomness import derive_seed
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.selection.clusters import cluster_poses
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, source = stage.params, stage.input("hallucinate")
    candidates = pd.read_parquet(source / "candidates.parquet")
    keypoints = Renders.load(source).keypoints.numpy()
    seed = derive_seed(params.seed, stage.name)
    candidates["cluster"] = cluster_poses(keypoints, candidates.row.to_numpy(), params.sizes.cluster.clusters, seed)
    candidates.to_parquet(stage.out / "candidates.parquet")


if __name__ == "__main__":
    run(main)
