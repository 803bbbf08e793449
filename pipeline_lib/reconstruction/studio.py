"""Textured meshes from photos, and pictures from textured meshes (f_gen in Imaginary 3D)."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.datasets.images import crop, to_picture
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.pixels import look_up, resize, to_bytes, to_unit
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.renders import Renders

_SUPERSAMPLING = 1.5


@dataclass(frozen=True)
class Subjects:
    """Reconstructed photos. All meshes share their connectivity, so any texture fits any shape."""

    rows: Tensor
    vertices: Tensor
    keypoints: Tensor
    rotations: Tensor
    flow: Tensor
    textures: Tensor
    """[N, 3, T, T]: the photo, with its object's colours spread over the background."""
    backgrounds: Tensor
    """The photo, with its background spread over the object."""

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(**{name: tensor[index] for name, tensor in vars(self).items()})


@dataclass(frozen=True)
class Studio:
    network: MeshNetwork
    size_px: int

    @torch.no_grad()
    def reconstruct(self, rows: Tensor, tokens: Tensor, extents: Tensor, photos: Tensor, masks: Tensor) -> Subjects:
        """Reconstruct the given rows of the other arguments."""
        device, size_px = self.network.device, round(self.size_px * _SUPERSAMPLING)
        found = self.network(tokens[rows].to(device), extents[rows].to(device))
        images, masks = (to_unit(x[rows].to(device)) for x in (photos, masks))
        images = resize(images, size_px)
        # Pixels on the outline mix object and background, so neither fill may use them.
        inside, outside = (resize(-F.max_pool2d(-x, 3, 1, 1), size_px) for x in (masks, 1 - masks))
        textures, backgrounds = fill(images, inside), fill(images, -F.max_pool2d(-outside, 5, 1, 2))
        return Subjects(
            rows, found.vertices, found.keypoints, found.cameras.rotations, found.flow, textures, backgrounds
        )

    @torch.no_grad()
    def render(self, subjects: Subjects, rotations: Tensor) -> Renders:
        """One picture per subject, cut to its silhouette's box as a photo is to its object's."""
        rotations = rotations.to(subjects.vertices.device)
        points = subjects.vertices @ rotations.mT
        low, high = points.aminmax(dim=1, keepdim=True)
        centres, halves = (high + low) / 2, (high - low) / 2
        keypoints = (subjects.keypoints @ rotations.mT - centres)[..., :2] / halves[..., :2].amax(-1, keepdim=True)

        colours, covered = self.shade(subjects, (points - centres) / halves)
        pictures = to_bytes(torch.where(covered, colours, subjects.backgrounds)).cpu()
        images = torch.stack([crop(to_picture(picture), None, self.size_px) for picture in pictures])
        masks = to_bytes(resize(covered.float(), self.size_px))
        return Renders(images, masks.cpu(), rotations.cpu(), keypoints.cpu(), subjects.rows)

    def shade(self, subjects: Subjects, points: Tensor) -> tuple[Tensor, Tensor]:
        """The colours [N, 3, T, T] and coverage [N, 1, T, T] of subjects whose vertices are at `points`."""
        faces = self.network.sphere.faces
        face_ids = rasterise(points, faces, subjects.textures.shape[-1])
        colours = look_up(subjects.textures, interpolate(subjects.flow, points, faces, face_ids))
        return colours, (face_ids >= 0)[:, None]


def fill(images: Tensor, trust: Tensor) -> Tensor:
    """Paint over the untrusted pixels with ever coarser averages of the trusted ones."""
    if images.shape[-1] == 1:
        return images
    weights = trust + 1e-4
    coarse_weights, coarse = (F.avg_pool2d(x, 2, ceil_mode=True) for x in (weights, images * weights))
    filled = fill(coarse / coarse_weights, (4 * coarse_weights - 4e-4).clamp(0, 1))
    return resize(filled, images.shape[-1]).lerp(images, trust)
