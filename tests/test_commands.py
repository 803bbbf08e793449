"""enroll, predict and imagine, on tiny random networks. Classes differ in colour, which even those can tell."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import bowtie
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.recognition import recogniser
from pipeline_lib.recognition.embedder import Embedded, Embedder
from pipeline_lib.recognition.photo import Photo
from pipeline_lib.recognition.recogniser import Recogniser
from tests.photos import picture, save, scene, write_photos

pytestmark = pytest.mark.usefixtures("tiny_backbones")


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


def test_too_many_photos_are_refused(shots, tmp_path, monkeypatch):
    monkeypatch.setattr("bowtie.enrolment.MAX_PHOTOS", 5)
    with pytest.raises(bowtie.BowtieError, match="at most 5 photos"):
        bowtie.enroll(shots, tmp_path / "m")


def test_control_codes_in_names_do_not_reach_the_terminal(command, model, tmp_path):
    picture("blue", 0).save(tmp_path / "a\x1b[2J\n.png")
    assert "a\\x1b[2J\\n.png: blue" in command("predict", model, tmp_path / "a\x1b[2J\n.png")[1]


def test_the_teacher_is_used_on_its_own_kind_of_object_only(exported, finished, shots, tmp_path):
    taught = Model.load(exported)
    taught.parts["learner"]["metrics"]["teacher"]["weight"] = 0.8  # whatever the validation classes chose
    taught.save(exported := tmp_path / "taught")
    birds = bowtie.enroll(finished.data / "source/images", tmp_path / "birds", base=exported)
    assert birds.uses_teacher and "validation classes" in birds.synthetic and len(birds.teacher_classes) == 8
    assert next(bowtie.Predictor(tmp_path / "birds").predict(finished.data / "source/images")).label in birds.classes
    strict = Model.load(exported)
    strict.tensors["domain/threshold"] = torch.tensor(1.01)  # random networks find everything familiar
    strict.save(tmp_path / "strict")
    others = bowtie.enroll(shots, tmp_path / "others", base=tmp_path / "strict")
    assert not others.uses_teacher and not others.uses_synthetic
    with pytest.raises(bowtie.BowtieError, match="has no classes yet"):
        bowtie.Predictor(exported)


def test_a_burst_counts_as_one_photo(tmp_path):
    for label in range(3):
        for frame in range(5):
            moved = scene(label).crop((2 * frame, frame, 190 + 2 * frame, 145 + frame))
            save(moved, tmp_path / f"in/{label}/{frame}.jpg")
    report = bowtie.enroll(tmp_path / "in", tmp_path / "m")
    assert (report.classes, report.near_copies, report.leave_one_out) == (dict.fromkeys("012", 5), 12, None)


def test_a_burst_weighs_no_more_than_one_other_photo_in_a_prototype(tmp_path):
    save(scene(0), tmp_path / "in/a/other.png")
    for quality in (70, 80, 90):
        save(scene(1), tmp_path / f"in/a/{quality}.jpg", quality=quality)
    bowtie.enroll(tmp_path / "in", tmp_path / "m")
    assert Recogniser.read(Model.load(tmp_path / "m")).shots().shares.tolist() == pytest.approx([1 / 3] * 3 + [1])


def test_photos_whose_thumbnails_agree_are_both_kept(tmp_path):
    x, y = np.meshgrid(range(256), range(256))
    for name, stripes in (("upright", x), ("level", y)):
        save(Image.fromarray((100 + 20 * (stripes % 2)).astype(np.uint8)), tmp_path / f"in/cloth/{name}.png")
    report = bowtie.enroll(tmp_path / "in", tmp_path / "m")
    assert (report.classes, report.near_copies) == ({"cloth": 2}, 0)


def test_a_box_is_the_same_as_a_cut_photo(command, tmp_path):
    rows = ["path,label,xmin,ymin,xmax,ymax"]
    for number in range(3):
        both = Image.new("RGB", (300, 200))
        for name, corner in (("blue", (10, 20)), ("émeu", (170, 100))):
            both.paste(picture(name, number), corner)
            rows.append(f"{number}.png,{name},{corner[0]},{corner[1]},{corner[0] + 120},{corner[1] + 90}")
        save(both, tmp_path / f"whole/{number}.png")
    (tmp_path / "whole/boxes.csv").write_text("\n".join(rows[:-2]))
    bowtie.enroll(tmp_path / "whole", tmp_path / "a")
    bowtie.enroll(write_photos(tmp_path / "cut", {"blue": 2, "émeu": 2}), tmp_path / "b", cropped=True)
    boxed = json.loads(
        command("predict", tmp_path / "a", tmp_path / "whole/2.png", "--box", "170,100,120,90", "--json")[1]
    )
    cut = next(bowtie.Predictor(tmp_path / "b").predict(picture("émeu", 2), cropped=True))
    assert (boxed["label"], boxed["familiarity"], boxed["box"]) == ("émeu", cut.familiarity, [170, 100, 120, 90])
    for box, complaint in (
        ("1,2,3", "give x, y, width and height"),
        ("0.1,0.1,0.5,0.5", "fractions"),
        ("400,0,9,9", "covers none"),
    ):
        assert complaint in command("predict", tmp_path / "a", tmp_path / "whole/2.png", "--box", box)[0]


def test_pictures_in_memory_get_the_answers_of_files(model, queries):
    predictor, image = bowtie.Predictor(model), Image.open(queries / "blue/10.png")
    expected = replace(next(predictor.predict(queries / "blue/10.png")), path="")
    for given in (image, np.asarray(image), [image, np.asarray(image) / 255], np.stack([image] * 2)):
        assert all(answer == expected for answer in predictor.predict(given))


def test_nearest_is_a_photo_of_the_class_that_was_answered(shots, queries, tmp_path):
    save(picture("blue", 10), shots / "red robin/misfiled.png")
    bowtie.enroll(shots, tmp_path / "m")
    answers = list(bowtie.Predictor(tmp_path / "m").predict([queries, shots]))
    assert all(answer.nearest.startswith(f"{answer.label}/") for answer in answers)
    assert all(answer.path.endswith(answer.nearest) for answer in answers[6:] if f"/{answer.label}/" in answer.path)


@pytest.mark.parametrize("cropped", [False, True])
def test_calibration_sees_photos_as_predict_does(shots, tmp_path, cropped, monkeypatch):
    monkeypatch.setattr(recogniser, "_FINDER", replace(recogniser._FINDER, crop_below=1, margin=-0.2))
    bowtie.enroll(shots, tmp_path / "m", cropped=cropped)
    model = Model.load(tmp_path / "m")
    stored, embedder = recogniser.Recogniser.read(model), Embedder(model, Compute.pick("auto"))
    photo = Photo.open(shots / stored.gallery.names[0], None, cropped, stored.recipe)
    for name, features in stored.gallery.queries(stored.recipe).items():
        assert torch.allclose(features[0], Embedded(embedder, photo.image, photo.box)[name][0], atol=1e-3)


def test_any_timm_network_is_a_backbone(command, shots, queries, tmp_path):
    assert command("enroll", shots, "--out", tmp_path / "m", "--backbone", "test_convnext")[0] == 0
    assert list(bowtie.info(tmp_path / "m").networks.values()) == ["test_convnext at 64 px"]
    assert all(f"/{answer.label}/" in answer.path for answer in bowtie.Predictor(tmp_path / "m").predict(queries))


def test_names_are_read_once_and_only_if_wanted(shots, tmp_path, monkeypatch):
    asked = []

    def encode_names(phrases, repository, compute):
        asked.extend(phrases)
        return torch.eye(64)[: len(phrases)]

    monkeypatch.setattr(recogniser, "OPEN_CLIP_TOWERS", ["test_vit2"])
    monkeypatch.setattr("pipeline_lib.recognition.text.encode_names", encode_names)
    bowtie.enroll(shots, tmp_path / "silent", names=False)
    bowtie.enroll(shots, tmp_path / "m")
    bowtie.enroll(shots, tmp_path / "again", base=tmp_path / "m")
    bowtie.rename(tmp_path / "again", "blue", "07.Blue_Jay")
    bowtie.rename(tmp_path / "again", "émeu", "cls_3")
    assert asked == ["blue", "red robin", "émeu", "blue jay"]


def test_help_does_not_import_torch():
    script = "import sys, bowtie.cli; assert 'torch' not in sys.modules; bowtie.cli.main()"
    assert b"enroll" in subprocess.check_output([sys.executable, "-c", script, "--help"])
