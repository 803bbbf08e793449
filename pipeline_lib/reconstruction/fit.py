"""How well predicted meshes fit their photos."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.geometry.cameras import Cameras, stretch
from pipeline_lib.geometry.raster import rasterise
from pipeline_lib.pixels import to_unit
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.refinement import refine
from pipeline_lib.training.compute import Compute

MARGIN = 1.25
"""Silhouettes are compared in a window this much wider than the box, so that overshooting it counts."""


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
    """PCK within 0.1 of the box's longer side, and the mean IoU of hard silhouettes, from 0 to 1.

    The meshes are the feed-forward ones, unless there are estimated masks to refine them to.
    """

    def measure(tokens: Tensor, extents: Tensor, keypoints: Tensor, masks: Tensor, *estimated: Tensor) -> Tensor:
        found = network(tokens, extents)
        if estimated:
            found = refine(network, found, to_unit(*estimated), extents)
        errors = (found.cameras.project(found.keypoints)[..., :2] - keypoints[..., :2]).norm(dim=-1) / 2
        columns = [((errors < 0.1) * keypoints[..., 2]).sum(1), keypoints[..., 2].sum(1)]
        truth = window_images(to_unit(masks))[:, 0] > 0.5
        for vertices in (found.vertices, network.mean_shape):
            points = window_points(vertices, found.cameras, extents)
            drawn = rasterise(points, network.sphere.faces, truth.shape[-1]) >= 0
            columns.append((drawn & truth).sum((1, 2)) / (drawn | truth).sum((1, 2)).clamp(min=1))
        return torch.stack(columns, dim=1)

    estimated = [] if refine_to is None else [refine_to]
    means = compute.exact().map(measure, tokens, extents, keypoints, masks, *estimated, rows=rows).mean(0)
    hits, visible, iou, mean_shape_iou = means
    return {
        "pck10": float(hits / visible),
        "mask_iou": float(iou),
        "mean_shape_mask_iou": float(mean_shape_iou),
    }
