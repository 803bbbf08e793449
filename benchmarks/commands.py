"""Time and memory of the `bowtie` commands, and the speed of `predict` beside a plain timm loop.

python -m benchmarks.commands ENROLLED_MODEL EXPORT FOLDER_OF_PHOTOS
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BOWTIE = str(Path(sys.executable).with_name("bowtie"))
PHOTOS, FEWER = 1000, 100

# Prints its own photos per second, without its start-up.
PLAIN_LOOP = """
import sys, time, timm, torch
from PIL import Image
net = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=308).eval()
transform = timm.data.create_transform(308, crop_pct=1.0, crop_mode="squash")
paths, start = sys.argv[1:], time.perf_counter()
with torch.inference_mode():
    for first in range(0, len(paths), 16):
        net(torch.stack([transform(Image.open(path).convert("RGB")) for path in paths[first : first + 16]]))
print(len(paths) / (time.perf_counter() - start))
"""


def run(label: str, *arguments: object, photos: int = 0) -> None:
    """From a cold start, which the rate includes."""
    start = time.perf_counter()
    process = subprocess.Popen([BOWTIE, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{label} failed")
    rate = f", {photos / seconds:.1f} photos/s" if photos else ""
    print(f"{label}: {seconds:.2f} s, {usage.ru_maxrss / 1e6:.2f} GB{rate}", flush=True)


if __name__ == "__main__":
    model, export, folder = sys.argv[1:]
    paths = sorted(map(str, Path(folder).rglob("*.jpg")))[:PHOTOS]
    run("--help", "--help")
    run("predict one photo", "predict", model, paths[0])
    with tempfile.TemporaryDirectory() as out:
        run("imagine", "imagine", export, paths[0], "--out", out)
    run(f"predict {len(paths)} photos, --cropped", "predict", model, "--cropped", *paths, photos=len(paths))
    run(f"predict {FEWER} photos, --cropped", "predict", model, "--cropped", *paths[:FEWER], photos=FEWER)
    run(f"predict {FEWER} photos, finding objects", "predict", model, *paths[:FEWER], photos=FEWER)
    rate = subprocess.check_output([sys.executable, "-c", PLAIN_LOOP, *paths[:FEWER]])
    print(f"plain timm loop at the same size: {float(rate):.1f} photos/s")
