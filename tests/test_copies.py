"""Near-copies are found, different photos are not, and neither spoils a split."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from pipeline_lib.core.boxes import crop
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.copies import THUMBNAIL_PX, find_copies
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.params import PREPARE_SIZE, SPLIT
from pipeline_lib.datasets.preparation import prepare
from tests.photos import save, scene


def saved_again(image):
    image.resize((120, 90)).save(buffer := io.BytesIO(), "JPEG", quality=50)
    return Image.open(buffer)


def with_object(image, box, colour="white"):
    ImageDraw.Draw(image := image.copy()).rectangle(box, colour)
    return image


EDITS = {
    "saved again": saved_again,
    "the next frame": lambda x: x.crop((7, 3, 199, 149)),
    "cropped": lambda x: x.crop((10, 25, 170, 145)),
    "brighter": lambda x: ImageEnhance.Brightness(x).enhance(1.3),
    "grey": lambda x: x.convert("L").convert("RGB"),
    "mirrored": ImageOps.mirror,
    "turned": lambda x: x.rotate(90, expand=True),
    "straightened": lambda x: x.rotate(3).crop((8, 6, 192, 144)),
}


def groups(images, labels):
    thumbnails = torch.stack([crop(image, None, THUMBNAIL_PX) for image in images])
    return pd.factorize(find_copies(thumbnails, torch.tensor(labels), range(len(images))).numpy())[0].tolist()


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_joins_its_original_and_no_other_photo(edit):
    originals = [scene(seed) for seed in range(12)]
    assert groups(originals + [EDITS[edit](x) for x in originals], [0] * 24) == list(range(12)) * 2


def test_a_copy_in_another_class_is_found():
    images = [scene(seed) for seed in range(8)]
    assert groups([*images, saved_again(images[0])], [0] * 8 + [1]) == [*range(8), 0]


def test_another_object_in_the_same_scene_is_another_photo():
    images = [with_object(scene(0), (x, 50, x + 30, 80)) for x in (20, 80, 140)]
    assert groups(images, [0] * 3) == [0, 1, 2]


def test_flat_photos_and_fine_patterns_are_not_merged():
    x, y = np.meshgrid(range(192), range(192))
    patterns = [Image.fromarray((255 * (p % 2)).astype(np.uint8)).convert("RGB") for p in (x, y, x + y)]
    assert groups([*patterns, Image.new("RGB", (9, 9), "red"), Image.new("RGB", (9, 9), "blue")], [0] * 5) == list(
        range(5)
    )


def test_under_a_fixed_camera_a_copy_must_match_better_than_other_classes_do():
    noise = np.random.default_rng(0).normal(0, 4, (12, 30, 40, 1)).repeat(5, 1).repeat(5, 2)
    images = [Image.fromarray((np.asarray(scene(0)) + x).clip(0, 255).astype(np.uint8)) for x in noise]
    assert groups(images[:6], [0] * 6) == [0] * 6
    assert groups([*images, images[0]], [0, 1] * 6 + [0]) == [*range(12), 0]


@pytest.fixture
def prepared(params, tmp_path):
    for label in range(8):
        for number in range(9):
            save(scene((label, number)), tmp_path / f"photos/{label}/{number}.png")

    def run(name):
        (tmp_path / name).mkdir()
        prepare(read_folder(tmp_path / "photos"), "folder", params[SPLIT], params[PREPARE_SIZE], 0, tmp_path / name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    return run


def test_copies_change_nothing_that_prepare_writes(prepared, tmp_path, caplog):
    clean = prepared("clean")
    for path, edit in zip(sorted(tmp_path.glob("photos/*/*")), [*EDITS.values(), Image.Image.copy] * 8, strict=True):
        save(edit(Image.open(path)), path.with_stem(f"{path.stem} (1)"))
    assert prepared("given") == clean and "Left out 72 copies" in caplog.text


def test_a_class_of_one_burst_is_too_small(prepared, tmp_path):
    for number in range(9):
        save(scene("burst").crop((number, 0, 190 + number, 150)), tmp_path / f"photos/3/{number}.png")
    with pytest.raises(BowtieError, match=r"(?s)near-copies counted once.*class '3' has 1 photos"):
        prepared("out")


def test_the_boxes_of_a_photo_stay_on_one_side(prepared, tmp_path):
    rows = ["path,label,xmin,ymin,xmax,ymax"]
    for path in sorted(tmp_path.glob("photos/*/*")):
        label, name = int(path.parent.name), f"{path.parent.name}/{path.name}"
        rows += [
            f"{name},class {label},0,0,60,150",
            f"{name},class {label},70,0,130,150",
            f"{name},class {label ^ 1},140,0,200,150",
        ]
    for path in list(tmp_path.glob("photos/*/*")):
        path.rename(tmp_path / f"photos/{path.parent.name}-{path.name}")
    for folder in list(tmp_path.glob("photos/?")):
        folder.rmdir()
    (tmp_path / "photos/boxes.csv").write_text("\n".join(rows).replace("/", "-"))
    prepared("out")
    photos = pd.read_parquet(tmp_path / "out/photos.parquet")
    assert len(photos) == 3 * 72 and set(photos.groupby("path").test.nunique()) == {1}
    assert photos.groupby("label").test.mean().between(0.12, 0.4).all()
