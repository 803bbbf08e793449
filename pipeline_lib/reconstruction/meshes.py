"""Textured meshes from photos, and pictures from textured meshes (f_gen in Imaginary 3D)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from pipeline_lib.core.boxes import stretch_pixels
from pipeline_lib.core.pixels import erode, fill, resize, to_bytes, to_unit
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import Cameras
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.refinement import refine
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.texture import sample_texture, texture_flow

_SUPERSAMPLING = 1.5


@dataclass(frozen=True)
class MeshInputs:
    """What reconstruction may know of each photo."""

    tokens: Tensor
    extents: Tensor
    photos: Tensor
    masks: Tensor
    """8-bit, as are the photos."""

    @classmethod
    def open(cls, data: Prepared, tokens_folder: Path, masks_folder: Path) -> Self:
        tokens, masks = open_array(tokens_folder / "tokens.npy"), open_array(masks_folder / "masks.npy")
        return cls(tokens, data.extents, data.high, masks)


@dataclass(frozen=True)
class TexturedMeshes:
    """Reconstructed photos. All meshes share their connectivity, so any texture fits any shape."""

    rows: Tensor
    vertices: Tensor
    keypoints: Tensor
    cameras: Cameras
    flow: Tensor
    textures: Tensor
    """[N, 3, T, T]: the photo, with its object's colours spread over the background."""
    backgrounds: Tensor
    """The photo, with its background spread over the object."""

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(**{name: values[index] for name, values in vars(self).items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        def joined(items: Sequence[object]) -> dict[str, Any]:
            columns = {name: [getattr(item, name) for item in items] for name in vars(items[0])}
            return {name: Cameras(**joined(x)) if name == "cameras" else torch.cat(x) for name, x in columns.items()}

        return cls(**joined(parts))

    def repeated(self, count: int) -> Self:
        return self[torch.arange(len(self.rows)).repeat_interleave(count)]


@dataclass(frozen=True)
class Reconstructor:
    network: MeshNetwork
    inputs: MeshInputs
    size_px: int

    @torch.no_grad()
    def reconstruct(self, rows: Tensor) -> TexturedMeshes:
        """The network's meshes, each refined against its own mask and textured from its own photo."""
        network, size_px = self.network, round(self.size_px * _SUPERSAMPLING)
        tokens, extents, photos, masks = (x[rows].to(network.device) for x in vars(self.inputs).values())
        images, masks = resize(to_unit(photos), size_px), to_unit(masks)
        found = refine(network, network(tokens, extents), masks, extents)
        # Pixels on the outline mix object and background, so neither fill may use them.
        textures = fill(images, erode(resize(masks, size_px), max(1, size_px // 50)).square())
        backgrounds = fill(images, resize(erode(1 - masks, 3), size_px))
        flow = texture_flow(found.cameras.project(found.vertices), extents, textures, network.sphere)
        return TexturedMeshes(rows, found.vertices, found.keypoints, found.cameras, flow, textures, backgrounds)

    @torch.no_grad()
    def render(self, meshes: TexturedMeshes, rotations: Tensor) -> Renders:
        """One picture per subject, cut to its silhouette's box as a photo is to its object's."""
        rotations, faces = rotations.to(meshes.vertices.device), self.network.sphere.faces
        points = meshes.vertices @ rotations.mT
        low, high = points.aminmax(dim=1, keepdim=True)
        centres, halves = (high + low) / 2, (high - low) / 2
        keypoints = (meshes.keypoints @ rotations.mT - centres)[..., :2] / halves[..., :2].amax(-1, keepdim=True)

        points = (points - centres) / halves
        face_ids = rasterise(points, faces, meshes.textures.shape[-1])
        colours = sample_texture(interpolate(meshes.flow, points, faces, face_ids), meshes.textures)
        covered = (face_ids >= 0)[:, None]
        pictures = to_bytes(torch.where(covered, colours, meshes.backgrounds)).cpu()
        images = stretch_pixels(pictures, self.size_px)
        masks = to_bytes(resize(covered.float(), self.size_px))
        return Renders(images, masks.cpu(), rotations.cpu(), keypoints.cpu(), meshes.rows)
