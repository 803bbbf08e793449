"""Pictures of textured meshes (f_gen in Imaginary 3D). Each is cut to its object's box, as a photo is."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import resize, to_bytes
from pipeline_lib.geometry.raster import rasterise, shade
from pipeline_lib.geometry.sphere import Sphere
from pipeline_lib.reconstruction.meshes import TexturedMeshes
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.texture import sample_texture

SUPERSAMPLING = 1.5

_MARGIN = 0.1
"""Round the object, as a share of its box's half-sides."""


@dataclass(frozen=True)
class Windows:
    """The part of each camera's image plane that a picture shows, in the units of the object frame."""

    rotations: Tensor
    centres: Tensor
    """[N, 2]"""
    halves: Tensor
    """[N, 2]"""

    @classmethod
    def around(cls, meshes: TexturedMeshes, rotations: Tensor, margin: float = _MARGIN) -> Self:
        """A photo's box holds the object's limbs too."""
        rotations = rotations.to(meshes.vertices.device)
        low, high = (meshes.points @ rotations.mT)[..., :2].aminmax(dim=1)
        return cls(rotations, (high + low) / 2, (1 + margin) * (high - low) / 2)

    @classmethod
    def at_one_scale(cls, meshes: TexturedMeshes, rotations: Tensor) -> Self:
        """Squares that hold the ball round each object, whatever the view."""
        rotations, points = rotations.to(meshes.vertices.device), meshes.vertices
        middles = (points.amax(1, keepdim=True) + points.amin(1, keepdim=True)) / 2
        radii = (1 + _MARGIN / 2) * (meshes.points - middles).norm(dim=-1).amax(1, keepdim=True)
        return cls(rotations, (middles @ rotations.mT)[:, 0, :2], radii.expand(-1, 2))

    @classmethod
    def of_photos(cls, meshes: TexturedMeshes) -> Self:
        scales = meshes.cameras.scales[:, None]
        return cls(meshes.cameras.rotations, -meshes.cameras.shifts / scales, meshes.extents / scales)

    def place(self, points: Tensor) -> Tensor:
        """Object points [N, P, 3] to x and y from -1 to 1, and depth."""
        turned = points @ self.rotations.mT
        return torch.cat([(turned[..., :2] - self.centres[:, None]) / self.halves[:, None], turned[..., 2:]], dim=2)


@dataclass(frozen=True)
class Layer:
    """The object alone. All is premultiplied by its coverage."""

    colours: Tensor
    coverage: Tensor
    surfaces: Tensor
    """[N, 6, S, S] from 0 to 1: how far the photo gave the colour, the place on the sphere (3), the normal's y and z.
    None of these changes in a mirror image."""

    @classmethod
    def draw(cls, meshes: TexturedMeshes, sphere: Sphere, windows: Windows, size_px: int) -> Self:
        tilts = sphere.normals(meshes.vertices @ windows.rotations.mT)[..., 1:]
        halved = torch.cat([sphere.vertices[:, :1].abs(), (1 + sphere.vertices[:, 1:]) / 2], dim=1)
        values = torch.cat([meshes.flow[..., 4:].sum(2, True), halved.expand_as(meshes.vertices), (1 + tilts) / 2], 2)
        return cls(*_draw(meshes, sphere, windows, size_px, values).split([3, 1, 6], dim=1))

    @staticmethod
    def draw_colours(meshes: TexturedMeshes, sphere: Sphere, windows: Windows, size_px: int) -> tuple[Tensor, ...]:
        """Only the colours and the coverage."""
        return _draw(meshes, sphere, windows, size_px, meshes.flow[..., :0]).split(3, dim=1)

    def guides(self, backgrounds: Tensor) -> Tensor:
        """What a guided generator is given, over `backgrounds` [N, 4, S, S] that say how far the photo gave them."""
        behind = (1 - self.coverage) * resize(backgrounds, self.coverage.shape[-1], "bicubic").clamp(0, 1)
        shown, shape = self.surfaces.split([1, 5], dim=1)
        return torch.cat([self.colours + behind[:, :3], self.coverage, shown + behind[:, 3:], shape], dim=1)


@torch.no_grad()
def _draw(meshes: TexturedMeshes, sphere: Sphere, windows: Windows, size_px: int, values: Tensor) -> Tensor:
    """Antialiased colours, coverage, and the vertices' other `values` [N, V, C], as the channels of images."""
    points = windows.place(meshes.vertices)
    face_ids = rasterise(points, sphere.faces, round(SUPERSAMPLING * size_px))
    values = torch.cat([meshes.flow, sphere.vertices.expand_as(points), F.pad(values, (1, 0), value=1)], dim=2)

    def textured(pixels: Tensor) -> Tensor:
        colours = sample_texture(pixels[..., :6], meshes.textures, pixels[..., 6:9], meshes.charts)
        return torch.cat([colours.movedim(1, -1), pixels[..., 9:]], dim=-1)

    return resize(shade(textured, values, points, sphere.faces, face_ids).movedim(-1, 1), size_px, "bicubic").clamp(
        0, 1
    )


def render(meshes: TexturedMeshes, sphere: Sphere, windows: Windows, sources: Tensor, size_px: int) -> Renders:
    """Over each mesh's own background."""
    guides = Layer.draw(meshes, sphere, windows, size_px).guides(meshes.backgrounds)
    keypoints = windows.place(meshes.keypoints)[..., :2] * (windows.halves / windows.halves.amax(1, True))[:, None]
    return Renders(to_bytes(guides).cpu(), windows.rotations.cpu(), keypoints.cpu(), sources)
