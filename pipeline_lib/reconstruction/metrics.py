"""How well meshes fit their photos, by CMR's two measures. Training chooses its weights by them too."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import to_unit
from pipeline_lib.geometry.cameras import Cameras, stretch
from pipeline_lib.geometry.raster import rasterise
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction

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
    predict: Callable[[Tensor], Prediction],
    network: MeshNetwork,
    rows: Tensor,
    extents: Tensor,
    keypoints: Tensor,
    masks: Tensor,
) -> dict[str, float]:
    """PCK, and the mean IoU of hard silhouettes, from 0 to 1, of what `predict` gives for some of these rows."""
    overlaps, places = [], []
    for batch in rows.split(32):
        with torch.no_grad():
            found = predict(batch)
            truth, halves = window_images(to_unit(masks[batch]))[:, 0] > 0.5, extents[batch].to(network.device)
            meshes = (window_points(x, found.cameras, halves) for x in (found.vertices, network.mean_shape))
            drawn = (rasterise(x, network.sphere.faces, truth.shape[-1]).cpu() >= 0 for x in meshes)
            overlaps.append(torch.stack([iou(x, truth) for x in drawn], dim=1))
            places.append(found.cameras.project(network.keypoints(found.vertices, found.limbs))[..., :2].cpu())
    mask_iou, mean_shape_iou = torch.cat(overlaps).mean(0).tolist()
    return {
        "pck10": pck(torch.cat(places), keypoints[rows]),
        "mask_iou": mask_iou,
        "mean_shape_mask_iou": mean_shape_iou,
    }


def widths(vertices: Tensor) -> Tensor:
    """[N]: each mesh's width from left to right, over its length along the main axis of its side view."""
    side_views = vertices[..., 1:] - vertices[..., 1:].mean(1, keepdim=True)
    along = (side_views @ torch.linalg.eigh(side_views.mT @ side_views).eigenvectors[..., -1:])[..., 0]
    return (vertices[..., 0].amax(1) - vertices[..., 0].amin(1)) / (along.amax(1) - along.amin(1))


def width_ratio(widths: Tensor, azimuths_deg: Tensor) -> dict[str, float | None]:
    """Whether meshes are as wide from the side, where a photo does not show that, as from the front or the rear."""
    off_side = (azimuths_deg % 180 - 90).abs()
    side, ends = (float(x.median()) if len(x) else None for x in (widths[off_side <= 25], widths[off_side >= 90 - 17]))
    return {"from_side": side, "from_front_or_rear": ends, "ratio": side and ends and side / ends}
