import pytest
from PIL import ExifTags, Image

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.datasets.sides import canonical_names, mirror_partners
from tests.photos import save, write_files
from tests.project import make_project, run_stages


def read(folder, name, text):
    save(Image.new("RGB", (60, 50)), folder / "Wren/a 1.jpg")
    return read_folder(write_files(folder, {name: text}))


@pytest.mark.parametrize(
    "text",
    [
        "path,x,y,width,height\nWren/a 1.jpg,1.5,2,30,40\n",
        '\ufeffMy boxes;;\r\n\r\nHeight;Width; Y ;X;Path;Note\r\n40;30;2;1,5;"wren\\A 1.JPG";nice\r\n;;;;\r\n',
        "path\tx\ty\twidth\theight\r./Wren/a 1.jpg\t1.5\t2\t3e1\t40",
    ],
)
def test_boxes_as_people_save_them(tmp_path, text):
    catalog = read(tmp_path, "Boxes.CSV", text)
    assert catalog.problems == [] and catalog.examples[0].box == Box(1.5, 2, 31.5, 42)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("Wren/b.jpg;1;2;3;4", "no single photo is called 'Wren/b.jpg'"),
        ("Wren/a 1.jpg;1.234;2;3;4", "may or may not be thousands"),
        ("Wren/a 1.jpg;nan;2;3;4", "x is 'nan'"),
        ("Wren/a 1.jpg;1;2;3", "height is ''"),
        ("Wren/a 1.jpg;1;2;3;4;5", "more cells than the header"),
        ("Wren/a 1.jpg;1;2;-3;4", "has no area"),
    ],
)
def test_a_doubtful_row_is_named(tmp_path, row, complaint):
    [problem] = read(tmp_path, "boxes.csv", f"path;x;y;width;height\n{row}").problems
    assert "boxes.csv, line 2" in problem and complaint in problem


def test_a_missing_column_is_named(tmp_path):
    with pytest.raises(BowtieError, match="path, name, x, y"):
        read(tmp_path, "keypoints.csv", "path,x,y\n")


def test_hidden_keypoints_and_spellings(tmp_path):
    rows = ["Left_Eye,1,2,1", "right eye,0,0,no", "tail,,,", "beak,3,4,"]
    catalog = read(tmp_path, "keypoints.csv", "path,name,x,y,visible" + "".join(f"\nWren/a 1.jpg,{x}" for x in rows))
    assert catalog.examples[0].keypoints == {"left eye": (1, 2), "beak": (3, 4)}


@pytest.mark.parametrize(
    ("column", "seen", "hidden"),
    [
        ("Visibility", "1", "7,8,0"),
        ("visibility", "2", "7,8,1"),
        ("occluded", "False", "7,8,TRUE"),
        *(("note", "", point) for point in ("0,0", "-1,-1", "NaN,NaN", "NA,NA", "-999,-999", "9999,9999", ",")),
    ],
)
def test_unlabelled_points_are_not_seen(tmp_path, column, seen, hidden):
    text = f"path,name,x,y,{column}\nWren/a 1.jpg,beak,0,4,{seen}\nWren/a 1.jpg,tail,{hidden}"
    catalog = read(tmp_path, "keypoints.csv", text)
    assert catalog.problems == [] and catalog.examples[0].keypoints == {"beak": (0, 4)}


@pytest.mark.parametrize(("point", "unit"), [("0.4,0.9", "fractions"), ("40,90", "per cent")])
def test_points_in_other_units_are_named(tmp_path, point, unit):
    files = {"wren/a.jpg": None, "keypoints.csv": f"path,name,x,y\na.jpg,beak,{point}"}
    assert f"look like {unit}" in read_folder(write_files(tmp_path, files)).problems[0]


def test_points_go_to_the_box_that_holds_them(tmp_path):
    files = {"wren/a.jpg": None, "boxes.csv": "path,x1,y1,x2,y2\na.jpg,0,0,90,150\na.jpg,110,0,200,150"}
    files["keypoints.csv"] = "path,name,x,y\na.jpg,beak,150,20\na.jpg,beak,50,30"
    examples = read_folder(write_files(tmp_path, files)).examples
    assert [(x.id, x.keypoints) for x in examples] == [
        ("wren/a.jpg#1", {"beak": (50, 30)}),
        ("wren/a.jpg#2", {"beak": (150, 20)}),
    ]


@pytest.mark.parametrize(
    "pair",
    [
        ("leftear", "rightear"),
        ("LeftEar", "RightEar"),
        ("l_ear", "R_ear"),
        ("ear-left", "ear-right"),
        ("earL", "earR"),
        ("LEar", "REar"),
    ],
)
def test_side_names(pair):
    assert list(canonical_names([*pair, "leg", "rump"]).values()) == ["left ear", "right ear", "leg", "rump"]
    assert mirror_partners(["leg", *pair, "left toe"]) == ([0, 2, 1, 3], [0, 1, -1, 0])


def test_an_annotated_folder_of_turned_photos_equals_the_same_data_in_cubs_layout(birds, finished, tmp_path):
    def rows(name):
        return [line.split(maxsplit=1) for line in (birds / name).read_text().splitlines()]

    root, paths, parts = tmp_path / "mine", dict(rows("images.txt")), dict(rows("parts/parts.txt"))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for path in paths.values():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.open(birds / "images" / path).transpose(Image.Transpose.ROTATE_90).save(root / path, "PNG", exif=exif)
    (birds / "segmentations").rename(root / "_masks")
    boxes = [",".join([paths[key], *rest.split()]) for key, rest in rows("bounding_boxes.txt")]
    points = [",".join([paths[key], parts[x.split()[0]], *x.split()[1:]]) for key, x in rows("parts/part_locs.txt")]
    (root / "boxes.csv").write_text("\n".join(["path,x,y,width,height", *boxes]))
    (root / "keypoints.csv").write_text("\n".join(["path,name,x,y,visible", *points]))

    project = make_project(tmp_path / "project", dataset="folder", data_root=str(root))
    run_stages(project, ["check", "source", "prepare"])
    ours, theirs = Prepared(project / "data/prepare"), Prepared(finished.data / "prepare")
    for name in ("high", "masks", "keypoints", "extents", "base_train"):
        assert getattr(ours, name).equal(getattr(theirs, name)), name
