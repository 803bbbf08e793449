"""Fitting a predicted mesh to its own photo's estimated mask and detected keypoints. No annotation is read."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.geometry.outline import Outline
from pipeline_lib.geometry.sphere import blend, symmetrise
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction

_ROUNDS = 16
_REACHES = (0.4, 0.1)
"""How far over the unit sphere a pull spreads, in the first round and in the last."""
_KEYPOINT_WEIGHT = 2.0
_INERTIA = 0.5
_ASYMMETRY = 0.5
"""The share of a move that the other side does not mirror. A turned head needs some."""
_SMOOTHING = 0.3


@torch.no_grad()
def refine(network: MeshNetwork, found: Prediction, masks: Tensor, extents: Tensor) -> Prediction:
    """Coarse to fine, each vertex takes the weighted mean of the moves that the vertices round it should make."""
    sphere, cameras, outline = network.sphere, found.cameras, Outline.of(masks, extents)
    assignment, apart = network.assignment_logits.softmax(1), torch.cdist(sphere.vertices, sphere.vertices).square()
    offsets = torch.zeros_like(found.vertices)
    for reach in torch.linspace(*_REACHES, _ROUNDS).tolist():
        points = cameras.project(found.vertices + offsets)
        weights, moves = outline.pulls(points, sphere)
        weights = weights + _KEYPOINT_WEIGHT * assignment.sum(0)[:, None]
        moves = moves + _KEYPOINT_WEIGHT * assignment.T @ (found.detections - assignment @ points[..., :2])
        kernel = (-apart / (2 * reach**2)).clamp(min=-20).exp()  # denormal numbers are slow
        spread = blend(torch.cat([moves, weights], dim=2), kernel)
        step = F.pad(spread[..., :2] / (spread[..., 2:] + _INERTIA), (0, 1)) @ cameras.rotations
        step = step / cameras.scales[:, None, None]
        offsets = offsets + symmetrise(step, sphere.mirror).lerp(step, _ASYMMETRY)
        offsets = offsets - _SMOOTHING * sphere.laplacian(offsets)
    vertices = found.vertices + offsets
    return replace(found, vertices=vertices, keypoints=assignment @ vertices)
