"""Training on two CPU processes. Run as a script under torchrun, this file is one replica."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import torch

from pipeline_lib.core.randomness import seeded, stream
from pipeline_lib.core.storage import load_tensors, save_tensors
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.training.loop import Step, Task
from pipeline_lib.training.replicas import joined, parallel, replicate
from tests.project import ROOT, budget_params, contents, project_before, run_changed, run_stages, set_params
from tests.test_synthesis import CPU, make_task, make_training_set


def gradients():
    """Of one step of the bowtie, and of one of a network with batch norms."""
    with seeded(0):
        encoder, images = Encoder("test_resnet", 32, "all", 8), torch.rand(5, 3, 32, 32)
    normed = Task()
    normed.encoder, normed.forward = encoder, lambda step: {"fit": parallel(encoder, images)[:, 0] @ torch.arange(5.0)}
    found = {}
    for task in (make_task(budget_params(), make_training_set([3, 3, 3])), normed):
        replica = replicate(task.train())
        sum(replica(Step(0, stream(0), CPU)).values()).backward()
        found |= {name: x.grad for name, x in task.named_parameters() if x.grad is not None}
    return found


def test_replicas_find_the_gradients_of_one_process(tmp_path):
    """Three of them, so that batches do not divide evenly, and some are smaller than their number."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=localhost"]
    subprocess.run([*torchrun, "--nproc-per-node=3", "-m", __name__, tmp_path], cwd=ROOT, check=True)
    first, last = (load_tensors(tmp_path / f"{index}.safetensors") for index in (0, 2))
    torch.testing.assert_close(first, last, rtol=0, atol=0)
    torch.testing.assert_close(first, gradients(), rtol=1e-3, atol=1e-3)


def test_one_parameter_switches_the_four_stages_and_changes_no_loss(finished, tmp_path):
    alone = run_changed(finished, tmp_path / "one", {"precision": "float32", "device": "cpu"}, ["bowtie"])
    project = shutil.copytree(alone.parent, tmp_path / "two", symlinks=True)
    set_params(project, replicas__per_machine=2)
    for name in ("bowtie", "mesh", "student", "teacher"):
        run_stages(project, [name])
        assert contents(project / "data" / name).keys() == contents(alone / name).keys()
        curves = (pd.read_csv(root / name / "curves.csv") for root in (project / "data", alone))
        pd.testing.assert_frame_equal(*curves, rtol=0.02, atol=0.02)
    assert not any((project / "data/.checkpoints").iterdir())


def test_two_machines_end_with_the_same_outputs(finished, tmp_path):
    """Each machine is a project folder of its own, and they meet on this one."""
    with socket.create_server(("localhost", 0)) as free:
        rendezvous = f"localhost:{free.getsockname()[1]}"
    projects, environment = [tmp_path / "a", tmp_path / "b"], os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    for project in projects:
        set_params(project_before("mesh", finished, project), replicas__machines=2, replicas__rendezvous=rendezvous)
    machines = [subprocess.Popen([sys.executable, "-m", "stages.mesh"], cwd=x, env=environment) for x in projects]
    assert [machine.wait(120) for machine in machines] == [0, 0]
    first, second = (contents(project / "data/mesh") for project in projects)
    assert first == second


if __name__ == "__main__":
    with joined(CPU):
        save_tensors(Path(sys.argv[1], f"{os.environ['RANK']}.safetensors"), gradients())
