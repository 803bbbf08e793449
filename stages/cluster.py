"""Cluster each shot's renders by their keypoints."""

import numpy as np
import pandas as pd

from pipeline_lib.core.params import SEED
from pipeline_lib.core.randomness import derive_seed
from pipeline_lib.selection.clusters import cluster_poses
from pipeline_lib.selection.params import CLUSTER_SIZE
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    source, seed = stage.input("hallucinate"), derive_seed(stage.params[SEED], stage.name)
    candidates, keypoints = pd.read_parquet(source / "candidates.parquet"), np.load(source / "candidates/keypoints.npy")
    candidates["cluster"] = cluster_poses(
        keypoints, candidates.row.to_numpy(), stage.params[CLUSTER_SIZE].clusters, seed
    )
    candidates.to_parquet(stage.out / "candidates.parquet")


if __name__ == "__main__":
    run("cluster", main)
