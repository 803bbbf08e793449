"""What would go wrong on a GPU, found without one."""

import pandas as pd
import pytest
import torch

import bowtie
from benchmarks import gpu
from pipeline_lib.core.compute import Compute
from pipeline_lib.training.loop import Step, Trainer
from tests.pretend_device import DEVICE, PretendDevice
from tests.project import GRAPH, make_project, run_changed, run_stages
from tests.test_synthesis import make_task, make_training_set


@pytest.fixture
def device(monkeypatch):
    """Everything runs on the pretend device, and a training step that waits for it fails."""
    pretend, update = PretendDevice(), Trainer.update

    def watched(*arguments):
        pretend.waits.clear()
        losses = update(*arguments)
        assert pretend.waits == []
        assert all(loss.device == DEVICE for loss in losses.values())
        return losses

    monkeypatch.setattr(
        Compute, "pick", lambda precision, device="auto": Compute(DEVICE, bfloat16=precision != "float32")
    )
    monkeypatch.setattr(Compute, "each", lambda self, *arguments: map(*arguments))  # as on a GPU, without threads
    monkeypatch.setattr("pipeline_lib.core.products._HAS_WIDE_KERNELS", False)
    monkeypatch.setattr(Trainer, "update", watched)
    with pretend:
        yield pretend


def test_the_pretend_device_is_as_strict_as_a_gpu(device):
    here = torch.ones(3)
    there = torch.nn.Linear(3, 3).to(DEVICE)(here.to(DEVICE)).detach()
    for mistake in (lambda: here + there, there.numpy, lambda: here[there.long() * 0]):
        with pytest.raises(RuntimeError, match="device"):
            mistake()
    for wait in (there.sum().item, there.nonzero, there.cpu, lambda: there[there > 0], lambda: here.to(DEVICE)):
        device.waits.clear()
        wait()
        assert len(device.waits) == 1


def test_every_stage_and_command(device, tmp_path, monkeypatch):
    project = make_project(tmp_path / "project")
    run_stages(project)
    images, export = project / "data/source/images", project / "data/export/model.bowtie"
    photo = next(images.rglob("*.jpg"))
    assert "mesh" in bowtie.imagine(export, photo, tmp_path / "views", size_px=64, any_kind=True)
    assert bowtie.enroll(images, tmp_path / "birds.bowtie", base=export).tested
    assert next(bowtie.Predictor(tmp_path / "birds.bowtie").predict(photo)).label in {x.name for x in images.iterdir()}


def test_the_papers_other_recipes(finished, device, tmp_path):
    overrides = {
        "distillation": False,
        "budgets.test.student.backbone": "test_resnet",
        "classifier.learner": "resnet",
        "bowtie.rule": "linear",
        "bowtie.context": True,
        "bowtie.cameras": False,
    }
    assert (run_changed(finished, tmp_path, overrides, ["score_recognition"]) / "score_recognition").is_dir()


def test_a_bowtie_step_needs_no_value_from_its_device(params, rng):
    """Meta tensors have no values, so this also holds for operations that the pretend device does not know."""
    task = make_task(params, make_training_set([3, 3, 3]))
    task.student.__self__.to("meta")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *args, **kwargs: torch.enable_grad())
        sum(task.to("meta")(Step(0, rng, torch.device("meta"))).values()).backward()
    assert task.generator.unet.last.weight.grad.is_meta


def test_the_gpu_check_runs_every_stage(tmp_path):
    assert gpu.main("test", tmp_path / "times.csv") == []
    times = pd.read_csv(tmp_path / "times.csv", index_col="stage")
    assert list(times.index) == list(GRAPH)
    assert times["ms a step"]["bowtie"] > 0
