"""Decoding photos and writing both crops, beside torchvision's ImageFolder with two workers."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from benchmarks.peers.race import PARAMS, Row, race
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.params import DATA_ROOT, PREPARE_SIZE
from pipeline_lib.datasets.preparation import write_crops
from pipeline_lib.datasets.root import holds_data
from stages._shared.stage import DATA

SIZE = PARAMS[PREPARE_SIZE]
CLASSES, LARGE_PHOTOS, LARGE_SIZE = 40, 128, (2000, 1500)


def both_sizes(image: object) -> list:
    sizes = (SIZE.high_px, SIZE.low_px)
    resized = (v2.functional.resize(image, [size, size], v2.InterpolationMode.BICUBIC) for size in sizes)
    return [v2.functional.pil_to_tensor(x) for x in resized]


def with_image_folder(root: Path, out: Path) -> None:
    with (out / "high").open("wb") as high, (out / "low").open("wb") as low:
        for crops, _ in DataLoader(ImageFolder(root, both_sizes), batch_size=32, num_workers=2):
            for file, pixels in zip((high, low), crops, strict=True):
                file.write(pixels.numpy().data)


def compare(root: Path, out: Path, what: str) -> Row:
    def ours() -> None:
        write_crops(read_folder(root), SIZE, out)

    return race(what, len(read_folder(root).examples), ours, "ImageFolder", lambda: with_image_folder(root, out))


def main() -> list[Row]:
    source = Path(PARAMS[DATA_ROOT]) if holds_data(Path(PARAMS[DATA_ROOT])) else DATA / "source"
    with tempfile.TemporaryDirectory() as scratch:
        out, small, large = Path(scratch), Path(scratch, "small"), Path(scratch, "large/birds")
        for folder in sorted(next(source.rglob("images")).iterdir())[:CLASSES]:
            shutil.copytree(folder, small / folder.name)

        large.mkdir(parents=True)
        for index, path in enumerate(sorted(small.glob("*/*"))[:LARGE_PHOTOS]):
            Image.open(path).convert("RGB").resize(LARGE_SIZE).save(large / f"{index}.jpg", quality=90)
        return [compare(small, out, "Photos cropped by `prepare`"), compare(large.parent, out, "The same at 3 MP")]
