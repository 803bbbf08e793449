"""Boxes in every format give the same examples, and boxes in another convention a message."""

import json

import pytest
import torch

from pipeline_lib.datasets.folder import read_folder
from tests.photos import write_files

BOXES = [("robin", "a", (20, 15, 180, 120)), ("robin", "b", (10, 30, 90, 135)), ("wren", "b", (110, 6, 190, 141))]
FOLDERS, FLAT = dict.fromkeys(["robin/a.jpg", "wren/b.jpg"]), dict.fromkeys(["a.jpg", "b.jpg"])


def table(header, cells, separator=","):
    rows = [[f"{stem}.jpg", label, *cells(*box)] for label, stem, box in BOXES]
    return "\n".join(separator.join(map(str, row)) for row in [["Filename", "Class", *header.split(",")], *rows])


def coco(cells=lambda x, y, right, bottom: (x, y, right - x, bottom - y), size=(200, 150)):
    images = [{"id": x, "file_name": f"images/{x}.jpg", "width": size[0], "height": size[1]} for x in "ab"]
    found = [
        {"id": n, "image_id": stem, "category_id": len(label), "bbox": cells(*box)}
        for n, (label, stem, box) in enumerate(BOXES)
    ]
    crowd = {"image_id": "a", "category_id": 4, "bbox": [0, 0, 150, 150], "iscrowd": "1"}
    categories = [{"id": len(name), "name": name} for name in ("robin", "wren")]
    return json.dumps({"images": images, "annotations": [*found, crowd], "categories": categories})


def voc(stem):
    objects = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin><xmax>{right}</xmax>"
        f"<ymax>{bottom}</ymax></bndbox><part><name>head</name></part></object>"
        for label, own, (x, y, right, bottom) in BOXES
        if own == stem
    )
    size = "<size><width>200</width><height>150</height></size>"
    return f"<annotation><filename>old.jpg</filename>{size}{objects}</annotation>"


def yolo(stem, outline=False):
    lines = []
    for label, _, box in (row for row in BOXES if row[1] == stem):
        x, y, right, bottom = (value / side for value, side in zip(box, (200, 150) * 2, strict=True))
        values = (x, y, right, y, x, bottom) if outline else ((x + right) / 2, (y + bottom) / 2, right - x, bottom - y)
        lines.append(" ".join(map(str, [int(label == "robin"), *values])))
    return "\r\n".join(lines) + "\r\n\r\n"


def by_size(x, y, right, bottom):
    return x, y, right - x, bottom - y


def by_centre(x, y, right, bottom):
    return (x + right) / 2, (y + bottom) / 2, right - x, bottom - y


def in_per_cent(*box):
    return [round(value / side * 100, 2) for value, side in zip(by_size(*box), (200, 150) * 2, strict=True)]


ANNOTATIONS = [
    {"boxes.csv": table("x,y,width,height", by_size)},
    {"_annotations.csv": table("width,height,xmin,ymin,xmax,ymax", lambda *box: (200, 150, *box))},
    {"Boxes.csv": table("X1,Y1,X2,Y2", lambda *box: [f"{x},0" for x in box], ";")},
    {"boxes.csv": table("x0,y0,x1,y1", lambda *box: box)},
    {"boxes.csv": table("x_center,y_center,w,h", by_centre)},
    {"annotations/instances.json": "\ufeff" + coco()},
    {"annotations.json": coco(), "boxes.csv": table("left,top,right,bottom", lambda *box: box)},
    {f"Annotations/{stem}.xml": voc(stem) for stem in "ab"},
    {f"labels/{stem}.txt": yolo(stem) for stem in "ab"} | {"classes.txt": "wren\nrobin\n"},
    {f"labels/{stem}.txt": yolo(stem, outline=True) for stem in "ab"} | {"data.yaml": "names: {0: wren, 1: robin}"},
]


