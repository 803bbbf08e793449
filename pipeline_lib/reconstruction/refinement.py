"""Fitting a predicted mesh to its own photo's estimated mask and detected keypoints. No annotation is read."""

from dataclasses import replace

import torch
from torch import Tensor

from pipeline_lib.geometry.outline import Outline
from pipeline_lib.geometry.sphere import Sphere, symmetrise
from pipeline_lib.reconstruction.alignment import KeypointPulls, spread
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction

_ROUNDS = 8
_REACHES = (0.35, 0.08)
"""How far over the unit sphere a pull spreads, in the first round and in the last."""
_SMOOTHING = 0.3
_CAMERA_STEPS, _SYMMETRY_STEPS = 3, 2


@torch.no_grad()
def refine(network: MeshNetwork, found: Prediction, masks: Tensor, extents: Tensor) -> Prediction:
    """Coarse to fine, the mesh's outline goes to the mask's, and its keypoints to the detected ones."""
    sphere, cameras, offsets = network.sphere, found.cameras, torch.zeros_like(found.vertices)
    outline = Outline.of(masks, extents)
    keypoints = KeypointPulls(sphere, network.attachments, found.detections)
    for reach in torch.linspace(*_REACHES, _ROUNDS).tolist():
        points = cameras.project(found.vertices + offsets)
        weights, moves = outline.pulls(points, sphere)
        pulls = torch.cat([moves, weights], dim=2) + keypoints(points, sphere.normals(points), reach)
        offsets = offsets + spread(pulls, reach, cameras, sphere)
        offsets = offsets - _SMOOTHING * sphere.laplacian(offsets)
    found = _straightened(found, cameras.project(found.vertices + offsets)[..., :2], sphere)
    if not network.articulation:
        return found
    return replace(found, vertices=network.articulation.pointed(found.vertices, network.attachments @ found.vertices))


def _straightened(found: Prediction, places: Tensor, sphere: Sphere) -> Prediction:
    """The mesh whose vertices are seen at `places`, with as much of that explained by the camera as can be.

    Otherwise a camera that is a little off shears the shape, and one that is too near widens it.
    """
    cameras, limbs = found.cameras, found.cameras.project(found.limbs)[..., :2]
    for _ in range(_CAMERA_STEPS):
        cameras = cameras.refitted(found.posed, places)

    def seen_at(points: Tensor, targets: Tensor) -> Tensor:
        return points + cameras.back_project(targets - cameras.project(points)[..., :2])

    vertices = seen_at(found.posed, places)
    for _ in range(_SYMMETRY_STEPS):
        vertices = seen_at(found.posed + symmetrise(vertices - found.posed, sphere.mirror), places)
    limbs = seen_at(found.limbs, limbs) * found.limbs.any(-1, keepdim=True)
    return replace(found, vertices=vertices, limbs=limbs, cameras=cameras)
