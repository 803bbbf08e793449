"""Time each stage of a DVC command, and find its peak memory.

python benchmarks/stages.py OUT.csv dvc repro
"""

import contextlib
import csv
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

TICK_S = 0.25


def measure(command: list[str]) -> tuple[Counter[str], Counter[str]]:
    """Seconds and resident bytes (mapped files included) by stage. What DVC does in between is "dvc"."""
    seconds: Counter[str] = Counter()
    peaks: Counter[str] = Counter()
    process, last = psutil.Popen(command), time.monotonic()
    while process.poll() is None:
        time.sleep(TICK_S)
        with contextlib.suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            modules = [word for member in tree for word in member.cmdline() if word.startswith("stages.")]
            stage = modules[0].removeprefix("stages.") if modules else "dvc"
            peaks[stage] = max(peaks[stage], sum(member.memory_info().rss for member in tree))
            now = time.monotonic()
            seconds[stage] += min(now - last, 8 * TICK_S)  # time spent suspended does not count
            last = now
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, peaks


if __name__ == "__main__":
    seconds, peaks = measure(sys.argv[2:])
    with Path(sys.argv[1]).open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["stage", "seconds", "peak_gb"])
        writer.writerows([stage, round(seconds[stage]), round(peaks[stage] / 1e9, 1)] for stage in seconds)
