"""Time and memory of the `bowtie` commands.

python -m benchmarks.commands EXPORT FOLDER

FOLDER holds a folder of photos per class, of the kind that the pipeline's EXPORT was trained on.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.records import record


def run(label: str, *arguments: object) -> dict[str, object]:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "bowtie", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    return {"Command": label, "Seconds": f"{time.perf_counter() - start:.1f}", "GB": f"{usage.ru_maxrss / 1e6:.1f}"}


if __name__ == "__main__":
    export, folder = map(Path, sys.argv[1:])
    photos = sorted(folder.glob("*/*"))
    with tempfile.TemporaryDirectory() as scratch:
        model, small = Path(scratch, "model.bowtie"), Path(scratch, "small.bowtie")
        rows = [
            run("`--help`", "--help"),
            run(f"`enroll`, {len(photos)} photos", "enroll", folder, "--out", model),
            run("The same with `--backbone small`", "enroll", folder, "--out", small, "--backbone", "small"),
            run("`predict`, one photo", "predict", model, photos[0]),
            run(f"`predict`, {len(photos)} photos", "predict", model, folder),
            run("`imagine`", "imagine", export, photos[0], "--out", Path(scratch, "views")),
        ]
    record("commands", rows)
