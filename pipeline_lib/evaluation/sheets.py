"""Sheets of pictures, for the eye to check what the numbers say. Each is uint8 [rows, columns, 3, S, S]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.geometry.cameras import angles_to_rotations, stretch, turntable_azimuths_deg
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.pixels import resize, to_bytes, to_unit
from pipeline_lib.reconstruction.studio import Studio
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.training.compute import Compute


def spread(values: Tensor, count: int) -> Tensor:
    """At most `count` evenly spaced entries: a choice that does not look at the results."""
    return values[torch.linspace(0, len(values) - 1, min(count, len(values))).long()]


def style_mixing(bowtie: Bowtie, photos: Tensor, features: Tensor, compute: Compute, rng: torch.Generator) -> Tensor:
    """FBNet's figure 5. Each row's photo drives the 3D layers, and each column's the 2D ones."""
    count = len(photos)
    shapes, styles = features[torch.cartesian_prod(torch.arange(count), torch.arange(count))].unbind(1)
    rotations, noise = angles_to_rotations(torch.full((count**2,), 70.0)), bowtie.draw_noise(1, rng)
    mixed = to_bytes(compute.map(bowtie.imagine, shapes, rotations, noise.expand(count**2, -1), styles))
    sheet = F.pad(mixed.unflatten(0, (count, count)), [0] * 6 + [1, 0] * 2, value=255)
    sheet[0, 1:] = sheet[1:, 0] = photos
    return sheet


@torch.no_grad()
def mesh_overlays(studio: Studio, rows: Tensor, azimuths: int) -> Tensor:
    """Each photo, its estimated mask, its shaded mesh laid over it, and the textured mesh all the way round."""
    sphere, sitters, subjects = studio.network.sphere, studio.sitters, studio.reconstruct(rows)
    photos, masks = (resize(to_unit(x[rows]), studio.size_px) for x in (sitters.photos, sitters.masks))
    points = subjects.cameras.project(subjects.vertices)
    placed = stretch(points, sitters.extents[rows].to(points.device))
    face_ids = rasterise(placed, sphere.faces, studio.size_px)
    light = interpolate(sphere.normals(points)[..., 2:].abs(), placed, sphere.faces, face_ids).movedim(-1, 1).cpu()
    overlay = photos.lerp(light * torch.tensor([0.3, 0.8, 1.0])[:, None, None], 0.7 * (face_ids.cpu() >= 0)[:, None])

    turned = [
        studio.render(subjects, rotation.expand(len(rows), 3, 3)).images
        for rotation in angles_to_rotations(turntable_azimuths_deg(azimuths))
    ]
    return torch.stack([*map(to_bytes, (photos, torch.ones_like(photos).lerp(photos, masks), overlay)), *turned], dim=1)
