"""Changing a model, looking into it, and never losing anything on the way."""

import json
import os
import shutil
import stat
import threading

import pytest

import bowtie
from pipeline_lib.core.model import Model
from pipeline_lib.recognition import recogniser
from tests.photos import COLOURS, picture, save, write_photos


def answers(model, photos):
    return list(bowtie.Predictor(model).predict(photos))


def test_info(command, model, exported):
    out = command("info", model, "--photos")[1]
    assert "Format 3" in out and "test_vit at 64 px" in out and "  blue: 2\n    blue/0.png\n    blue/1.png\n" in out
    assert "Leave-one-out accuracy: 100.0% of 5 photos" in out and "Imagines: no" in out
    facts = json.loads(command("info", exported, "--json")[1])
    assert facts["has_mesh"] and facts["enrolled"] is None and "teacher" in facts["networks"]
    assert command("--version")[1] == f"bowtie {bowtie.__version__}\n"


def test_removing_equals_never_having_enrolled(command, model, shots, queries, tmp_path):
    assert "2 classes from 3 photos" in command("remove", model, "--class", "blue", "--photo", "red robin/1.png")[1]
    shutil.rmtree(shots / "blue"), (shots / "red robin/1.png").unlink()
    bowtie.enroll(shots, tmp_path / "fresh")
    assert answers(model, queries) == answers(tmp_path / "fresh", queries)
    before = model.read_bytes()
    assert "- blue\n  - no.png" in command("remove", model, "--class", "blue", "--photo", "no.png")[0]
    assert "without a photo" in command("remove", model, "--class", "émeu", "--class", "red robin")[0]
    assert model.read_bytes() == before


def test_renaming(command, model, queries):
    before = answers(model, queries)
    assert command("rename", model, "blue", "zaffre")[0] == 0
    assert [(x.label, x.score) for x in answers(model, queries)] == [
        (x.label.replace("blue", "zaffre"), x.score) for x in before
    ]
    assert "--merge" in command("rename", model, "zaffre", "émeu")[0]
    assert "differ only in case" in command("rename", model, "zaffre", "Red_Robin")[0]
    assert "no class 'blue'" in command("rename", model, "blue", "x")[0]
    assert bowtie.rename(model, "zaffre", "émeu", merge=True).classes == {"red robin": 3, "émeu": 3}


def test_a_photo_that_moved_ends_in_its_new_class_alone(model, shots, caplog):
    (shots / "blue/1.png").rename(shots / "émeu/moved.png")
    report = bowtie.enroll(shots, model, base=model, overwrite=True)
    assert report.classes == {"blue": 1, "red robin": 3, "émeu": 2} and report.shared_photos == []
    assert caplog.messages == ["blue/1.png is now a photo of émeu alone"]


def test_a_new_class_that_is_nearly_an_old_one_is_refused(model, tmp_path):
    save(picture("blue", 5), tmp_path / "more/Blue/5.png")
    with pytest.raises(bowtie.BowtieError, match="'Blue' and 'blue' differ only"):
        bowtie.enroll(tmp_path / "more", tmp_path / "new", base=model)


def test_a_copy_of_an_enrolled_photo_counts_as_one_with_it(model, tmp_path):
    save(picture("émeu", 0).resize((240, 180)), tmp_path / "more/émeu/larger.jpg", quality=95)
    report = bowtie.enroll(tmp_path / "more", model, base=model, overwrite=True)
    assert (report.classes["émeu"], report.near_copies, report.tested) == (2, 1, 5)


