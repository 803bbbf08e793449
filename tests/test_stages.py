"""What stages do with unusual data and unlucky runs."""

import contextlib
import json
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.model import Model
from stages._shared.stage import execute
from tests.project import make_project, run_stages, set_params


def test_a_plain_folder_runs_without_the_mesh_branch(birds, tmp_path):
    project = make_project(tmp_path / "project", dataset="folder", data_root=str(birds / "images"))
    run_stages(project)
    summary = json.loads((project / "metrics/summary.json").read_text())
    missing = {key for key, value in summary.items() if value is None}
    of_meshes = {"pck10", "mask_iou", "mesh_width_ratio", "selection_gain_top5_k1", "selection_gain_over_copies_k1"}
    assert missing == of_meshes | {"view_error_deg", "is_base"}, "the last needs more images"
    assert "the data has no keypoints" in (project / "data/report/index.html").read_text()
    assert "mesh" not in Model.load(project / "data/export/model.bowtie").parts
    subprocess.run(["git", "init", "--quiet", project], check=True)
    plots = subprocess.check_output([sys.executable, "-m", "dvc", "plots", "show", "--json"], cwd=project)
    assert list(json.loads(plots)) == ["data"], "and no errors"


def test_one_message_names_every_fault_in_the_data(birds, tmp_path):
    (birds / "images/001.Bird_1/0000.jpg").unlink()
    cut = birds / "images/002.Bird_2/0001.jpg"
    cut.write_bytes(cut.read_bytes()[:-300])
    shutil.copy(birds / "classes.txt", birds / "segmentations/003.Bird_3/0002.png")
    images = [line for line in (birds / "images.txt").read_text().splitlines() if "Bird_4/000" not in line[:-5]]
    (birds / "images.txt").write_text("\n".join([*images, "31 004.Bird_4/0000.jpg", "999 new.jpg"]))
    boxes = (birds / "bounding_boxes.txt").read_text().splitlines()
    (birds / "bounding_boxes.txt").write_text("\n".join([*boxes[:-1], "80 500 500 10 10", "81 1 2 x 4"]))

    project = make_project(tmp_path / "project", dataset="cub", data_root=str(birds))
    with pytest.raises(BowtieError) as error:
        run_stages(project)
    for fault in (
        "001.Bird_1/0000.jpg: missing",
        "002.Bird_2/0001.jpg: unreadable",
        "003.Bird_3/0002.png: unreadable",
        "class '004.Bird_4' has 1 photos, but needs 7",
        "no row for image 999",
        "image 80: its box covers none",
        "bounding_boxes.txt, line 81",
    ):
        assert fault in str(error.value)
    assert not (project / "data/prepare").exists()


def test_unsafe_roots_are_refused(tmp_path):
    project = make_project(tmp_path / "project", dataset="folder", data_root="docs/mine")
    subprocess.run(["git", "init", "--quiet"], cwd=project, check=True)
    (project / "docs/mine/robin").mkdir(parents=True)
    (project / "docs/mine/robin/a.gif").touch()
    (project / "docs/mine/wren").symlink_to(tmp_path)
    with pytest.raises(BowtieError, match=r"(?s)wren: DVC does not notice.*would commit these files"):
        run_stages(project, ["check"])
    set_params(project, dataset="builtin")
    with pytest.raises(BowtieError, match="would ignore them"):
        run_stages(project, ["check"])
    set_params(project, data_root="data/check/mine")
    with pytest.raises(BowtieError, match="which this stage replaces"):
        run_stages(project, ["check"])


def test_a_stage_does_not_run_twice_at_once(tmp_path):
    project = make_project(tmp_path)
    with FileLock(project / "data/.running/check.lock"), pytest.raises(BowtieError, match="still running"):
        run_stages(project, ["check"])


def test_checkpoints_belong_to_parameters_inputs_and_code(finished, tmp_path):
    project = make_project(tmp_path)
    shutil.copytree(finished.data / "prepare", project / "data/prepare")

    def checkpoints():
        found = []
        with contextlib.chdir(project):
            execute("classifier", lambda stage: found.append(stage.checkpoints))
        return found[0]

    seen = [checkpoints()]
    set_params(project, lambda_cat=5)
    assert checkpoints() == seen[0], "this stage does not read lambda_cat"
    set_params(project, budgets__test__classifier__steps=5)
    seen.append(checkpoints())
    for path in ("data/prepare/dataset.json", "pipeline_lib/selection/classifier.py"):
        with (project / path).open("a") as file:
            file.write("\n")
        seen.append(checkpoints())
    assert len(set(seen)) == 4

    def edit_while_running(stage):
        (project / "pipeline_lib/selection/classifier.py").write_text("later")
        seen.append(stage.checkpoints)

    with contextlib.chdir(project):
        execute("classifier", edit_while_running)
    assert seen[-1] == seen[-2]
