import os
import subprocess
import sys
import zipfile

import pytest

import bowtie
from tests.photos import write_files
from tests.project import ROOT
from tests.test_dvc import IDENTITY, stages_run


def test_a_project_made_from_the_wheel_runs(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = "import bowtie; assert 'site' in bowtie.__file__; bowtie.init('my project')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "site"}, check=True)

    project = tmp_path / "my project"
    assert "analytics = false" in (project / ".dvc/config").read_text()
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""
    params = project / "params.yaml"
    params.write_text(params.read_text().replace("budget: demo", "budget: test"))
    output = subprocess.check_output(
        [sys.executable, "-m", "dvc", "exp", "run", "prepare"],
        cwd=project,
        text=True,
        stderr=subprocess.STDOUT,
        env=os.environ | IDENTITY,
    )
    assert stages_run(output) == {"check", "source", "prepare"} and "WARNING" not in output

    for name in ("LICENSE", "notebooks/look.ipynb", "my-photos/robin/a.JPG"):
        write_files(project, {name: ""})
    new = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=project, text=True)
    assert new.split() == ["LICENSE", "notebooks/look.ipynb"]
    assert (project / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(bowtie.BowtieError, match="not an empty folder"):
        bowtie.init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
