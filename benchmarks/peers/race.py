"""Timing rivals side by side."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import Params

PARAMS = Params.load(Path("params.yaml"))
COMPUTE = Compute.of(PARAMS)

Work = Callable[[], object]
Row = dict[str, object]


def seconds(work: Work) -> tuple[float, object]:
    start, result = time.perf_counter(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def race(what: str, count: int, ours: Work, peer: str, theirs: Work, rounds: int = 3, describe: Callable = str) -> Row:
    """Each side's median rate over `count` items, and whatever its work returns. They take turns."""
    runs = zip(*((seconds(ours), seconds(theirs)) for _ in range(rounds)), strict=True)
    (our_rate, our_result), (their_rate, their_result) = (
        (count / statistics.median(taken for taken, _ in side), side[-1][1]) for side in runs
    )
    return {
        "A second": what,
        "Bowtie": f"{our_rate:,.1f}",
        "Peer": f"{their_rate:,.1f} ({peer})",
        "Ratio": f"{our_rate / their_rate:.1f}",
        "Results": "" if our_result is None else f"{describe(our_result)}; {describe(their_result)}",
    }


def peer_autocast(compute: Compute = COMPUTE) -> torch.autocast:
    """A peer gets the run's precision too."""
    return torch.autocast(compute.device.type, torch.bfloat16, enabled=compute.bfloat16)
