"""Time and memory of the whole pipeline on 12,000 and on 120,000 stand-in photos in 555 classes.

python -m benchmarks.scale FOLDER

The stand-ins are patches of random colour with the built-in birds' annotations. Networks are the `test` budget's,
so that the figures show the pipeline's own handling of data. FOLDER gets a CSV for each size.
"""

import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from benchmarks.stages import measure, write_csv
from pipeline_lib.birds.dataset import draw_dataset
from pipeline_lib.birds.params import SourceSize

COUNTS, CLASSES = (12_000, 120_000), 555
DRAWN = SourceSize(species=8, photos_per_species=16, image_px=96)


def list_stand_ins(album: Path, root: Path, count: int) -> None:
    """A data set in NABirds' layout, with the boxes and keypoints of `album`. Like NABirds, it has no masks."""
    shutil.copytree(album, root, ignore=shutil.ignore_patterns("segmentations", "*.jpg"))
    drawn = DRAWN.species * DRAWN.photos_per_species
    for name in ("bounding_boxes.txt", "parts/part_locs.txt"):
        rows = defaultdict(list)
        for photo, rest in (line.split(maxsplit=1) for line in (album / name).read_text().splitlines()):
            rows[int(photo) - 1].append(rest)
        (root / name).write_text("".join(f"{photo} {x}\n" for photo in range(count) for x in rows[photo % drawn]))
    rng = np.random.default_rng(0)
    for photo in range(count):
        colours = Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8))
        colours.resize((2 * DRAWN.image_px,) * 2).save(root / f"images/{photo}.jpg")
    (root / "images.txt").write_text("".join(f"{photo} {photo}.jpg\n" for photo in range(count)))
    (root / "image_class_labels.txt").write_text("".join(f"{photo} {photo % CLASSES}\n" for photo in range(count)))
    (root / "classes.txt").write_text("".join(f"{label} Bird {label}\n" for label in range(CLASSES)))


def run(folder: Path, count: int) -> None:
    project, root = folder / "project", folder / "photos"
    list_stand_ins(folder / "album", root, count)
    subprocess.run([Path(sys.executable).with_name("bowtie"), "init", project], check=True)
    params = yaml.safe_load((project / "params.yaml").read_bytes())
    params |= {"dataset": "nabirds", "data_root": str(root), "budget": "test"}
    (project / "params.yaml").write_text(yaml.safe_dump(params))
    write_csv(folder / f"{count}.csv", measure([sys.executable, "-m", "dvc", "--cd", str(project), "repro"]))
    for made in (project, root):
        shutil.rmtree(made)


if __name__ == "__main__":
    home = Path(sys.argv[1]).resolve()
    (home / "album").mkdir(parents=True)
    draw_dataset(home / "album", DRAWN, seed=0)
    for photos in COUNTS:
        run(home, photos)
