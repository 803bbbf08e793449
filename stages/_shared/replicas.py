"""Running a training stage as several processes, when the `replicas` parameters ask for it."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.params import DEVICE
from pipeline_lib.training.params import REPLICAS
from pipeline_lib.training.replicas import joined, leads_machine, under_torchrun
from stages._shared.stage import RUNNING, Stage, explained, run


def hand_to_replicas(stage: Stage) -> bool:
    """Have torchrun's processes fill `stage.out`. False if this process should do the work itself."""
    replicas = stage.params[REPLICAS]
    if replicas.per_machine * replicas.machines == 1 or under_torchrun():
        return False
    # One machine needs no agreed port, so that queued experiments do not meet by accident.
    meeting = ["--rdzv-backend=c10d", f"--rdzv-endpoint={replicas.rendezvous}", f"--rdzv-id={stage.name}"]
    options = [f"--nproc-per-node={replicas.per_machine}", f"--nnodes={replicas.machines}"]
    options += meeting if replicas.machines > 1 else ["--standalone", "--local-addr=localhost"]
    print(f"{stage.name}: starting {replicas.per_machine} replicas, with checkpoints in {stage.checkpoints}")
    if subprocess.call([sys.executable, "-m", "torch.distributed.run", *options, "-m", f"stages.{stage.name}"]):
        raise BowtieError("a replica failed, with the message above")
    return True


def run_replicated(name: str, main: Callable[[Stage], None]) -> None:
    """`run`, or under torchrun one replica's share of it. The process that started torchrun owns the folders."""
    if not under_torchrun():
        run(name, main)
        return
    with explained(name), tempfile.TemporaryDirectory(dir=RUNNING) as scratch:
        stage = Stage.open(name, RUNNING / name if leads_machine() else Path(scratch))
        with joined(Compute.pick("auto", stage.params[DEVICE]).device):
            main(stage)
