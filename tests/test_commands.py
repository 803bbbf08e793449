"""enroll, predict and imagine, on tiny random networks. Classes differ in colour, which even those can tell."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh
from PIL import ExifTags, Image

import bowtie
from bowtie.cli import main
from bowtie.observer import Observer
from pipeline_lib.model import Model
from pipeline_lib.randomness import derive_seed, seeded

COLOURS = {"red robin": (200, 30, 30), "émeu": (30, 160, 40), "blue": (30, 40, 200)}


@pytest.fixture(autouse=True)
def tiny_observer(monkeypatch):
    with seeded(0):
        observer = Observer("test_vit", glance_px=64, look_px=96)
    monkeypatch.setattr(Observer, "default", lambda: observer)


def picture(name, number):
    noise = np.random.default_rng(derive_seed(name, number)).normal(0, 25, (6, 8, 3))
    return Image.fromarray((COLOURS[name] + noise).clip(0, 255).astype(np.uint8)).resize((120, 90))


def write_photos(folder, counts, start=0):
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for number in range(start, start + count):
            picture(name, number).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture
def shots(tmp_path):
    return write_photos(tmp_path / "shots", {"red robin": 3, "émeu": 1, "blue": 2})


@pytest.fixture
def queries(tmp_path):
    return write_photos(tmp_path / "queries", dict.fromkeys(COLOURS, 2), start=10)


@pytest.fixture
def model(shots, tmp_path):
    bowtie.enroll(shots, tmp_path / "model.bowtie")
    return tmp_path / "model.bowtie"


@pytest.fixture
def exported(finished):
    return finished.data / "export/model.bowtie"


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bowtie", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_enroll_then_predict(command, shots, queries, tmp_path):
    code, out, _ = command("enroll", shots, "--out", tmp_path / "m")
    assert code == 0 and "3 classes from 6 photos" in out and "100.0% of 5 photos" in out
    code, out, _ = command("predict", tmp_path / "m", queries, "--json")
    answers = [json.loads(line) for line in out.splitlines()]
    assert code == 0 and len(answers) == 6
    for answer in answers:
        assert f"/{answer['label']}/" in answer["path"] and answer["nearest"].startswith(answer["label"])
        assert sum(guess["score"] for guess in answer["top"]) == pytest.approx(1, abs=1e-3)
        assert answer["score"] > 0.5 and not answer["unknown"]


def test_an_answer_is_the_same_alone_or_in_company(model, queries):
    predictor = bowtie.Predictor(model)
    together = list(predictor.predict(queries))
    assert [next(predictor.predict(answer.path)) for answer in reversed(together)] == together[::-1]


def test_a_class_that_was_not_enrolled_is_none_of_these(tmp_path, queries):
    bowtie.enroll(write_photos(tmp_path / "two", {"red robin": 5, "émeu": 5}), tmp_path / "m")
    assert [x.unknown for x in bowtie.Predictor(tmp_path / "m").predict(queries)] == [True] * 2 + [False] * 4


def test_adding_classes_equals_enrolling_them_together(model, shots, queries, tmp_path):
    shutil.copytree(shots, tmp_path / "first", ignore=shutil.ignore_patterns("émeu"))
    bowtie.enroll(tmp_path / "first", tmp_path / "a")
    shutil.rmtree(shots / "blue")
    report = bowtie.enroll(shots, tmp_path / "b", base=tmp_path / "a")
    assert report.classes == {"blue": 2, "red robin": 3, "émeu": 1}
    assert list(bowtie.Predictor(tmp_path / "b").predict(queries)) == list(bowtie.Predictor(model).predict(queries))


def test_one_photo_of_one_class_is_enough(tmp_path, queries):
    assert bowtie.enroll(write_photos(tmp_path / "one", {"blue": 1}), tmp_path / "m").leave_one_out is None
    assert {answer.label for answer in bowtie.Predictor(tmp_path / "m").predict(queries)} == {"blue"}


def test_the_same_photo_in_two_classes_is_flagged(command, shots, tmp_path):
    picture("blue", 1).resize((240, 180)).save(shots / "émeu/copy.jpg", quality=90)
    code, _, errors = command("enroll", shots, "--out", tmp_path / "m")
    assert code == 0 and errors == "Warning: the same photo is in two classes: blue/1.png and émeu/copy.jpg\n"


def test_a_camera_roll_gives_the_answers_of_clean_files(model, tmp_path):
    photo, roll, exif = picture("blue", 20), tmp_path / "roll", Image.Exif()
    roll.mkdir()
    exif[ExifTags.Base.Orientation] = 6
    photo.save(roll / "a clean.png")
    photo.transpose(Image.Transpose.ROTATE_90).save(roll / "on its side.PNG", exif=exif)
    photo.save(roll / "no extension", "TIFF")
    photo.convert("RGBA").save(roll / "really webp.jpg", "WEBP", lossless=True)
    for name in ("._a clean.png", "Thumbs.db", "clip.mov"):
        (roll / name).write_text("clutter")
    answers = list(bowtie.Predictor(model).predict(roll))
    assert len(answers) == 4 and len({answer.familiarity for answer in answers}) == 1


def test_unreadable_photos_are_all_listed(command, model, shots, tmp_path):
    for path in (shots / "blue/0.png", shots / "émeu/0.png"):
        path.write_bytes(path.read_bytes()[:200])
    (shots / "empty").mkdir()
    message, _, _ = command("enroll", shots, "--out", tmp_path / "new")
    assert all(x in message for x in ("blue/0.png: unreadable", "émeu/0.png: unreadable", "empty: has no photos"))
    assert not (tmp_path / "new").exists()
    message, out, _ = command("predict", model, shots, tmp_path / "gone.jpg")
    assert len(out.splitlines()) == 4 and message.count(": unreadable") == 2 and "gone.jpg: missing" in message


def test_a_model_is_not_replaced_unasked(command, model, shots):
    model.write_text("precious")
    assert "already exists" in command("enroll", shots, "--out", model)[0] and model.read_text() == "precious"
    assert command("enroll", shots, "--out", model, "--force")[0] == 0 and Model.load(model).parts


def test_too_many_photos_are_refused(shots, tmp_path, monkeypatch):
    monkeypatch.setattr("bowtie.enrolment.MAX_PHOTOS", 5)
    with pytest.raises(bowtie.BowtieError, match="at most 5 photos"):
        bowtie.enroll(shots, tmp_path / "m")


def test_control_codes_in_names_do_not_reach_the_terminal(command, model, tmp_path):
    picture("blue", 0).save(tmp_path / "a\x1b[2J\n.png")
    assert "a\\x1b[2J\\n.png: blue" in command("predict", model, tmp_path / "a\x1b[2J\n.png")[1]


def test_the_teacher_is_used_on_its_own_kind_of_object_only(exported, finished, shots, tmp_path):
    birds = bowtie.enroll(finished.data / "source/images", tmp_path / "birds", base=exported)
    assert birds.uses_teacher and "with them" in birds.synthetic
    assert next(bowtie.Predictor(tmp_path / "birds").predict(finished.data / "source/images")).label in birds.classes
    strict = Model.load(exported)
    strict.tensors["domain/threshold"] = torch.tensor(1.0)  # random networks find everything familiar
    strict.save(tmp_path / "strict")
    others = bowtie.enroll(shots, tmp_path / "others", base=tmp_path / "strict")
    assert not others.uses_teacher and not others.uses_synthetic
    with pytest.raises(bowtie.BowtieError, match="has no classes yet"):
        bowtie.Predictor(exported)


def test_imagine(command, exported, model, finished, tmp_path):
    photo, other = (finished.data / f"source/images/00{n}.Bird_{n}/0000.jpg" for n in (4, 8))
    assert command("imagine", exported, photo, "--out", tmp_path / "a")[0] == 0
    assert Image.open(tmp_path / "a/turntable.gif").n_frames > 24
    mesh = trimesh.load(tmp_path / "a/mesh.glb", force="mesh")
    assert mesh.visual.material.baseColorTexture.size == (512, 512)
    mesh.merge_vertices(merge_tex=True, merge_norm=True)  # the texture has a seam
    assert mesh.is_watertight and mesh.volume > 0

    views = {(tmp_path / "a/view.png").read_bytes()}
    for option, value in (("--azimuth", 200), ("--elevation", -30), ("--style", other)):
        assert command("imagine", exported, photo, "--out", tmp_path / "a", option, value, "--force")[0] == 0
        views.add((tmp_path / "a/view.png").read_bytes())
    assert len(views) == 4
    assert "These exist" in command("imagine", exported, photo, "--out", tmp_path / "a")[0]
    assert "has no generator. Train one with" in command("imagine", model, photo, "--out", tmp_path / "b")[0]


def test_help_does_not_import_torch():
    script = "import sys, bowtie.cli; assert 'torch' not in sys.modules; bowtie.cli.main()"
    assert b"enroll" in subprocess.check_output([sys.executable, "-c", script, "--help"])