def examples(root, files):
    catalog = read_folder(write_files(root, files))
    assert catalog.problems == []
    return [(catalog.class_names[x.class_id], x.path.stem, tuple(round(v, 6) for v in x.box)) for x in catalog.examples]


@pytest.mark.parametrize("photos", [FOLDERS, FLAT, {f"images/{name}": None for name in FLAT}])
@pytest.mark.parametrize("annotations", ANNOTATIONS)
def test_each_box_is_an_example_in_every_format(tmp_path, photos, annotations):
    assert examples(tmp_path, photos | annotations) == BOXES


def test_each_part_of_a_split_has_its_own_files(tmp_path):
    files = {"train/images/x.jpg": None, "train/labels/x.txt": yolo("a"), "data.yaml": "names: [wren, robin]"}
    files |= {"valid/images/x.jpg": None, "valid/labels/x.txt": yolo("b")}
    assert [(label, box) for label, _, box in examples(tmp_path, files)] == [(label, box) for label, _, box in BOXES]


def test_a_box_of_a_general_kind_takes_its_folders_class_and_a_caption_is_no_box(tmp_path):
    files = FOLDERS | {"robin/a.txt": yolo("a"), "wren/b.txt": "A wren, 2 May 2020", "classes.txt": "thing\nbird"}
    catalog = read_folder(write_files(tmp_path, files))
    assert [(catalog.class_names[x.class_id], bool(x.box)) for x in catalog.examples] == [
        ("robin", True),
        ("wren", False),
    ]


@pytest.mark.parametrize(
    ("annotations", "complaint"),
    [
        ({"boxes.csv": table("x,y,width,height", in_per_cent)}, "look like per cent"),
        (
            {"boxes.csv": table("x,y,width,height", lambda *box: [x / 100 for x in in_per_cent(*box)][:4], "\t")},
            "fractions",
        ),
        ({"boxes.csv": table("xmin,ymin,xmax,ymax", lambda *box: [f"{x // 2}%" for x in box])}, "in per cent"),
        ({"boxes.csv": table("x,y,width,height", by_centre)}, "look like the boxes' centres"),
        ({"boxes.csv": table("x,y,width,height", lambda *box: box)}, "look like the far corner"),
        ({"a.json": coco(by_centre)}, "look like the boxes' centres"),
        ({"a.json": coco(in_per_cent)}, "look like per cent"),
        ({"a.json": coco(size=(400, 300))}, "annotated at another size"),
        ({"a.json": coco(size=(150, 200))}, "before its rotation tag was applied"),
        ({"a.json": coco()[:-9]}, "a.json: "),
        ({"a.xml": voc("a").replace("xmax", "x")}, "'xmax' is missing"),
        ({"a.xml": voc("a")[:-5]}, "a.xml: "),
        ({"a.txt": "0 100 75 40 40"}, "four fractions of the photo"),
        ({"a.txt": yolo("a"), "classes.txt": "wren"}, "class 1 has no name"),
        ({"b.txt": yolo("b"), "classes.txt": "bird\nperson"}, "its boxes show several things (bird, person)"),
    ],
)
def test_another_convention_is_named(tmp_path, annotations, complaint):
    assert complaint in read_folder(write_files(tmp_path, FOLDERS | annotations)).problems[0]


@pytest.mark.parametrize("centred", [False, True])
def test_small_boxes_by_their_centres_show_in_the_mean(tmp_path, centred, rng):
    places = (torch.randn(40, 2) * 10 + torch.tensor([100, 75]) - 20 * (not centred)).round().tolist()
    rows = [f"{n}.jpg,robin,{x},{y},40,40" for n, (x, y) in enumerate(places)]
    files = dict.fromkeys(f"{n}.jpg" for n in range(40)) | {"boxes.csv": "\n".join(["path,label,x,y,w,h", *rows])}
    assert bool(read_folder(write_files(tmp_path, files)).problems) == centred
