"""Grouping one shot's renders by pose (Imaginary 3D section 3.4)."""

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits


def cluster_poses(keypoints: np.ndarray, groups: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """k-means on keypoints [M, K, 2], within each group. No two groups share a cluster number."""
    numbers = np.zeros(len(groups), dtype=np.int64)
    with threadpool_limits(1):  # with more threads, k-means does not repeat
        for index, group in enumerate(np.unique(groups)):
            members = np.flatnonzero(groups == group)
            poses = keypoints[members].reshape(len(members), -1)
            kmeans = KMeans(min(clusters, len(np.unique(poses, axis=0))), n_init=2, random_state=seed)
            numbers[members] = index * clusters + kmeans.fit_predict(poses)
    return numbers
