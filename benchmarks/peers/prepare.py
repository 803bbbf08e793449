"""Decoding photos and writing both crops, beside torchvision's ImageFolder with two workers."""

import shutil
import tempfile
from pathlib import Path

from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from benchmarks.peers.race import DATA, PARAMS, race
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.preparation import write_crops
from pipeline_lib.datasets.root import holds_data

SIZE = PARAMS.sizes.prepare
CLASSES = 40


def both_sizes(image: object) -> list:
    sizes = (SIZE.high_px, SIZE.low_px)
    resized = (v2.functional.resize(image, [size, size], v2.InterpolationMode.BICUBIC) for size in sizes)
    return [v2.functional.pil_to_tensor(x) for x in resized]


def with_image_folder(root: Path, out: Path) -> None:
    with (out / "high").open("wb") as high, (out / "low").open("wb") as low:
        for crops, _ in DataLoader(ImageFolder(root, both_sizes), batch_size=64, num_workers=2):
            for file, pixels in zip((high, low), crops, strict=True):
                file.write(pixels.numpy().data)


def main() -> None:
    source = Path(PARAMS.data_root) if holds_data(Path(PARAMS.data_root)) else DATA / "source"
    with tempfile.TemporaryDirectory() as scratch:
        out, root = Path(scratch), Path(scratch, "photos")
        for folder in sorted(next(source.rglob("images")).iterdir())[:CLASSES]:
            shutil.copytree(folder, root / folder.name)

        def ours() -> None:
            write_crops(read_folder(root), SIZE, out)

        count = len(read_folder(root).photos)
        race({"Bowtie": ours, "ImageFolder": lambda: with_image_folder(root, out)}, count, "photos")
