import contextlib
import shutil
from collections import defaultdict
from types import SimpleNamespace

import pytest
import torch

from pipeline_lib.params import load_params
from stages._stage import execute
from tests.project import GRAPH, ROOT, make_project, stage_main


class Spy:
    """Stands in for the parameters, and notes the keys that are read as dvc.yaml spells them."""

    def __init__(self, section, prefix, seen):
        self._section, self._prefix, self._seen = section, prefix, seen

    def __getattr__(self, name):
        value = getattr(self._section, name)
        if name == "sizes":
            return Spy(value, "budgets.${budget}.", self._seen)
        if not callable(value):
            self._seen.add(self._prefix + name)
        return value


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One run of every stage on built-in birds, and what each stage read. Tests must not change it."""
    folder = make_project(tmp_path_factory.mktemp("finished"))
    params, inputs = defaultdict(set), defaultdict(set)

    def watched(stage):
        find = stage.input
        stage.params = Spy(stage.params, "", params[stage.name])
        stage.input = lambda name: inputs[stage.name].add(f"data/{name}") or find(name)
        stage_main(stage.name)(stage)

    with contextlib.chdir(folder):
        for name in GRAPH:
            execute(name, watched)
    return SimpleNamespace(folder=folder, data=folder / "data", params=params, inputs=inputs)


@pytest.fixture
def album(finished, tmp_path):
    """A copy of the built-in birds, in CUB's layout, to edit."""
    return shutil.copytree(finished.data / "source", tmp_path / "album")


@pytest.fixture(scope="session")
def params():
    return load_params(ROOT / "params.yaml").model_copy(update={"budget": "test"})


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return torch.Generator().manual_seed(0)
