"""From a catalog to the folder that `Prepared` reads."""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from pipeline_lib.core.boxes import Box, crop, cut, stretch_pixels
from pipeline_lib.core.errors import BowtieError, warn
from pipeline_lib.core.storage import RowFile, array_writer, open_array, save_tensors
from pipeline_lib.datasets.catalog import Catalog, Example
from pipeline_lib.datasets.copies import THUMBNAIL_PX, are_copies, find_copies
from pipeline_lib.datasets.images import decode_region
from pipeline_lib.datasets.masks import decode_mask
from pipeline_lib.datasets.params import PrepareSize, Split
from pipeline_lib.datasets.split import draw_shots, split_classes, split_photos, too_small

_ARRAYS = ("high", "low", "masks", "thumbnails")
_EXAMPLES_AT_ONCE = 32


class _Facts(NamedTuple):
    box: Box
    """Cut to the photo, in the pixels of its full size."""
    digest: bytes
    """Of the whole photo."""
    area: int


def prepare(catalog: Catalog, dataset: str, split: Split, size: PrepareSize, seed: int, out: Path) -> None:
    """Decode, crop and split everything. One error names every fault in the data."""
    classes, problems = split_classes(catalog, dataset, split, seed)
    facts, unreadable = write_crops(catalog, size, out)
    if problems := [*catalog.problems, *problems, *too_small(catalog, classes, split), *unreadable]:
        raise BowtieError(f"The data in {catalog.root} cannot be used:", problems)

    rows, scenes = _without_copies(catalog, facts, out)
    if left_out := len(facts) - len(rows):
        first = catalog.examples[min(set(range(len(facts))) - set(rows))]
        warn(f"Left out {left_out} copies or near-copies of other photos, such as {first.id}")
        _keep_rows(out, rows)
    catalog, boxes = replace(catalog, examples=[catalog.examples[x] for x in rows]), [facts[x].box for x in rows]
    photos = split_photos(catalog, classes, scenes, split, seed)
    if problems := too_small(catalog, classes, split, photos):
        raise BowtieError("With near-copies counted once, and all boxes of a photo on one side of the split:", problems)

    photos["has_mask"] = [example.mask is not None for example in catalog.examples]
    photos["box_clipped"] = [x.box not in (None, box) for x, box in zip(catalog.examples, boxes, strict=True)]
    photos.to_parquet(out / "photos.parquet")
    classes.to_parquet(out / "classes.parquet")
    draw_shots(photos, split, size, seed).to_parquet(out / "shots.parquet")
    geometry = {"extents": torch.tensor([box.extent for box in boxes]), "keypoints": _keypoints(catalog, boxes)}
    save_tensors(out / "geometry.safetensors", geometry)
    summary = {"dataset": dataset, "shots": split.shots, "keypoint_names": catalog.keypoint_names}
    (out / "dataset.json").write_text(json.dumps(summary))
    print(f"{len(photos)} photos of {len(classes)} classes; {photos.box_clipped.sum()} boxes were cut to their photo")


def write_crops(catalog: Catalog, size: PrepareSize, out: Path) -> tuple[list[_Facts], list[str]]:
    """Write a .npy file for each of the arrays. Also returns what is wrong with any file.

    Processes share the work. Small photos are so quickly done that threads would mostly wait for Python's lock.
    """
    count, low = len(catalog.examples), (size.low_px, size.low_px)
    shapes = (3, size.high_px, size.high_px), (3, *low), (1, *low), (3, THUMBNAIL_PX, THUMBNAIL_PX)
    files = [RowFile.create(out / f"{name}.npy", count, shape) for name, shape in zip(_ARRAYS, shapes, strict=True)]
    starts: Any = range(0, count, _EXAMPLES_AT_ONCE)
    cores, work = min(torch.get_num_threads(), len(starts)), partial(_crop_some, catalog, size, files)
    parts = DataLoader(starts, batch_size=None, num_workers=cores if cores > 1 else 0, collate_fn=work)
    results = list(tqdm(chain.from_iterable(parts), "cropping", count, mininterval=2))
    problems = (problem for result in results if isinstance(result, list) for problem in result)
    return [result for result in results if isinstance(result, _Facts)], list(dict.fromkeys(problems))


