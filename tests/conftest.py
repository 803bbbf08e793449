import contextlib
import shutil
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
import torch

import bowtie
from bowtie.cli import main
from pipeline_lib.core.params import Params
from pipeline_lib.core.randomness import seeded
from pipeline_lib.recognition.encoder import Encoder
from stages._shared.stage import execute
from tests.photos import COLOURS, write_photos
from tests.project import GRAPH, budget_params, make_project, stage_main


class Spy(Params):
    """Notes the keys that are read, as dvc.yaml spells them."""

    def __init__(self, params, seen):
        super().__init__(params.values)
        self.seen = seen

    def __getitem__(self, key):
        self.seen.add(key.path)
        return super().__getitem__(key)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One run of every stage on built-in birds, and what each stage read. Tests must not change it."""
    folder = make_project(tmp_path_factory.mktemp("finished"))
    params, inputs = defaultdict(set), defaultdict(set)

    def watched(stage):
        find = stage.input
        stage.params = Spy(stage.params, params[stage.name])
        stage.input = lambda name: inputs[stage.name].add(f"data/{name}") or find(name)
        stage_main(stage.name)(stage)

    with contextlib.chdir(folder):
        for name in GRAPH:
            execute(name, watched)
    return SimpleNamespace(folder=folder, data=folder / "data", params=params, inputs=inputs)


@pytest.fixture
def birds(finished, tmp_path):
    """A copy of the built-in birds, in CUB's layout, to edit."""
    return shutil.copytree(finished.data / "source", tmp_path / "birds")


@pytest.fixture(scope="session")
def params():
    return budget_params()


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return torch.Generator().manual_seed(0)


@pytest.fixture
def tiny_backbones(monkeypatch):
    """`enroll` gets two small random networks in place of the pretrained ones."""

    def frozen(backbone, pretrained):
        with seeded(backbone):
            return Encoder(backbone, 64)

    monkeypatch.setattr("bowtie.enrolment.DEFAULT_BACKBONES", ("test_vit", "test_vit2"))
    monkeypatch.setattr(Encoder, "frozen", frozen)


@pytest.fixture
def shots(tmp_path):
    return write_photos(tmp_path / "shots", {"red robin": 3, "émeu": 1, "blue": 2})


@pytest.fixture
def queries(tmp_path):
    return write_photos(tmp_path / "queries", dict.fromkeys(COLOURS, 2), start=10)


@pytest.fixture
def model(shots, tmp_path, tiny_backbones):
    bowtie.enroll(shots, tmp_path / "model.bowtie")
    return tmp_path / "model.bowtie"


@pytest.fixture
def exported(finished):
    return finished.data / "export/model.bowtie"


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `bowtie`, and gives its exit status or message, its output and its errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bowtie", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
