"""From a catalog to the folder that `Prepared` reads."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.datasets.catalog import Catalog, Photo
from pipeline_lib.datasets.images import Box, crop, cut, decode, decode_mask, stretch_pixels
from pipeline_lib.datasets.split import draw_shots, split_classes, split_photos
from pipeline_lib.errors import BowtieError
from pipeline_lib.params import PrepareSize, Split
from pipeline_lib.storage import array_writer, save_tensors

_PHOTOS_AT_ONCE = 512
"""The most that wait in memory, should the disk be slower than the decoders."""


def prepare(catalog: Catalog, dataset: str, split: Split, size: PrepareSize, seed: int, out: Path) -> None:
    """Decode, crop and split everything. One error names every fault in the data."""
    classes, split_problems = split_classes(catalog, dataset, split, seed)
    boxes, unreadable = write_crops(catalog, size, out)
    if problems := [*catalog.problems, *split_problems, *unreadable]:
        raise BowtieError(f"The data in {catalog.root} cannot be used:", problems)

    photos = split_photos(catalog, classes, split, seed)
    photos["has_mask"] = [photo.mask is not None for photo in catalog.photos]
    photos["box_clipped"] = [photo.box not in (None, box) for photo, box in zip(catalog.photos, boxes, strict=True)]
    photos.to_parquet(out / "photos.parquet")
    classes.to_parquet(out / "classes.parquet")
    draw_shots(photos, split, size, seed).to_parquet(out / "shots.parquet")
    geometry = {"extents": torch.tensor([box.extent for box in boxes]), "keypoints": _keypoints(catalog, boxes)}
    save_tensors(out / "geometry.safetensors", geometry)
    facts = {"dataset": dataset, "shots": split.shots, "keypoint_names": catalog.keypoint_names}
    (out / "dataset.json").write_text(json.dumps(facts))
    print(f"{len(photos)} photos of {len(classes)} classes; {photos.box_clipped.sum()} boxes were cut to their photo")


def write_crops(catalog: Catalog, size: PrepareSize, out: Path) -> tuple[list[Box], list[str]]:
    """Write high.npy, low.npy and masks.npy. Returns each photo's box, and what is wrong with any file."""
    photos, boxes, problems = catalog.photos, [], []
    with ExitStack() as stack:
        # Each thread has photos of its own, so torch must not start more.
        pool = stack.enter_context(ThreadPoolExecutor(os.cpu_count(), initializer=partial(torch.set_num_threads, 1)))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        files = [stack.enter_context(array_writer(out / f"{name}.npy")) for name in ("high", "low", "masks")]
        progress = stack.enter_context(tqdm(total=len(photos), desc="cropping", mininterval=2))
        for start in range(0, len(photos), _PHOTOS_AT_ONCE):
            for crops in pool.map(partial(_crop, catalog, size), photos[start : start + _PHOTOS_AT_ONCE]):
                progress.update()
                if isinstance(crops, list):
                    problems += crops
                    continue
                boxes.append(crops.box)
                for append, pixels in zip(files, crops.pixels, strict=True):
                    append(pixels[None])
    return boxes, problems


@dataclass(frozen=True)
class _Crops:
    box: Box
    pixels: list[Tensor]
    """At high and at low resolution, and the mask."""


def _crop(catalog: Catalog, size: PrepareSize, photo: Photo) -> _Crops | list[str]:
    """One photo's crops, or what is wrong with its files."""
    problems, image, mask = [], None, None
    try:
        annotated = photo.box or photo.mask or photo.keypoints  # annotations count the original's pixels
        image = decode(catalog.root / photo.path, catalog.upright, None if annotated else 2 * size.high_px)
    except BowtieError as error:
        problems.append(str(error))
    try:
        mask = decode_mask(catalog.root / photo.mask, catalog.upright) if photo.mask else None
    except BowtieError as error:
        problems.append(str(error))
    if image is None:
        return problems

    box = (photo.box or Box(0, 0, *image.size)).clip(*image.size)
    if min(box.size) < 1:
        problems.append(f"image {photo.id}: its box covers none of the photo's {image.size} pixels; correct it")
    if mask and mask.size != image.size:
        problems.append(f"image {photo.id}: its mask is {mask.size} pixels, not {image.size}; resize the mask")
    if problems:
        return problems
    pixels = cut(image, box)
    high, low = stretch_pixels(pixels, size.high_px), stretch_pixels(pixels, size.low_px)
    return _Crops(box, [high, low, crop(mask, box, size.low_px) if mask else torch.zeros_like(low[:1])])


def _keypoints(catalog: Catalog, boxes: list[Box]) -> Tensor:
    """[N, K, 3]: box-frame x and y, and 1 where the point is visible."""
    points = np.zeros((len(boxes), len(catalog.keypoint_names), 3), np.float32)
    for row, photo, box in zip(points, catalog.photos, boxes, strict=True):
        half, centre_x, centre_y = max(box.size) / 2, (box.left + box.right) / 2, (box.top + box.bottom) / 2
        for index, name in enumerate(catalog.keypoint_names):
            if name in photo.keypoints:
                x, y = photo.keypoints[name]
                row[index] = (x - centre_x) / half, (y - centre_y) / half, 1
    return torch.from_numpy(points)
