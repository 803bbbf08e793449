"""From a catalog to the folder that `Prepared` reads."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from tqdm import tqdm

from pipeline_lib.datasets.catalog import Catalog
from pipeline_lib.datasets.images import Box, crop, decode, decode_mask
from pipeline_lib.datasets.split import draw_shots, split_classes, split_photos
from pipeline_lib.errors import BowtieError
from pipeline_lib.params import PrepareSize, Split
from pipeline_lib.storage import create_array, save_tensors


def prepare(catalog: Catalog, dataset: str, split: Split, size: PrepareSize, seed: int, out: Path) -> None:
    """Decode, crop and split everything. One error names every fault in the data."""
    classes, split_problems = split_classes(catalog, dataset, split, seed)
    crops = _Crops(catalog, size, out)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = pool.map(crops.add, range(len(catalog.photos)))
        unreadable = [p for found in tqdm(faults, "cropping", len(catalog.photos), mininterval=2) for p in found]
    if problems := [*catalog.problems, *split_problems, *unreadable]:
        raise BowtieError(f"The data in {catalog.root} cannot be used:", problems)

    photos = split_photos(catalog, classes, split, seed)
    photos["has_mask"] = [photo.mask is not None for photo in catalog.photos]
    photos["box_clipped"] = crops.clipped
    photos.to_parquet(out / "photos.parquet")
    classes.to_parquet(out / "classes.parquet")
    draw_shots(photos, split, size, seed).to_parquet(out / "shots.parquet")
    save_tensors(out / "geometry.safetensors", {"extents": crops.extents, "keypoints": crops.keypoints})
    facts = {"dataset": dataset, "shots": split.shots, "keypoint_names": catalog.keypoint_names}
    (out / "dataset.json").write_text(json.dumps(facts))
    print(f"{len(photos)} photos of {len(classes)} classes; {sum(crops.clipped)} boxes were cut to their photo")


class _Crops:
    """The arrays of `Prepared`, filled a row at a time from any thread."""

    def __init__(self, catalog: Catalog, size: PrepareSize, out: Path) -> None:
        count = len(catalog.photos)
        self.catalog, self.size = catalog, size
        self.high = create_array(out / "high.npy", (count, 3, size.high_px, size.high_px), "uint8").numpy()
        self.low = create_array(out / "low.npy", (count, 3, size.low_px, size.low_px), "uint8").numpy()
        self.masks = create_array(out / "masks.npy", (count, 1, size.low_px, size.low_px), "uint8").numpy()
        self.extents = torch.zeros(count, 2)
        self.keypoints = torch.zeros(count, len(catalog.keypoint_names), 3)
        self.clipped = [False] * count

    def add(self, row: int) -> list[str]:
        """Fill one row, and return what is wrong with its files."""
        photo, root = self.catalog.photos[row], self.catalog.root
        problems, image, mask = [], None, None
        try:
            annotated = photo.box or photo.mask or photo.keypoints  # annotations count the original's pixels
            image = decode(root / photo.path, self.catalog.upright, None if annotated else 2 * self.size.high_px)
        except BowtieError as error:
            problems.append(str(error))
        try:
            mask = decode_mask(root / photo.mask, self.catalog.upright) if photo.mask else None
        except BowtieError as error:
            problems.append(str(error))
        if image is None:
            return problems

        given = photo.box or Box(0, 0, *image.size)
        box = given.clip(*image.size)
        if min(box.size) < 1:
            problems.append(f"image {photo.id}: its box covers none of the photo's {image.size} pixels; correct it")
        if mask and mask.size != image.size:
            problems.append(f"image {photo.id}: its mask is {mask.size} pixels, not {image.size}; resize the mask")
        if problems:
            return problems

        self.clipped[row] = box != given
        self.high[row] = crop(image, box, self.size.high_px).numpy()
        self.low[row] = crop(image, box, self.size.low_px).numpy()
        if mask:
            self.masks[row] = crop(mask, box, self.size.low_px).numpy()
        half = max(box.size) / 2
        centre_x, centre_y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        self.extents.numpy()[row] = box.extent
        for index, name in enumerate(self.catalog.keypoint_names):
            if name in photo.keypoints:
                x, y = photo.keypoints[name]
                self.keypoints.numpy()[row, index] = (x - centre_x) / half, (y - centre_y) / half, 1
        return []