def test_two_enrolments_at_once_lose_nothing(model, tmp_path):
    folders = [write_photos(tmp_path / name, {name: 2}, start=20) for name in ("blue", "émeu")]
    threads = [
        threading.Thread(target=bowtie.enroll, args=(x, model), kwargs={"base": model, "overwrite": True})
        for x in folders
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert bowtie.info(model).enrolled.classes == {"blue": 4, "red robin": 3, "émeu": 3}


def test_a_model_keeps_its_recipe(model, shots, queries, tmp_path, monkeypatch):
    before = answers(model, queries)
    monkeypatch.setattr("bowtie.enrolment.DEFAULT_BACKBONES", ("test_resnet",))
    monkeypatch.setattr(recogniser, "_SETTINGS", recogniser.replace(recogniser._SETTINGS, temperature=1))
    bowtie.enroll(shots, tmp_path / "again", base=model)
    assert answers(tmp_path / "again", queries) == before
    with pytest.raises(bowtie.BowtieError, match="keeps the backbones"):
        bowtie.enroll(shots, tmp_path / "other", base=model, backbones=["test_resnet"])


def test_only_a_model_is_replaced_and_only_when_asked(command, model, shots):
    photo = shots / "blue/0.png"
    before = photo.read_bytes()
    assert "is not a model" in command("enroll", shots, "--out", photo, "--force")[0] and photo.read_bytes() == before
    model.write_bytes(model.read_bytes()[:-9])
    model.chmod(0o640)
    assert "--force" in command("enroll", shots, "--out", model)[0]
    assert command("enroll", shots, "--out", model, "--force")[0] == 0 and Model.load(model).parts
    assert stat.S_IMODE(model.stat().st_mode) == 0o640


def test_a_place_that_cannot_be_written_fails_before_the_work(command, shots, monkeypatch):
    monkeypatch.setattr("bowtie.enrolment.read_folder", None)
    assert "Cannot write in" in command("enroll", shots, "--out", shots / "blue/0.png/model")[0]


def test_what_a_killed_run_left_is_cleared_and_a_live_runs_is_not(model, shots):
    dead, alive = (model.with_name(f".{model.name}.{pid}.partial") for pid in (2**22 + 1, os.getppid()))
    for folder in (dead, alive):
        folder.mkdir(), (folder / ".tmp").touch()
    bowtie.enroll(shots, model, overwrite=True)
    assert not dead.exists() and alive.exists()


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="needs Linux")  # noqa: PTH110
def test_an_open_model_is_not_mapped(model):
    """Windows cannot replace a file that is."""
    loaded = Model.load(model)
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        assert loaded.tensors and str(model) not in maps.read()


def test_a_model_for_recognition_alone(command, exported, finished, tmp_path):
    birds = finished.data / "source/images"
    bowtie.enroll(birds, tmp_path / "whole", base=exported, cropped=True)
    assert (
        command("enroll", birds, "--model", exported, "--out", tmp_path / "slim", "--cropped", "--recognition-only")[0]
        == 0
    )
    assert not {"student", "bowtie", "mesh"} & set(Model.load(tmp_path / "slim").parts)
    assert answers(tmp_path / "slim", birds / "004.Bird_4") == answers(tmp_path / "whole", birds / "004.Bird_4")


def test_evaluate(command, tiny_backbones, tmp_path):
    bowtie.enroll(write_photos(tmp_path / "two", {"red robin": 5, "émeu": 5}), tmp_path / "m")
    test = write_photos(tmp_path / "test", dict.fromkeys(COLOURS, 3), start=10)
    save(picture("émeu", 30), test / "red robin/wrong.png")
    save(picture("émeu", 0).resize((240, 180)), test / "émeu/seen.png")
    found = bowtie.evaluate(tmp_path / "m", test)
    assert (found.photos, found.accuracy, found.by_class) == (7, 85.7, {"red robin": (3, 4), "émeu": (3, 3)})
    assert found.confusions == [("red robin", "émeu", 1)] and found.enrolled == ["émeu/seen.png"]
    assert (found.strangers, found.stranger_classes, found.strangers_flagged) == (3, ["blue"], 100)
    scores = [x.score for x in answers(tmp_path / "m", test) if "/blue/" not in x.path and "seen" not in x.path]
    assert found.mean_score == pytest.approx(100 * sum(scores) / 7, abs=0.1)
    assert sum(band.photos for band in found.calibration) == 7
    out = command("evaluate", tmp_path / "m", test)[1]
    assert (
        "Accuracy: 85.7% of 7" in out
        and "red robin was taken for émeu: 1" in out
        and "1 photos that were enrolled" in out
    )
