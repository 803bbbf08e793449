"""Writing the built-in birds in CUB's layout, so that they take the same path as real data."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.birds.anatomy import Bird, pose_bird
from pipeline_lib.birds.camera import Picture, photograph
from pipeline_lib.birds.params import SourceSize
from pipeline_lib.birds.species import Species
from pipeline_lib.core.randomness import derive_seed
from pipeline_lib.geometry.sphere import Sphere

_sphere, _species = cache(Sphere), cache(Species.invent)


def _individual(photo_id: int, size: SourceSize, seed: int) -> tuple[Bird, Species, np.random.Generator]:
    index, number = divmod(photo_id - 1, size.photos_per_species)
    rng = np.random.default_rng(derive_seed(seed, "bird", index + 1, number))
    individual = _species(seed, index + 1).relative(rng, 0.04)
    return pose_bird(individual, rng), individual, rng


def draw_photo(photo_id: int, size: SourceSize, seed: int, turn_deg: float = 0) -> Picture:
    """A photo of the data set, or the same moment from further round."""
    bird, individual, rng = _individual(photo_id, size, seed)
    return photograph(bird, individual, _sphere(2), size.image_px, rng, turn_deg)


def true_points(photo_id: int, size: SourceSize, seed: int) -> Tensor:
    """[P, 3] on the surface of that photo's bird, without its legs."""
    parts = [part for part in _individual(photo_id, size, seed)[0].parts if part.kind != "leg"]
    return torch.tensor(np.concatenate([part.place(_sphere(2).vertices.numpy()) for part in parts])).float()


def draw_dataset(root: Path, size: SourceSize, seed: int) -> None:
    """Beside CUB's files, cameras.txt holds each photo's true rotation (by rows), scale and shift."""
    names = {class_id: f"{class_id:03}.Bird_{class_id}" for class_id in range(1, size.species + 1)}
    tables: dict[str, list[tuple[object, ...]]] = defaultdict(list, {"classes.txt": list(names.items())})

    for photo_id in tqdm(range(1, size.species * size.photos_per_species + 1), "drawing birds", mininterval=2):
        index, number = divmod(photo_id - 1, size.photos_per_species)
        class_id, picture = index + 1, draw_photo(photo_id, size, seed)
        stem = f"{names[class_id]}/{number:04}"
        picture.image.save(_new_file(root / "images" / f"{stem}.jpg"), quality=92)
        picture.mask.save(_new_file(root / "segmentations" / f"{stem}.png"))
        left, top, right, bottom = picture.box
        camera = [value for tensor in vars(picture.camera).values() for value in tensor.flatten().tolist()]
        tables["images.txt"].append((photo_id, f"{stem}.jpg"))
        tables["image_class_labels.txt"].append((photo_id, class_id))
        tables["bounding_boxes.txt"].append((photo_id, left, top, right - left, bottom - top))
        tables["cameras.txt"].append((photo_id, *(f"{value:.5f}" for value in camera)))
        tables["parts/parts.txt"] = list(enumerate(picture.keypoint_names, start=1))
        tables["parts/part_locs.txt"] += [
            (photo_id, part, f"{x * visible:.1f}", f"{y * visible:.1f}", int(visible))
            for part, (x, y, visible) in enumerate(picture.keypoints, start=1)
        ]

    for name, rows in tables.items():
        _new_file(root / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def _new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
