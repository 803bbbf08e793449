"""Moving a mesh's outline onto a mask's, by nearest points. It reaches further than a silhouette's gradient."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import dilate, erode, pixel_centres
from pipeline_lib.geometry.cameras import stretch
from pipeline_lib.geometry.sphere import Sphere

_POINTS = 128
_RIM = 0.45
"""A vertex is on the outline if its normal is within this sine of the image plane."""
_REACH = 0.35
"""A part of the mask that lies much further than this from the mesh is probably another object."""


@dataclass(frozen=True)
class Outline:
    masks: Tensor
    extents: Tensor
    points: Tensor
    """[N, P, 2], in the box frame. An outline with fewer points has the rest far away."""

    @classmethod
    def of(cls, masks: Tensor, extents: Tensor) -> Self:
        """Masks [N, 1, S, S] from 0 to 1. Gaps as narrow as a twig are closed."""
        size_px, solid = masks.shape[-1], erode(dilate(F.pad(masks, [3] * 4), 1), 1)[..., 2:-2, 2:-2]
        hard = (solid > 0.5).float()
        edge = (hard - erode(hard, 1))[..., 1:-1, 1:-1].flatten(1)
        # Multiples of the golden ratio spread the chosen pixels evenly, without a random draw.
        order = torch.arange(size_px**2, device=masks.device) * 0.618034 % 1
        found, pixels = (edge * (1 + order)).topk(min(_POINTS, size_px**2), dim=1)
        points = pixel_centres(size_px, masks.device).flatten(0, 1)[pixels] * extents[:, None]
        return cls(solid[..., 1:-1, 1:-1], extents, points + 100 * (found == 0)[..., None])

    @torch.no_grad()
    def pulls(self, points: Tensor, sphere: Sphere) -> tuple[Tensor, Tensor]:
        """For vertices [N, V, 3] in the box frame: a weight [N, V, 1], and the weighted move [N, V, 2] to make.

        Each point of the mask's outline draws the nearest vertex of the mesh's outline outwards, and each such
        vertex that is outside the mask goes to the nearest point.
        """
        flat, normals = points[..., :2], sphere.normals(points)
        on_rim = normals[..., 2:].abs() < _RIM
        lengths = flat.square().sum(-1) + 1e3 * ~on_rim[..., 0]
        distances = torch.baddbmm(lengths[:, None], self.points, flat.mT, alpha=-2)  # squared, less the points' own

        nearest = distances.min(2).indices[..., None].expand(-1, -1, 2)
        outwards = self.points - flat.gather(1, nearest)
        trust = (-outwards.square().sum(-1, keepdim=True) / (2 * _REACH**2)).exp()
        trust = trust * ((outwards * normals.gather(1, nearest)).sum(-1, keepdim=True) > 0)

        distances += self.points.square().sum(-1, keepdim=True)
        inwards = self.points.gather(1, distances.min(1).indices[..., None].expand(-1, -1, 2)) - flat
        covered = F.grid_sample(self.masks, stretch(flat, self.extents)[:, None], align_corners=False)[:, 0].mT
        outside = (on_rim & (covered < 0.5) & (inwards.norm(dim=-1, keepdim=True) < 2)).to(points)
        weights = outside.scatter_add(1, nearest[..., :1], trust)
        return weights, (outside * inwards).scatter_add(1, nearest, trust * outwards)
