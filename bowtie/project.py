"""`init`: a DVC project of its own, with a copy of the pipeline to edit."""

import os
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from pipeline_lib.errors import BowtieError

_PACKAGE = Path(__file__).parent
_FILES = ("dvc.yaml", "params.yaml", "stages", ".gitignore", ".dvcignore")
_OWN_PYTHON = 'PATH="$DVC_ROOT/.venv/bin:$PATH"'


def init(folder: str | os.PathLike[str]) -> Path:
    """Make a project in a new or empty folder, with one git commit, ready for `dvc repro`."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BowtieError(f"{folder} exists and is not an empty folder; name a new one")
    if not shutil.which("git"):
        raise BowtieError("git is not installed, and DVC needs it; install git")

    # A wheel carries the project's files inside this package. In a checkout they lie beside it.
    template = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent
    (folder / "data/photos").mkdir(parents=True)
    (folder / "data/photos/.gitkeep").touch()
    for source in [*(template / name for name in _FILES), _PACKAGE.parent / "pipeline_lib"]:
        if source.is_dir():
            shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(source, folder / source.name)
    graph = folder / "dvc.yaml"
    this_python = f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"'
    graph.write_text(graph.read_text(encoding="utf-8").replace(_OWN_PYTHON, this_python), encoding="utf-8")

    run = partial(run_in, folder)
    run("git", "init")
    run(sys.executable, "-m", "dvc", "init")
    shutil.copyfile(template / ".dvc/config", folder / ".dvc/config")
    run("git", "add", "--all")
    # The commit is the tool's own, which also spares a user who has not yet told git who they are.
    run("git", "-c", "user.name=bowtie init", "-c", "user.email=", "commit", "--message", "Start a Bowtie project")
    return folder


def run_in(folder: Path, *command: str) -> str:
    """The command's output."""
    environment = {**os.environ, "DVC_NO_ANALYTICS": "1"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BowtieError(f"`{shlex.join(command)}` failed in {folder.absolute()}: {result.stderr.strip()}")
    return result.stdout
