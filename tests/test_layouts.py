"""Folders as people really have them."""

import pytest

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.folder import read_folder
from tests.photos import write_files

CLEAN = [("robin", "a.jpg"), ("robin", "b.jpg"), ("wren", "c.jpg")]
FLAT = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])


def read(root, files):
    catalog = read_folder(write_files(root, files))
    return [(catalog.class_names[x.class_id], x.path.name) for x in catalog.examples], catalog.problems


@pytest.mark.parametrize(
    "files",
    [
        ["robin/a.jpg", "robin/b.jpg", "wren/c.jpg"],
        ["train/robin/b.jpg", "Valid/robin/a.jpg", "test/wren/c.jpg"],
        ["seg_train/robin/a.jpg", "seg_train/robin/b.jpg", "seg_test/wren/c.jpg"],
        ["my birds/robin/a.jpg", "my birds/robin/b.jpg", "my birds/wren/c.jpg"],
        ["archive/birds/train/robin/a.jpg", "archive/birds/train/wren/c.jpg", "archive/birds/val/robin/b.jpg"],
        ["robin/2020-05-01/a.jpg", "robin/DCIM/100APPLE/b.jpg", "wren/wren/c.jpg"],
        ["robin/test/a.jpg", "robin/train/b.jpg", "wren/train/c.jpg"],
        FLAT | {"labels.csv": "filename,label\na.jpg,robin\nb.jpg,robin\nc.jpg,wren\n"},
        FLAT | {"Birds.CSV": "\ufeffMy birds;\r\n\r\nSpecies;Image ID\r\nwren;C\r\n;\r\n robin ;a\r\nrobin;b"},
        {f"images/{x}": None for x in FLAT}
        | {"train.tsv": "file\tclass\nD:\\old\\a.jpg\trobin\nb.jpg\trobin\nc.jpg\twren"},
        dict.fromkeys(["robin/a.jpg", "wren/b.jpg", "wren/c.jpg"]) | {"labels.csv": "path,label\nwren/b.jpg,robin"},
        dict.fromkeys(["robin/a.jpg", "robin/b.jpg", "wren/c.jpg"]) | {"labels.csv": "id,label\na,0\nb,0\nc,1"},
        {"train/a.jpg": None, "train/c.jpg": None, "valid/b.jpg": None, "valid/x.csv": "file,class\nb.jpg,robin"}
        | {"train/x.csv": "file,class\na.jpg,robin\nc.jpg,wren"},
    ],
)
def test_the_usual_layouts(tmp_path, files):
    assert read(tmp_path, files) == (CLEAN, [])


def test_classes_that_are_named_like_parts_or_by_numbers(tmp_path):
    assert read(tmp_path / "a", ["bus/a.jpg", "train/b.jpg"])[0] == [("bus", "a.jpg"), ("train", "b.jpg")]
    assert read(tmp_path / "b", ["digits/0/a.jpg", "digits/1/b.jpg"])[0] == [("0", "a.jpg"), ("1", "b.jpg")]
    assert read(tmp_path / "c", ["robin/2020/a.jpg", "robin/2021/b.jpg"]) == (CLEAN[:2], [])


@pytest.mark.parametrize(
    "clutter", ["#recycle", "@Recycle", "$RECYCLE.BIN", "@eaDir", ".Trash-1000", "#snapshot", "Thumbnails", "__MACOSX"]
)
def test_bins_and_thumbnails_are_never_read(tmp_path, clutter):
    files = ["robin/a.jpg", "robin/b.jpg", "wren/c.jpg", f"{clutter}/x.jpg", f"wren/{clutter}/y.jpg", "wren/._c.jpg"]
    assert read(tmp_path, files) == (CLEAN, [])


def test_accents_have_one_spelling_and_suffixes_any_case(tmp_path):
    assert read(tmp_path, ["e\u0301mu/A.JPEG", "\u00e9mu/b.heic"]) == (
        [("\u00e9mu", "A.JPEG"), ("\u00e9mu", "b.heic")],
        [],
    )


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        (["birds/robin/a.jpg", "birds/wren/b.jpg", "cats/c.jpg"], "look like classes of their own (robin, wren)"),
        (["robin/a.jpg", "robin/wren/b.jpg", "owl/c.jpg"], "look like classes of their own (wren)"),
        (["train/Blue Jay/a.jpg", "valid/blue_jay/b.jpg"], "'Blue Jay' and 'blue_jay' differ only in case or spacing"),
        (FLAT | {"labels.csv": "path,label\na.jpg,wren\nb.jpg,Wren"}, "differ only in case or spacing"),
        (FLAT | {"labels.csv": "path,label\na.jpg,wren\na.jpg,owl"}, "line 3: a.jpg already has the label 'wren'"),
        (FLAT | {"labels.csv": "path,label\na.jpg,wren\nz.jpg,owl"}, "no single photo is called 'z.jpg'"),
        (["robin/a.jpg", "stray.jpg"], "stray.jpg: belongs to no class"),
        (["robin/a.jpg", "wren/b.NEF", "wren/c.jxl"], "'wren' has no photo that can be used, only JPEG XL and RAW"),
        ({"robin/a.jpg": None, "wren/notes.txt": "none yet"}, "wren: has no photos"),
    ],
)
def test_a_doubtful_layout_is_named(tmp_path, files, complaint):
    [problem] = read(tmp_path, files)[1]
    assert complaint in problem


def test_photos_without_classes_are_explained(tmp_path):
    with pytest.raises(BowtieError, match=r"has no classes.*labels\.csv"):
        read(tmp_path, FLAT)


def test_what_is_left_out_is_counted_aloud(tmp_path, caplog):
    write_files(tmp_path, ["robin/a.dng", "robin/b.CR3"])
    (tmp_path / "robin/gone.jpg").symlink_to("nowhere")
    assert read(tmp_path, {"robin/a.jpg": None, "labelme.json": "{}"}) == (CLEAN[:1], [])
    assert "3 that cannot be used (2 RAW, 1 dead link)" in caplog.text and "Took nothing from 1 files" in caplog.text
    assert read(tmp_path / "flat", FLAT | {"labels.csv": "path,label\na.jpg,robin\nb.jpg,"}) == (CLEAN[:1], [])
    assert "2 photos that have no label" in caplog.text


def test_link_loops_end(tmp_path):
    write_files(tmp_path, ["set/robin/a.jpg", "set/robin/b.jpg", "elsewhere/c.jpg"])
    for link, target in {"wren": "../elsewhere", "robin/up": "..", "robin/top": "../..", "robin/self": "self"}.items():
        (tmp_path / "set" / link).symlink_to(target)
    assert read(tmp_path / "set", []) == (CLEAN, [])
