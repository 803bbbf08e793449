"""Check and time every stage at the `gpu` budget's sizes, for a few steps, offline and without DVC.

python -m benchmarks.gpu [BUDGET [OUT.csv]]

The birds are built in and the weights random. On a GPU, a training step that makes the host wait is an error.
"""

import contextlib
import importlib
import shutil
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch
import yaml

from benchmarks.pages import ROOT
from pipeline_lib.training.loop import Losses, Step, Trainer
from stages._shared.stage import execute

ON_GPU = torch.cuda.is_available()
LIMITS = {
    "steps": 8,
    "rounds": 2,
    "round_steps": 4,
    "species": 16,
    "photos_per_species": 12,
    "trials": 2,
    "trained_trials": 2,
    "draws": 20,
}
"""The most that these keys may be. Networks, resolutions and batches keep their sizes."""


def write_project(folder: Path, budget: str) -> None:
    params = yaml.safe_load((ROOT / "params.yaml").read_bytes())
    sizes = params["budgets"][budget]
    for section in filter(lambda value: isinstance(value, dict), sizes.values()):
        section |= {key: min(section[key], limit) for key, limit in LIMITS.items() if key in section}
    sizes["pretrained"] = False
    params |= {"dataset": "builtin", "data_root": "data/photos", "budget": budget}
    (folder / "params.yaml").write_text(yaml.safe_dump(params))
    (folder / "data/photos").mkdir(parents=True)
    shutil.copy(ROOT / "dvc.yaml", folder)
    for package in ("stages", "pipeline_lib"):
        (folder / package).symlink_to(ROOT / package)


@contextlib.contextmanager
def timed_steps() -> Iterator[list[float]]:
    """Each run's first step loads kernels and data, so it may wait and is not timed."""
    times, update = [], Trainer.update

    def timed(trainer: Trainer, task: object, replica: object, optimizer: object, step: Step) -> Losses:
        start = time.perf_counter()
        if ON_GPU and step.number:
            torch.cuda.set_sync_debug_mode("error")
        try:
            losses = update(trainer, task, replica, optimizer, step)
        finally:
            if ON_GPU:
                torch.cuda.set_sync_debug_mode("default")
                torch.cuda.synchronize()
        times.extend([time.perf_counter() - start] if step.number else [])
        return losses

    with patch.object(Trainer, "update", timed):
        yield times


def check(name: str) -> dict[str, str]:
    """Each figure, by its unit."""
    start = time.perf_counter()
    with timed_steps() as times:
        execute(name, importlib.import_module(f"stages.{name}").main)
    figures = {"seconds": f"{time.perf_counter() - start:.1f}"}
    if times:
        figures["ms a step"] = f"{1000 * statistics.median(times):.0f}"
    if ON_GPU:
        figures["GB on the GPU"] = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}"
        torch.cuda.reset_peak_memory_stats()
    return figures


def main(budget: str = "gpu", out: str | None = None) -> list[str]:
    """Returns the stages that failed. Those that do not need their outputs still run."""
    print(torch.cuda.get_device_name() if ON_GPU else "No GPU was found, so this is the CPU")
    found, failed = {}, []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_project(Path(folder), budget)
        for name in yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"]:
            try:
                found[name] = check(name)
                print(f"{name}:", ", ".join(f"{x} {unit}" for unit, x in found[name].items()), flush=True)
            except Exception:  # time on a GPU is dear, so one run should show every fault
                traceback.print_exc()
                failed.append(name)
    if out:
        pd.DataFrame(found).T.to_csv(out, index_label="stage")
    return failed


if __name__ == "__main__":
    if stages := main(*sys.argv[1:]):
        sys.exit(f"These failed: {', '.join(stages)}")
