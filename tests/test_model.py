"""Model files. Each fixture has every part of its format, with repeating patterns for weights, and never changes."""

import lzma
from functools import partial
from pathlib import Path

import pytest
import torch

import bowtie
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.model import Model
from pipeline_lib.core.storage import save_tensors
from tests.photos import COLOURS, write_photos


def unpack(name, folder):
    (folder / name).write_bytes(lzma.decompress((Path(__file__).parent / f"fixtures/{name}.xz").read_bytes()))
    return folder / name


@pytest.fixture
def format1(tmp_path):
    return unpack("format1.bowtie", tmp_path)


@pytest.mark.parametrize(("number", "scores"), [(1, [0.987, 0.923, 0.992]), (2, [0.965, 0.990, 0.998]), (3, [1] * 3)])
def test_every_format_still_works_whole(number, scores, tmp_path):
    model = unpack(f"format{number}.bowtie", tmp_path)
    photos = write_photos(tmp_path / "photos", dict.fromkeys(COLOURS, 1), start=10)
    answers = list(bowtie.Predictor(model).predict(photos))
    assert [answer.label for answer in answers] == sorted(COLOURS)
    assert [answer.score for answer in answers] == pytest.approx(scores, abs=0.02)
    imagine = partial(bowtie.imagine, photo=answers[0].path, size_px=64, any_kind=True)
    assert set(imagine(model, out=tmp_path / "out")) == {"view", "sheet", "turntable", "page", "mesh"}
    assert bowtie.enroll(photos, tmp_path / "more", base=model).classes == {"blue": 3, "red robin": 3, "émeu": 2}
    assert "mesh" in imagine(tmp_path / "more", out=tmp_path / "again"), "and saves as today's"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a model at all",
        lambda data: data[:-1000],
        lambda data: data[:-1000] + bytes([data[-1000] ^ 1]) + data[-999:],
        lambda data: data.replace(b"red robin", b"red ribon"),
    ],
)
def test_damage_is_noticed(format1, damage):
    format1.write_bytes(damage(format1.read_bytes()))
    with pytest.raises(BowtieError, match=r"format1\.bowtie is damaged"):
        Model.load(format1)


def test_the_checksum_covers_shapes_and_types(tmp_path):
    Model({"x": {}}, {"x/y": torch.ones(2, 3)}).save(tmp_path / "m")
    whole = (tmp_path / "m").read_bytes()
    for old, new in ((b"[2,3]", b"[3,2]"), (b"F32", b"I32")):
        (tmp_path / "m").write_bytes(whole.replace(old, new))
        with pytest.raises(BowtieError, match="is damaged"):
            Model.load(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    save_tensors(tmp_path / "m", {"x": torch.zeros(1)}, {"format": 99})
    with pytest.raises(BowtieError, match=r"format 99.*upgrade Bowtie"):
        Model.load(tmp_path / "m")


def test_a_failed_write_keeps_the_old_file(format1, monkeypatch):
    def fill_the_disk(tensors, path, metadata):
        path.write_text("half")
        raise OSError("No space left on device")

    before, model = format1.read_bytes(), Model.load(format1)
    monkeypatch.setattr("pipeline_lib.core.storage.save_file", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(format1)
    assert format1.read_bytes() == before and list(format1.parent.iterdir()) == [format1]
