"""Throwaway copies of the project at the `test` budget."""

import contextlib
import importlib
import shutil
from pathlib import Path

import yaml

from pipeline_lib.core.params import Params
from stages._shared.stage import execute

ROOT = Path(__file__).parent.parent
GRAPH = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]


def budget_params(budget="test"):
    return Params(Params.load(ROOT / "params.yaml").values | {"budget": budget})


def make_project(folder, **overrides):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("stages", "pipeline_lib"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    (folder / "data/photos").mkdir(parents=True)
    (folder / "data/photos/.gitkeep").touch()
    set_params(folder, budget="test", device="cpu", **overrides)  # only a CPU writes the same bytes twice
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


def project_before(name, finished, folder):
    """A project that has the outputs of every stage but one."""
    make_project(folder)
    for other in set(GRAPH) - {name}:
        (folder / "data" / other).symlink_to(finished.data / other)
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stage_main(name):
    return importlib.import_module(f"stages.{name}").main


def run_stages(folder, names=GRAPH):
    """In this process, which saves each stage's start-up."""
    with contextlib.chdir(folder):
        for name in names:
            execute(name, stage_main(name))


def run_changed(finished, folder, overrides, targets=None):
    """As DVC would: only the stages that the targets need, and of those only the ones that the overrides reach."""
    keys = {key.format(budget="test"): value for key, value in overrides.items()}
    set_params(make_project(folder), **{key.replace(".", "__"): value for key, value in keys.items()})
    needed, changed = set(targets or GRAPH), set()
    for name, stage in reversed(GRAPH.items()):
        needed |= {path.removeprefix("data/") for path in stage["deps"]} if name in needed else set()
    for name, stage in GRAPH.items():
        read = [key.replace("${budget}", "test") for key in stage.get("params", []) if isinstance(key, str)]
        touched = any(f"{key}.".startswith(f"{prefix}.") for key in keys for prefix in read)
        if touched or changed & {path.removeprefix("data/") for path in stage["deps"]}:
            changed.add(name)
        else:
            (folder / "data" / name).symlink_to(finished.data / name)
    run_stages(folder, [name for name in GRAPH if name in changed & needed])
    return folder / "data"
