"""The whole graph, through DVC itself."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import GRAPH, make_project

IDENTITY = {f"GIT_{who}_{key}": "test@example.com" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
ENVIRONMENT = {
    **os.environ,
    **IDENTITY,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "HF_HUB_OFFLINE": "1",
}
AFTER_BOWTIE = {"bowtie", "weigh", "finetune", "score_recognition", "score_synthesis", "evaluate", "export", "report"}
FIVE = "fbnet-lambda-lambda-cat-5"


def shell(folder, *command, check=True):
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    assert (result.returncode == 0) == check, result.stdout + result.stderr
    return result.stdout if check else result.stderr


def commit(folder):
    shell(folder, "git", "add", "--all")
    shell(folder, "git", "commit", "--message", "Results")


def new_repository(folder, **overrides):
    make_project(folder, **overrides)
    shell(folder, "git", "init")
    commit(folder)
    return folder


def stages_run(output):
    return set(re.findall(r"Running stage '(\w+)'", output))


def test_repro_then_experiment(tmp_path, finished):
    project = new_repository(tmp_path)
    assert stages_run(shell(project, "dvc", "repro")) == set(GRAPH)
    summary = json.loads((project / "metrics/summary.json").read_text())
    assert None not in summary.values()
    assert summary == json.loads((finished.folder / "metrics/summary.json").read_text()), "one seed, one result"
    assert stages_run(shell(project, "dvc", "repro")) == set()
    commit(project)
    assert not re.search(r"\.(png|jpg|npy|safetensors)$", shell(project, "git", "ls-files"), re.MULTILINE)

    assert stages_run(shell(project, "dvc", "exp", "run", "-S", "lambda_cat=5", "-n", FIVE)) == AFTER_BOWTIE
    assert re.search(rf"{FIVE}.*,5(\.0)?,", shell(project, "dvc", "exp", "show", "--csv"))
    fid = json.loads((project / "metrics/summary.json").read_text())["fid_base"]
    table = shell(project, "bowtie", "table", "show", "fbnet-lambda")
    assert re.search(rf"lambda_cat 5 .* \[73.09\] .* {fid:.1f} ", table) and "lambda_cat 0 | not run [68.84]" in table
    commit(project)
    assert json.loads(shell(project, "dvc", "metrics", "diff", "--json", "HEAD~", "HEAD"))["metrics/summary.json"]
    assert "turntables.png" in shell(project, "dvc", "plots", "show", "--json")


def test_a_table_queues_its_rows_with_their_overrides(tmp_path):
    project = new_repository(tmp_path)
    rows = ["--row", "proto, resnet-10", "--row", "FBNet ResNet-50"]
    shell(project, "bowtie", "table", "queue", "fbnet-3", "-S", "seed=3", *rows)
    queued = {
        row["Experiment"]: row for row in csv.DictReader(shell(project, "dvc", "exp", "show", "--csv").split("\n"))
    }
    keys = ("seed", "budgets.test.student.backbone", "bowtie.generator")
    assert [queued["fbnet-3-proto-resnet-10"][key] for key in keys] == ["3", "fbnet/resnet10", "False"]
    assert [queued["fbnet-3-fbnet-resnet-50"][key] for key in keys] == ["3", "fbnet/resnet50", "True"]
    assert shell(project, "git", "status", "--porcelain") == ""


def test_an_experiment_in_a_temporary_workspace_runs_its_own_copy(tmp_path):
    project = new_repository(tmp_path)
    assert stages_run(shell(project, "dvc", "exp", "run", "--temp", "-S", "seed=3", "source")) == {"check", "source"}
    assert "seed: 0" in (project / "params.yaml").read_text()


@pytest.mark.parametrize("root", ["data/source/mine", "data/trunk/mine"])
def test_photos_inside_an_output_folder_are_not_wiped(tmp_path, root):
    project = new_repository(tmp_path, dataset="folder", data_root=root)
    photo = project / root / "robin/a.jpg"
    photo.parent.mkdir(parents=True)
    photo.write_text("precious")
    assert "both a dependency and an output" in shell(project, "dvc", "repro", check=False)
    assert photo.read_text() == "precious"


def test_a_missing_root_is_explained(tmp_path):
    project = new_repository(tmp_path, dataset="folder", data_root="~/birds")
    assert "~ is not expanded" in shell(project, "dvc", "repro", check=False)
