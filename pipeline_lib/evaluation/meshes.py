"""Scoring and drawing the meshes of test photos."""

from typing import Any

import torch
from torch import Tensor

from pipeline_lib.birds.dataset import draw_photo
from pipeline_lib.birds.params import SourceSize
from pipeline_lib.core.boxes import Box, crop, stretch_pixels
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import resize, to_bytes, to_unit
from pipeline_lib.core.randomness import spread
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.metrics import psnr
from pipeline_lib.geometry.cameras import angles_to_rotations, rotation_gaps_deg, stretch, turntable_azimuths_deg
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.reconstruction.meshes import Reconstructor
from pipeline_lib.reconstruction.metrics import measure_fit

TURNS_DEG = (30, 90, 180)
_PHOTOS = 48


def score_meshes(reconstructor: Reconstructor, data: Prepared, rows: Tensor, compute: Compute) -> dict[str, Any]:
    """Against the data set's own masks, if all these photos have one."""
    inputs, given = reconstructor.inputs, bool(data.has_mask[rows].all())
    arrays = inputs.tokens, data.extents, data.keypoints, data.masks if given else inputs.masks
    fit: dict[str, Any] = measure_fit(reconstructor.network, compute, rows, *arrays)
    fit["refined"] = measure_fit(reconstructor.network, compute, rows, *arrays, refine_to=inputs.masks)
    if not data.keypoints[rows].any():
        fit["pck10"] = fit["refined"]["pck10"] = None
    return {"protocol": {"masks": "the data set's" if given else "estimated"}, "mesh": fit}


def against_truth(
    reconstructor: Reconstructor, data: Prepared, rows: Tensor, size: SourceSize, seed: int
) -> dict[str, object]:
    """What only built-in birds can show: how far cameras are from the true ones, and renders from true unseen views.

    Each view is turned about the photo's vertical. Its baseline is the photo itself, not turned.
    """
    assert data.true_rotations is not None
    rows = spread(rows, _PHOTOS)
    meshes, photo_ids = reconstructor.reconstruct(rows), data.photos.photo_id[rows.numpy()].astype(int)
    found, views = meshes.cameras.rotations.cpu(), {}
    photos = stretch_pixels(reconstructor.inputs.photos[rows], reconstructor.size_px)
    for turn_deg in TURNS_DEG:
        pictures = [draw_photo(photo_id, size, seed, turn_deg) for photo_id in photo_ids]
        targets, masks = (
            torch.stack([crop(getattr(x, part), Box(*x.box), reconstructor.size_px) for x in pictures])
            for part in ("image", "mask")
        )
        renders = reconstructor.render(meshes, angles_to_rotations(torch.tensor(float(turn_deg))) @ found).images
        views[turn_deg] = {"render": psnr(renders, targets, masks), "photo": psnr(photos, targets, masks)}
    return {
        "n": len(rows),
        "camera_error_deg": float(rotation_gaps_deg(found, data.true_rotations[rows]).median()),
        "psnr": views,
    }


@torch.no_grad()
def mesh_overlays(reconstructor: Reconstructor, rows: Tensor, azimuths: int) -> Tensor:
    """Each photo, its estimated mask, its shaded mesh laid over it, and the textured mesh all the way round."""
    sphere, inputs, meshes = reconstructor.network.sphere, reconstructor.inputs, reconstructor.reconstruct(rows)
    photos, masks = (resize(to_unit(x[rows]), reconstructor.size_px) for x in (inputs.photos, inputs.masks))
    points = meshes.cameras.project(meshes.vertices)
    placed = stretch(points, inputs.extents[rows].to(points.device))
    face_ids = rasterise(placed, sphere.faces, reconstructor.size_px)
    light = interpolate(sphere.normals(points)[..., 2:].abs(), placed, sphere.faces, face_ids).movedim(-1, 1).cpu()
    overlay = photos.lerp(light * torch.tensor([0.3, 0.8, 1.0])[:, None, None], 0.7 * (face_ids.cpu() >= 0)[:, None])

    turned = [
        reconstructor.render(meshes, rotation.expand(len(rows), 3, 3)).images
        for rotation in angles_to_rotations(turntable_azimuths_deg(azimuths))
    ]
    return torch.stack([*map(to_bytes, (photos, torch.ones_like(photos).lerp(photos, masks), overlay)), *turned], dim=1)
