"""Runs that are interrupted, or that fill the disk."""

import contextlib
import itertools
import shutil
from pathlib import Path

import pytest

from pipeline_lib.training.loop import Trainer
from stages._shared.stage import run
from tests.project import contents, project_before, run_stages, stage_main

TRAINED = ["teacher", "student", "mesh", "classifier", "select", "bowtie", "finetune", "judges"]


@pytest.mark.parametrize("name", TRAINED)
def test_an_interrupted_stage_resumes_and_writes_the_same_bytes(name, finished, tmp_path, monkeypatch):
    project, update, calls, steps = project_before(name, finished, tmp_path), Trainer.update, itertools.count(), []

    def interrupted(trainer, task, replica, optimizer, step):
        if next(calls) == 3:
            raise KeyboardInterrupt
        steps.append(step.number)
        return update(trainer, task, replica, optimizer, step)

    monkeypatch.setattr("pipeline_lib.training.loop.CHECKPOINT_INTERVAL_S", 0)
    monkeypatch.setattr(Trainer, "update", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_stages(project, [name])
    assert not (project / "data" / name).exists()
    run_stages(project, [name])
    assert steps[3] == steps[2] + 1, "no step is taken twice"
    assert contents(project / "data" / name) == contents(finished.data / name)
    assert not any((project / "data/.checkpoints").iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("name", "file"),
    [("prepare", "high.npy"), ("prepare", "shots.parquet"), ("trunk", "tokens.npy"), ("classifier", "curves.csv")],
)
def test_a_full_disk_is_explained_and_leaves_the_last_output_as_it_was(name, file, finished, tmp_path):
    project = project_before(name, finished, tmp_path)
    shutil.copytree(finished.data / name, project / "data" / name)

    def main(stage):
        (stage.out / file).symlink_to("/dev/full")
        stage_main(name)(stage)

    with contextlib.chdir(project), pytest.raises(SystemExit, match=f"{name}: the disk is full"):
        run(name, main)
    assert contents(project / "data" / name) == contents(finished.data / name)
