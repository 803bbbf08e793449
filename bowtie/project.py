"""`init`: a DVC project of its own, with a copy of the pipeline to edit."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import yaml

from pipeline_lib.core.errors import BowtieError

_PACKAGE = Path(__file__).parent
_FILES = ("dvc.yaml", "params.yaml", "stages", ".gitignore", ".dvcignore")
_EMPTY_LISTING = b"[]"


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
    _link_python(folder)

    run = partial(run_in, folder)
    run("git", "init")
    run(sys.executable, "-m", "dvc", "init")
    shutil.copyfile(template / ".dvc/config", folder / ".dvc/config")
    _lock_as_empty(folder)
    run("git", "add", "--all")
    # The commit is the tool's own, which also spares a user who has not yet told git who they are.
    run("git", "-c", "user.name=bowtie init", "-c", "user.email=", "commit", "--message", "Start a Bowtie project")
    return folder


def _link_python(folder: Path) -> None:
    """dvc.yaml looks in the project's .venv, which git ignores, and then on the PATH. So it names no machine."""
    python = folder / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n', encoding="utf-8")
    python.chmod(0o755)


def _lock_as_empty(folder: Path) -> None:
    """Record every output as an empty folder. `dvc exp run` warns once for each one that dvc.lock lacks."""
    digest = hashlib.md5(_EMPTY_LISTING, usedforsecurity=False).hexdigest()
    empty = {"hash": "md5", "md5": f"{digest}.dir", "size": 0, "nfiles": 0}
    stages = {
        name: {"cmd": "not run yet", "outs": [{"path": path, **empty} for path in stage["outs"]]}
        for name, stage in yaml.safe_load((folder / "dvc.yaml").read_bytes())["stages"].items()
    }
    (folder / "dvc.lock").write_text(yaml.safe_dump({"schema": "2.0", "stages": stages}, sort_keys=False))
    cached = folder / ".dvc/cache/files/md5" / digest[:2] / f"{digest[2:]}.dir"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(_EMPTY_LISTING)


def run_in(folder: Path, *command: str) -> str:
    """The command's output."""
    environment = {**os.environ, "DVC_NO_ANALYTICS": "1"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BowtieError(f"`{shlex.join(command)}` failed in {folder.absolute()}: {result.stderr.strip()}")
    return result.stdout
