"""What only built-in birds can show: how far cameras are from the true ones, and renders from true unseen views."""

import torch
from torch import Tensor

from pipeline_lib.birds.album import portray
from pipeline_lib.datasets.images import Box, crop, stretch_pixels
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.sheets import spread
from pipeline_lib.geometry.cameras import angles_to_rotations, rotation_gaps_deg
from pipeline_lib.params import SourceSize
from pipeline_lib.pixels import to_unit
from pipeline_lib.reconstruction.studio import Studio

TURNS_DEG = (30, 90, 180)
_PHOTOS = 48


def psnr(images: Tensor, targets: Tensor, masks: Tensor) -> float:
    """In decibels, inside the masks: the mean over 8-bit images."""
    weights = to_unit(masks)
    errors = (weights * (to_unit(images) - to_unit(targets)).square().mean(1, True)).sum((1, 2, 3))
    return float(-10 * (errors / weights.sum((1, 2, 3))).log10().mean())


def against_truth(studio: Studio, data: Prepared, rows: Tensor, size: SourceSize, seed: int) -> dict[str, object]:
    """Each view is turned about the photo's vertical. Its baseline is the photo itself, not turned."""
    assert data.true_rotations is not None
    rows = spread(rows, _PHOTOS)
    subjects, photo_ids = studio.reconstruct(rows), data.photos.photo_id[rows.numpy()].astype(int)
    found, views = subjects.cameras.rotations.cpu(), {}
    photos = stretch_pixels(studio.sitters.photos[rows], studio.size_px)
    for turn_deg in TURNS_DEG:
        pictures = [portray(photo_id, size, seed, turn_deg) for photo_id in photo_ids]
        targets, masks = (
            torch.stack([crop(getattr(x, part), Box(*x.box), studio.size_px) for x in pictures])
            for part in ("image", "mask")
        )
        renders = studio.render(subjects, angles_to_rotations(torch.tensor(float(turn_deg))) @ found).images
        views[turn_deg] = {"render": psnr(renders, targets, masks), "photo": psnr(photos, targets, masks)}
    return {
        "n": len(rows),
        "camera_error_deg": float(rotation_gaps_deg(found, data.true_rotations[rows]).median()),
        "psnr": views,
    }
