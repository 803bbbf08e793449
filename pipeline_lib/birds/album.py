"""Writing the built-in birds in CUB's layout, so that they take the same path as real data."""

from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pipeline_lib.birds.anatomy import pose_bird
from pipeline_lib.birds.camera import photograph
from pipeline_lib.birds.species import Species
from pipeline_lib.geometry.sphere import Sphere
from pipeline_lib.params import SourceSize
from pipeline_lib.randomness import derive_seed


def draw_album(root: Path, size: SourceSize, seed: int) -> None:
    """Beside CUB's files, cameras.txt holds each photo's true rotation (by rows), scale and shift."""
    sphere = Sphere(subdivisions=2)
    species = {class_id: Species.invent(seed, class_id) for class_id in range(1, size.species + 1)}
    names = {class_id: f"{class_id:03}.Bird_{class_id}" for class_id in species}
    tables: dict[str, list[tuple[object, ...]]] = defaultdict(list, {"classes.txt": list(names.items())})

    wanted = list(product(species, range(size.photos_per_species)))
    for photo_id, (class_id, number) in enumerate(tqdm(wanted, "drawing birds", mininterval=2), start=1):
        rng = np.random.default_rng(derive_seed(seed, "bird", class_id, number))
        individual = species[class_id].vary(rng, 0.04)
        bird = pose_bird(individual, rng)
        picture = photograph(bird, individual, sphere, size.image_px, rng)

        stem = f"{names[class_id]}/{number:04}"
        picture.image.save(_new_file(root / "images" / f"{stem}.jpg"), quality=92)
        picture.mask.save(_new_file(root / "segmentations" / f"{stem}.png"))
        left, top, right, bottom = picture.mask.getbbox() or (0, 0, 0, 0)
        camera = [value for tensor in vars(picture.camera).values() for value in tensor.flatten().tolist()]
        tables["images.txt"].append((photo_id, f"{stem}.jpg"))
        tables["image_class_labels.txt"].append((photo_id, class_id))
        tables["bounding_boxes.txt"].append((photo_id, left, top, right - left, bottom - top))
        tables["cameras.txt"].append((photo_id, *(f"{value:.5f}" for value in camera)))
        tables["parts/parts.txt"] = list(enumerate(bird.keypoints, start=1))
        tables["parts/part_locs.txt"] += [
            (photo_id, part, f"{x * visible:.1f}", f"{y * visible:.1f}", int(visible))
            for part, (x, y, visible) in enumerate(picture.keypoints, start=1)
        ]

    for name, rows in tables.items():
        _new_file(root / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def _new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
