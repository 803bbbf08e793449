"""How well meshes fit their photos, by CMR's two measures. Training chooses its weights by them too."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.geometry.cameras import Cameras, stretch
from pipeline_lib.geometry.raster import rasterise
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.refinement import refine

MARGIN = 1.25
"""Silhouettes are compared in a window this much wider than the box, so that overshooting it counts."""


def pck(points: Tensor, keypoints: Tensor, threshold: float = 0.1) -> float:
    """The share of visible keypoints [N, K, 3] with their point [N, K, 2] within `threshold` of the box's longer side.

    That side is 2 long in the box frame.
    """
    errors = (points - keypoints[..., :2]).norm(dim=-1) / 2
    return float(((errors < threshold) * keypoints[..., 2]).sum() / keypoints[..., 2].sum())


def iou(first: Tensor, second: Tensor) -> Tensor:
    """[N]: intersection over union of boolean masks [N, S, S]."""
    return (first & second).sum((1, 2)) / (first | second).sum((1, 2)).clamp(min=1)


def window_points(vertices: Tensor, cameras: Cameras, extents: Tensor) -> Tensor:
    return stretch(cameras.project(vertices), MARGIN * extents)


def window_images(images: Tensor) -> Tensor:
    """Crops [N, C, S, S], padded with zeros to the window."""
    return F.pad(images, [round(images.shape[-1] * (MARGIN - 1) / 2)] * 4)


def measure_fit(
    network: MeshNetwork,
    compute: Compute,
    rows: Tensor,
    tokens: Tensor,
    extents: Tensor,
    keypoints: Tensor,
    masks: Tensor,
    refine_to: Tensor | None = None,
) -> dict[str, float]:
    """PCK, and the mean IoU of hard silhouettes, from 0 to 1.

    The meshes are the feed-forward ones, unless there are estimated masks to refine them to.
    """

    def measure(tokens: Tensor, extents: Tensor, masks: Tensor, *estimated: Tensor) -> Tensor:
        found = network(tokens, extents)
        if estimated:
            found = refine(network, found, to_unit(*estimated), extents)
        truth, overlaps = window_images(to_unit(masks))[:, 0] > 0.5, []
        for vertices in (found.vertices, network.mean_shape):
            points = window_points(vertices, found.cameras, extents)
            overlaps.append(iou(rasterise(points, network.sphere.faces, truth.shape[-1]) >= 0, truth))
        return torch.cat([torch.stack(overlaps, 1)[:, None], found.cameras.project(found.keypoints)[..., :2]], dim=1)

    estimated = [] if refine_to is None else [refine_to]
    measured = compute.exact().map(measure, tokens, extents, masks, *estimated, rows=rows)
    mask_iou, mean_shape_iou = measured[:, 0].mean(0).tolist()
    return {"pck10": pck(measured[:, 1:], keypoints[rows]), "mask_iou": mask_iou, "mean_shape_mask_iou": mean_shape_iou}
