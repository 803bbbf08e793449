"""Throwaway copies of the project at the `test` budget."""

import contextlib
import importlib
import shutil
from pathlib import Path

import yaml

from stages._stage import execute

ROOT = Path(__file__).parent.parent
GRAPH = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]


def make_project(folder, **overrides):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("stages", "pipeline_lib"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "data/photos").mkdir(parents=True)
    (folder / "data/photos/.gitkeep").touch()
    set_params(folder, budget="test", **overrides)
    return folder


def set_params(folder, **overrides):
    """Double underscores in a name stand for the dots of a nested key."""
    params = yaml.safe_load((folder / "params.yaml").read_text())
    for name, value in overrides.items():
        *parents, key = name.split("__")
        section = params
        for parent in parents:
            section = section[parent]
        section[key] = value
    (folder / "params.yaml").write_text(yaml.safe_dump(params))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def stage_main(name):
    return importlib.import_module(f"stages.{name}").main


def run_stages(folder, names=GRAPH):
    """In this process, which saves each stage's start-up."""
    with contextlib.chdir(folder):
        for name in names:
            execute(name, stage_main(name))
