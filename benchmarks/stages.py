"""Time each stage of a DVC command, and find its peak memory.

python -m benchmarks.stages OUT.csv dvc repro
"""

import contextlib
import csv
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import psutil

TICK_S = 0.25


@dataclass
class Usage:
    seconds: float = 0
    resident: int = 0
    """In bytes. It includes mapped files, which the system takes back when it needs to."""
    own: int = 0
    """Without them."""


def measure(command: list[str]) -> dict[str, Usage]:
    """By stage. What DVC does in between is "dvc". Linux only."""
    usages: dict[str, Usage] = defaultdict(Usage)
    process, last = psutil.Popen(command), time.monotonic()
    while process.poll() is None:
        time.sleep(TICK_S)
        with contextlib.suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            modules = [word for member in tree for word in member.cmdline() if word.startswith("stages.")]
            usage = usages[modules[0].removeprefix("stages.") if modules else "dvc"]
            memory, now = [member.memory_info() for member in tree], time.monotonic()
            usage.resident = max(usage.resident, sum(x.rss for x in memory))
            usage.own = max(usage.own, sum(x.rss - x.shared for x in memory))
            usage.seconds += min(now - last, 8 * TICK_S)  # time spent suspended does not count
            last = now
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usages


def write_csv(path: Path, usages: dict[str, Usage]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["stage", "seconds", "own_gb", "resident_gb"])
        for stage, usage in usages.items():
            writer.writerow([stage, round(usage.seconds), round(usage.own / 1e9, 1), round(usage.resident / 1e9, 1)])


if __name__ == "__main__":
    write_csv(Path(sys.argv[1]), measure(sys.argv[2:]))
