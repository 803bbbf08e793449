"""Moving a mesh within the image plane, which is all that one photo can say of it. Depth is left to the shape."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.core.pixels import look_up
from pipeline_lib.geometry.cameras import Cameras, stretch
from pipeline_lib.geometry.sphere import Sphere, blend, symmetrise

_INERTIA, _KEYPOINT_WEIGHT = 0.5, 3.0
_ASYMMETRY = 0.4
"""The share of a move that the other side does not mirror."""
_REACHES = (0.4, 0.22, 0.13)
_PROBES = (-0.2, -0.08, 0.0, 0.08, 0.2, 0.4)
"""Where a vertex looks: how far out from the outline, in the box frame."""
_CHANNELS, _HIDDEN = 6, 48


def spread(pulls: Tensor, reach: float, cameras: Cameras, sphere: Sphere) -> Tensor:
    """Offsets [N, V, 3] in the object frame, from each vertex's weighted move in the image and its weight [N, V, 3].

    A vertex takes the weighted mean of the moves within about `reach` of it on the unit sphere.
    """
    total = blend(pulls, sphere.kernel(reach))
    step = cameras.back_project(total[..., :2] / (total[..., 2:] + _INERTIA))
    return symmetrise(step, sphere.mirror).lerp(step, _ASYMMETRY)


class Alignment(nn.Module):
    """Coarse to fine, each vertex reads the feature map across its part of the outline, and says how far to move."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.edges = nn.Sequential(nn.Conv2d(width, 4 * _CHANNELS, 3, padding=1), nn.PixelShuffle(2))
        inputs = len(_PROBES) * _CHANNELS
        self.steps = nn.ModuleList(
            nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 2)) for _ in _REACHES
        )
        self.probes = nn.Buffer(torch.tensor(_PROBES)[:, None], persistent=False)

    def forward(
        self, vertices: Tensor, features: Tensor, cameras: Cameras, extents: Tensor, keypoints: "KeypointPulls"
    ) -> Tensor:
        sphere, edges = keypoints.sphere, F.pad(self.edges(features), [1] * 4)  # beyond the box there is nothing
        inner = 1 - 2 / edges.shape[-1]
        for step, reach in zip(self.steps, _REACHES, strict=True):
            points = cameras.project(vertices)
            normals = sphere.normals(points.detach())
            depths, rim = normals[..., 2].abs().topk(len(sphere.vertices) // 3, largest=False, sorted=False)
            places = rim[..., None].expand(-1, -1, 3)
            outwards = F.normalize(normals.gather(1, places)[..., :2], dim=-1)
            probes = points.detach().gather(1, places)[..., None, :2] + self.probes * outwards[:, :, None]
            seen = look_up(edges, inner * stretch(probes.flatten(1, 2), extents).view_as(probes))
            distances, trust = step(seen.permute(0, 2, 3, 1).flatten(2)).chunk(2, dim=-1)
            weights = 2 * trust.sigmoid() * (1 - depths[..., None] / 0.45).relu()
            pulls = torch.zeros_like(points).scatter(
                1, places, weights * F.pad(distances * outwards / 4, (0, 1), value=1)
            )
            vertices = vertices + spread(pulls + keypoints(points, normals, reach), reach, cameras, sphere)
        return vertices


class KeypointPulls:
    """Each detected keypoint draws the vertices that it is attached to."""

    def __init__(self, sphere: Sphere, attachments: Tensor, detections: Tensor) -> None:
        self.sphere, self.attachments, self.detections = sphere, attachments, detections

    def __call__(self, points: Tensor, normals: Tensor, reach: float) -> Tensor:
        """One that faces away is hidden. One that faces the camera would crease the surface if it pulled finely."""
        moves, away = self.detections - self.attachments @ points[..., :2], self.attachments @ normals[..., 2:]
        weights = (1.5 - 2 * away).clamp(0, 1) * (2 + 3 * away).clamp((reach / _REACHES[0]) ** 4, 1)
        return self.attachments.T @ (_KEYPOINT_WEIGHT * weights * F.pad(moves, (0, 1), value=1))
