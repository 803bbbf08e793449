"""The whole graph, through DVC itself."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests.project import GRAPH, contents, make_project, run_stages

IDENTITY = {f"GIT_{who}_{key}": "test@example.com" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
ENVIRONMENT = {
    **os.environ,
    **IDENTITY,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "HF_HUB_OFFLINE": "1",
}
AFTER_BOWTIE = {"bowtie", "finetune", "score_recognition", "score_synthesis", "evaluate", "export", "report"}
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
    project = make_project(tmp_path)
    shell(project, "git", "init")  # and no commit, as when `make run` finds itself in an unpacked archive
    assert stages_run(shell(project, "dvc", "repro")) == set(GRAPH)
    summary = json.loads((project / "metrics/summary.json").read_text())
    unmeasured = {key for key, value in summary.items() if value is None}
    assert unmeasured <= {"is_base", "mesh_width_ratio"}, "they need more photos"
    assert summary == json.loads((finished.folder / "metrics/summary.json").read_text()), "one seed, one result"
    assert stages_run(shell(project, "dvc", "repro")) == set()
    commit(project)
    assert not re.search(r"\.(png|jpg|npy|safetensors)$", shell(project, "git", "ls-files"), re.MULTILINE)

    # Named as the table's row, which `table show` finds by its name.
    assert stages_run(shell(project, "dvc", "exp", "run", "-S", "lambda_cat=5", "-n", FIVE)) == {"check"} | AFTER_BOWTIE
    assert re.search(rf"{FIVE}.*,5(\.0)?,", shell(project, "dvc", "exp", "show", "--csv"))
    top1 = json.loads((project / "metrics/summary.json").read_text())["top1_64px_k5"]
    table = shell(project, "bowtie", "table", "show", "fbnet-lambda")
    assert re.search(rf"lambda_cat 5 \| {top1:.1f} .*\[73.09\]", table) and "lambda_cat 0 | not run [68.84]" in table
    commit(project)
    assert json.loads(shell(project, "dvc", "metrics", "diff", "--json", "HEAD~", "HEAD"))["metrics/summary.json"]
    assert "turntables.png" in shell(project, "dvc", "plots", "show", "--json")


def test_a_killed_run_resumes_and_ends_with_the_same_weights(tmp_path):
    longer = {"budgets__test__classifier__steps": 300}
    project, unbroken = new_repository(tmp_path / "killed", **longer), make_project(tmp_path / "unbroken", **longer)
    loop = project / "pipeline_lib/training/loop.py"
    loop.write_text(loop.read_text().replace("CHECKPOINT_INTERVAL_S = 60", "CHECKPOINT_INTERVAL_S = 0"))

    with subprocess.Popen(["dvc", "repro", "classifier"], cwd=project, env=ENVIRONMENT, start_new_session=True) as dvc:
        while dvc.poll() is None and not any(project.glob("data/.checkpoints/*/*.safetensors")):
            time.sleep(0.01)
        os.killpg(dvc.pid, signal.SIGKILL)
    assert not (project / "data/classifier").exists()

    output = shell(project, "dvc", "repro", "classifier")
    assert stages_run(output) == {"classifier"} and "resuming from step" in output
    run_stages(unbroken, ["check", "source", "prepare", "classifier"])
    assert contents(project / "data/classifier") == contents(unbroken / "data/classifier")


def test_a_queued_sweep_is_shared_through_a_remote(tmp_path):
    project, origin, colleague = new_repository(tmp_path / "mine"), tmp_path / "origin", tmp_path / "theirs"
    graph = yaml.safe_load((project / "dvc.yaml").read_text())
    short = {"vars": graph["vars"], "stages": {name: GRAPH[name] for name in ("check", "source")}}
    (project / "dvc.yaml").write_text(yaml.safe_dump(short))
    shell(project, "dvc", "remote", "add", "--default", "shared", str(tmp_path / "remote"))
    shell(project, "dvc", "repro")
    commit(project)
    shell(project, "dvc", "push")
    shell(tmp_path, "git", "clone", "--bare", str(project), str(origin))
    for seed in (1, 2):
        shell(project, "dvc", "exp", "run", "--queue", "-S", f"seed={seed}", "-n", f"seed-{seed}")
    shell(project, "dvc", "exp", "run", "--run-all")
    assert shell(project, "git", "status", "--porcelain") == ""
    shell(project, "dvc", "exp", "push", str(origin), "seed-1", "seed-2")

    def cameras(folder):
        return (folder / "data/source/cameras.txt").read_text()

    shell(tmp_path, "git", "clone", str(origin), str(colleague))
    shell(colleague, "dvc", "pull")
    assert cameras(colleague) == cameras(project)
    assert stages_run(shell(colleague, "dvc", "repro")) == set()
    shell(colleague, "dvc", "exp", "pull", "origin", "seed-1", "seed-2")
    drawn = {cameras(colleague)}
    for seed in (1, 2):
        shell(colleague, "dvc", "exp", "apply", f"seed-{seed}")
        drawn.add(cameras(colleague))
    assert len(drawn) == 3


def test_a_table_queues_its_rows_with_their_overrides(tmp_path):
    project = new_repository(tmp_path)
    rows = ["--row", "proto, resnet-10", "--row", "Bowtie ResNet-18"]
    shell(project, "bowtie", "table", "queue", "fbnet-3", "-S", "seed=3", *rows)
    queued = {
        row["Experiment"]: row for row in csv.DictReader(shell(project, "dvc", "exp", "show", "--csv").split("\n"))
    }
    keys = ("seed", "budgets.test.student.backbone", "bowtie.cameras")
    assert [queued["fbnet-3-fbnet-resnet-10"][key] for key in keys] == ["3", "fbnet/resnet10", "False"]
    assert [queued["fbnet-3-bowtie-resnet-18"][key] for key in keys] == ["3", "fbnet/resnet18", "True"]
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
