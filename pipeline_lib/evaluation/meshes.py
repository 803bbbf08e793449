"""Scoring and drawing the meshes of test photos."""

from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.birds.dataset import draw_photo, true_points
from pipeline_lib.birds.params import SourceSize
from pipeline_lib.core.boxes import Box, crop, stretch_pixels
from pipeline_lib.core.labels import dense
from pipeline_lib.core.pictures import degree_heads, save_sheet, unstretched
from pipeline_lib.core.pixels import resize, to_bytes, to_unit
from pipeline_lib.core.randomness import spread
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.metrics import psnr
from pipeline_lib.evaluation.sheets import CELL_PX, names_of, photos_of
from pipeline_lib.geometry.cameras import (
    angles_to_rotations,
    azimuth_gaps_deg,
    rotation_gaps_deg,
    rotations_to_azimuths_deg,
    turntable_azimuths_deg,
)
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.reconstruction.hallucination import BATCH, Renderer
from pipeline_lib.reconstruction.metrics import measure_fit, width_ratio, widths
from pipeline_lib.reconstruction.network import Prediction
from pipeline_lib.reconstruction.rendering import Layer, Windows, render

TURNS_DEG = (30, 90, 180)
_PHOTOS, _SHEET_ROWS, _SHEET_AZIMUTHS = 48, 24, 6


def score_meshes(renderer: Renderer, data: Prepared, rows: Tensor) -> dict[str, Any]:
    """Against the data set's own masks, if all these photos have one."""
    reconstructor, inputs, given = renderer.reconstructor, renderer.inputs, bool(data.has_mask[rows].all())
    arrays = reconstructor.network, rows, data.extents, data.keypoints, data.masks if given else inputs.masks
    shapes = []

    def refined(batch: Tensor) -> Prediction:
        found = reconstructor.refined(inputs[batch])[0]
        shapes.append((widths(found.vertices.cpu()), rotations_to_azimuths_deg(found.rotations.cpu())))
        return found

    fit: dict[str, Any] = measure_fit(lambda batch: reconstructor.predict(inputs[batch]), *arrays)
    fit["refined"] = measure_fit(refined, *arrays)
    fit["width"] = width_ratio(*map(torch.cat, zip(*shapes, strict=True)))
    if not data.keypoints[rows].any():
        fit["pck10"] = fit["refined"]["pck10"] = None
    return {"protocol": {"masks": "the data set's" if given else "estimated"}, "mesh": fit}


def view_gaps(renderer: Renderer, data: Prepared) -> pd.DataFrame:
    """In each trained one-shot trial, how far round each novel test photo's predicted camera is from its shot's."""

    def azimuths_deg(rows: Tensor) -> Tensor:
        found = (renderer.reconstructor.predict(renderer.inputs[batch]) for batch in rows.split(BATCH))
        return rotations_to_azimuths_deg(torch.cat([x.cameras.rotations for x in found]).cpu())

    rows, trials = data.novel_test, []
    queries, ways = azimuths_deg(rows), dense(data.labels[rows])
    for trial in data.trained_trials:
        gaps = azimuth_gaps_deg(queries, azimuths_deg(data.shots(trial, 1)[:, 0])[ways])
        trials.append(
            pd.DataFrame({"trial": trial, "path": data.photos.path.array[rows.numpy()], "gap_deg": gaps.numpy()})
        )
    return pd.concat(trials, ignore_index=True)


def against_truth(renderer: Renderer, data: Prepared, rows: Tensor, size: SourceSize, seed: int) -> dict[str, object]:
    """What only built-in birds can show: how far cameras, widths and unseen views are from the true ones.

    Each view is turned about the photo's vertical. Its baseline is the photo itself, not turned.
    """
    assert data.true_rotations is not None
    rows = spread(rows, _PHOTOS)
    meshes, photo_ids = renderer.reconstruct(rows), data.photos.photo_id[rows.numpy()].astype(int)
    found, views = meshes.cameras.rotations.cpu(), {}
    photos = stretch_pixels(renderer.inputs.photos[rows], renderer.size_px)
    for turn_deg in TURNS_DEG:
        pictures = [draw_photo(photo_id, size, seed, turn_deg) for photo_id in photo_ids]
        targets, masks = (
            torch.stack([crop(getattr(x, part), Box(*x.box), renderer.size_px) for x in pictures])
            for part in ("image", "mask")
        )
        tight = Windows.around(meshes, angles_to_rotations(torch.tensor(float(turn_deg))) @ found, margin=0)
        renders = render(meshes, renderer.reconstructor.network.sphere, tight, rows, renderer.size_px).images
        views[turn_deg] = {"render": psnr(renders, targets, masks), "photo": psnr(photos, targets, masks)}
    true = torch.cat([widths(true_points(photo_id, size, seed)[None]) for photo_id in photo_ids])
    return {
        "n": len(rows),
        "camera_error_deg": float(rotation_gaps_deg(found, data.true_rotations[rows]).median()),
        "width_error": float((widths(meshes.vertices.cpu()) / true - 1).abs().median()),
        "psnr": views,
    }


@torch.no_grad()
def save_overlays(renderer: Renderer, data: Prepared, rows: Tensor, path: Path) -> None:
    """Each photo, its estimated mask, its shaded mesh laid over it, and the textured mesh all the way round."""
    rows, sphere = spread(rows, _SHEET_ROWS), renderer.reconstructor.network.sphere
    meshes, photos = renderer.reconstructor.reconstruct(renderer.inputs[rows], CELL_PX), photos_of(data, rows)
    masks = to_unit(resize(renderer.inputs.masks[rows].float(), data.high.shape[-1]))
    masked = unstretched(to_bytes(1 - masks + masks * to_unit(data.high[rows])), data.extents[rows], CELL_PX)

    points = meshes.cameras.project(meshes.vertices)
    face_ids = rasterise(points, sphere.faces, CELL_PX)
    light = interpolate(sphere.normals(points)[..., 2:].abs(), points, sphere.faces, face_ids).movedim(-1, 1).cpu()
    tint = light * torch.tensor([0.3, 0.8, 1.0])[:, None, None]
    columns = [photos, masked, to_bytes(to_unit(photos).lerp(tint, 0.7 * (face_ids.cpu() >= 0)[:, None]))]

    azimuths, meshes = turntable_azimuths_deg(_SHEET_AZIMUTHS), meshes.levelled()
    for rotation in angles_to_rotations(azimuths):
        windows = Windows.at_one_scale(meshes, rotation.expand(len(rows), 3, 3))
        colours, coverage = Layer.draw_colours(meshes, sphere, windows, CELL_PX)
        columns.append(to_bytes(colours + (1 - coverage) / 2).cpu())
    save_sheet(
        torch.stack(columns, dim=1), path, names_of(data, rows), ["Photo", "Mask", "Mesh", *degree_heads(azimuths)]
    )
