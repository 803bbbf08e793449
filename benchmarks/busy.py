"""How much each stage and command slows down beside as many busy processes as there are cores. Its share is then half.

python -m benchmarks.busy [STAGE...]

Run it in a project that has run: it runs the stages again, by default all, and then the commands on its photos.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from benchmarks.records import record

CLASSES, SHOTS = 8, 3


@contextmanager
def busy_cores() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()


def seconds(command: str, *arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run(["sh", "-c", f'{command} "$@"', "sh", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def compare(label: str, command: str, *arguments: object) -> dict[str, object]:
    idle = seconds(command, *arguments)
    with busy_cores():
        busy = seconds(command, *arguments)
    return {
        "Stage or command": f"`{label}`",
        "Idle": f"{idle:.0f}",
        "Busy": f"{busy:.0f}",
        "Times": f"{busy / idle:.1f}",
    }


def commands(scratch: Path) -> Iterator[dict[str, object]]:
    photos, model = scratch / "photos", scratch / "model.bowtie"
    for folder in sorted(Path("data/source/images").iterdir())[:CLASSES]:
        (photos / folder.name).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:SHOTS]:
            shutil.copy(path, photos / folder.name)
    arguments = {
        "enroll": [photos, "--out", model, "--force"],
        "predict": [model, photos],
        "imagine": ["data/export/model.bowtie", path, "--out", scratch / "views", "--force"],
    }
    for name, given in arguments.items():
        yield compare(f"bowtie {name}", "", sys.executable, "-m", "bowtie", name, *given)


if __name__ == "__main__":
    graph = yaml.safe_load(Path("dvc.yaml").read_bytes())
    os.environ["DVC_ROOT"] = str(Path.cwd())
    rows = [
        compare(name, graph["vars"][0]["python"], "-m", f"stages.{name}") for name in sys.argv[1:] or graph["stages"]
    ]
    with tempfile.TemporaryDirectory() as temporary:
        record("busy", [*rows, *commands(Path(temporary))])