def _crop_some(catalog: Catalog, size: PrepareSize, files: list[RowFile], start: int) -> list[_Facts | list[str]]:
    results = [_crop(catalog, size, example) for example in catalog.examples[start : start + _EXAMPLES_AT_ONCE]]
    done = [result[1] for result in results if isinstance(result, tuple)]
    if len(done) == len(results):
        for file, rows in zip(files, zip(*done, strict=True), strict=True):
            file.write(start, rows)
    return [result[0] if isinstance(result, tuple) else result for result in results]


def _crop(catalog: Catalog, size: PrepareSize, example: Example) -> tuple[_Facts, list[Tensor]] | list[str]:
    """One example's row of each array, or what is wrong with its files."""
    problems, image, mask = [], None, None
    try:
        image, full_size = decode_region(catalog.root / example.path, example.box, catalog.upright, 2 * size.high_px)
    except BowtieError as error:
        problems.append(str(error))
    try:
        mask = decode_mask(catalog.root / example.mask, catalog.upright) if example.mask else None
    except BowtieError as error:
        problems.append(str(error))
    if image is None:
        return problems

    whole = Box(0, 0, *full_size)
    box = (example.box or whole).clip(*full_size)
    if min(box.size) < 1:
        problems.append(f"image {example.id}: its box covers none of the photo's {full_size} pixels; correct it")
    if mask and mask.size != full_size:
        problems.append(f"image {example.id}: its mask is {mask.size} pixels, not {full_size}; resize the mask")
    if problems:
        return problems
    pixels = cut(image, box.scaled(image.width / full_size[0], image.height / full_size[1]))
    high, low = stretch_pixels(pixels, size.high_px), stretch_pixels(pixels, size.low_px)
    everything = high if box == whole else crop(image, None, size.high_px)
    digest = hashlib.sha1(everything.numpy().data, usedforsecurity=False).digest()
    masked = crop(mask, box, size.low_px) if mask else torch.zeros_like(low[:1])
    return _Facts(box, digest, round(whole.area)), [high, low, masked, stretch_pixels(everything, THUMBNAIL_PX)]


def _without_copies(catalog: Catalog, facts: list[_Facts], out: Path) -> tuple[list[int], list[int]]:
    """The rows to keep, and a number for each that those share which must stay on one side of the split.

    Of a class's near-copies, the best annotated is kept, then the largest, then the one with the shortest name.
    """
    examples, labels = catalog.examples, torch.tensor([example.class_id for example in catalog.examples])
    first_digests: dict[Path, bytes] = {}
    digests = [first_digests.setdefault(x.path, found.digest) for x, found in zip(examples, facts, strict=True)]
    scenes = find_copies(open_array(out / "thumbnails.npy"), labels, digests).tolist()
    (out / "thumbnails.npy").unlink()

    def merit(row: int) -> tuple[object, ...]:
        x = examples[row]
        return -sum(map(bool, (x.box, x.mask, x.keypoints))), -facts[row].area, len(x.path.stem), row

    alike, low = defaultdict(list), open_array(out / "low.npy")
    for row, scene in enumerate(scenes):
        alike[scene, examples[row].class_id].append(row)
    kept = []
    for rows in alike.values():
        own: list[int] = []
        for row in sorted(rows, key=merit):
            # Under a fixed camera, boxes may show different objects in what is otherwise one picture.
            rivals = [other for other in own if examples[other].path != examples[row].path]
            if not rivals or (examples[row].box and not are_copies(low[row], low[rivals]).any()):
                own.append(row)
        kept += own
    return sorted(kept), [scenes[row] for row in sorted(kept)]


def _keep_rows(folder: Path, rows: list[int]) -> None:
    for path in (folder / f"{name}.npy" for name in _ARRAYS[:-1]):
        every = path.rename(path.with_suffix(".all"))
        with array_writer(path) as append:
            array = open_array(every)
            for some in torch.tensor(rows).split(512):
                append(array[some])
        every.unlink()


def _keypoints(catalog: Catalog, boxes: list[Box]) -> Tensor:
    """[N, K, 3]: box-frame x and y, and 1 where the point is visible."""
    points = np.zeros((len(boxes), len(catalog.keypoint_names), 3), np.float32)
    for row, example, box in zip(points, catalog.examples, boxes, strict=True):
        half, centre_x, centre_y = max(box.size) / 2, (box.left + box.right) / 2, (box.top + box.bottom) / 2
        for index, name in enumerate(catalog.keypoint_names):
            if name in example.keypoints:
                x, y = example.keypoints[name]
                row[index] = (x - centre_x) / half, (y - centre_y) / half, 1
    return torch.from_numpy(points)
