"""Training on two CPU processes. Run as a script under torchrun, this file is one replica."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import torch

from pipeline_lib.params import load_params
from pipeline_lib.storage import load_tensors, save_tensors
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from pipeline_lib.training.replicas import joined, rank
from tests.project import ROOT, contents, project_before, run_changed, set_params
from tests.test_synthesis import make_pool, make_task


def train_bowtie(folder):
    task = make_task(load_params(ROOT / "params.yaml").model_copy(update={"budget": "test"}), make_pool([3, 3, 3]))
    Trainer(Compute.pick("float32"), 0, folder).fit(task, "bowtie", 3, 0.001)
    return dict(task.named_parameters())


def test_replicas_stay_equal_and_learn_from_each_others_batches(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=localhost"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([*torchrun, "--nproc-per-node=2", "-m", __name__, tmp_path], cwd=ROOT, env=environment, check=True)
    first, second = (load_tensors(tmp_path / f"{index}.safetensors") for index in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    alone = train_bowtie(tmp_path / "alone")["generator.cube"].cpu()
    assert not torch.allclose(first["generator.cube"], alone, atol=1e-4)


def test_one_parameter_switches_the_four_stages(finished, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    data = run_changed(finished, tmp_path, {"replicas.per_machine": "2"}, ["bowtie"])
    for name in ("teacher", "student", "mesh", "bowtie"):
        assert {path.name for path in (data / name).iterdir()} == {
            path.name for path in (finished.data / name).iterdir()
        }
        together, alone = (pd.read_csv(root / name / "curves.csv") for root in (data, finished.data))
        assert together.shape == alone.shape and together.iloc[0, 1] != alone.iloc[0, 1]
    assert not any((data / ".checkpoints").iterdir())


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
    assert first == second != contents(finished.data / "mesh")


if __name__ == "__main__":
    with joined():
        save_tensors(Path(sys.argv[1], f"{rank()}.safetensors"), train_bowtie(Path(sys.argv[1])))
