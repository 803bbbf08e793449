"""Photos a second of `Predictor`, beside a plain timm loop over the same two networks at the same precision.

With `auto` Bowtie may multiply in 8 bits, which timm cannot.

python -m benchmarks.throughput FOLDER...

Each FOLDER holds a folder per class. Its first k photos of each class are enrolled, and some of the rest asked about.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bowtie
from benchmarks.records import record
from benchmarks.timm_peer import TimmLoop
from pipeline_lib.core.compute import Compute

SHOTS, PHOTOS, PRECISIONS = (1, 5), 64, ("auto", "bfloat16", "float32")


def enroll_first(folder: Path, k: int, scratch: Path) -> Path:
    for photos in folder.iterdir():
        (scratch / f"{k}" / photos.name).mkdir(parents=True)
        for path in sorted(photos.iterdir())[:k]:
            shutil.copy(path, scratch / f"{k}" / photos.name)
    bowtie.enroll(scratch / f"{k}", scratch / f"{k}.bowtie")
    return scratch / f"{k}.bowtie"


def rate(work: Callable[[list[Path]], object], paths: list[Path]) -> float:
    list(work(paths[:4]))
    start = time.perf_counter()
    list(work(paths))
    return len(paths) / (time.perf_counter() - start)


def measure(folder: Path, scratch: Path) -> list[dict[str, object]]:
    unseen = [path for photos in sorted(folder.iterdir()) for path in sorted(photos.iterdir())[max(SHOTS) :]]
    paths, rows = unseen[:: max(1, len(unseen) // PHOTOS)][:PHOTOS], []
    models = {k: enroll_first(folder, k, scratch) for k in SHOTS}
    for precision in PRECISIONS:
        loops = [TimmLoop(name, Compute.pick(precision)) for name in ("DINOv2-S", "SigLIP 2")]
        plain = rate(lambda some, loops=loops: [loop(some) for loop in loops], paths)
        ours = {k: rate(bowtie.Predictor(model, precision=precision).predict, paths) for k, model in models.items()}
        rows.append(
            {"Photos": folder.name, "Precision": precision, "timm": f"{plain:.1f}"}
            | {f"Bowtie, {k}-shot": f"{x:.1f} ({x / plain:.1f} times)" for k, x in ours.items()}
        )
    return rows


if __name__ == "__main__":
    results = []
    for given in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary:
            results += measure(Path(given), Path(temporary))
    record("throughput", results)
