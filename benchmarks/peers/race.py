"""Timing rivals side by side."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from pipeline_lib.params import load_params
from pipeline_lib.training.compute import Compute

PARAMS = load_params(Path("params.yaml"))
COMPUTE = Compute.pick(PARAMS.precision)


def seconds(work: Callable[[], object]) -> tuple[float, object]:
    start, result = time.perf_counter(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def race(rivals: dict[str, Callable[[], object]], count: int, unit: str, rounds: int = 3) -> float:
    """Print each rival's median rate and its result. They take turns, and the first is ours, whose time is returned."""
    runs = [{name: seconds(work) for name, work in rivals.items()} for _ in range(rounds)]
    medians = {name: statistics.median(run[name][0] for run in runs) for name in rivals}
    ours = next(iter(medians.values()))
    for name, taken in medians.items():
        result = runs[-1][name][1] or ""
        print(f"  {name}: {count / taken:.1f} {unit}/s, {taken / ours:.2f} times our time. {result}", flush=True)
    return ours


@cache
def matrix_rate() -> float:
    """The machine's best, in operations a second, at the run's precision."""
    kind = torch.bfloat16 if COMPUTE.bfloat16 else torch.float32
    square = torch.randn(2048, 2048, device=COMPUTE.device, dtype=kind)
    return 2 * 2048**3 / min(seconds(lambda: square @ square.T)[0] for _ in range(20))


def print_share(work: Callable[[], object], taken_s: float) -> None:
    with FlopCounterMode(display=False) as counter:
        work()
    print(f"  {counter.get_total_flops() / taken_s / matrix_rate():.0%} of the matrix-product rate")
