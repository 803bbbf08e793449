"""Boxes in the formats of detection tools: COCO's JSON, Pascal VOC's XML and YOLO's text files."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ruamel.yaml import YAML, YAMLError

from pipeline_lib.core.boxes import Box
from pipeline_lib.datasets.annotations import Annotations, Mark
from pipeline_lib.datasets.csv_files import is_labelled
from pipeline_lib.datasets.files import plain_name

_YOLO_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


@contextmanager
def _reported(notes: Annotations, file: Path, place: str = "") -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        notes.problems.append(f"{notes.root / file}{place}: {error} is missing; export the annotations again")
    except (OSError, ValueError, TypeError, AttributeError, ElementTree.ParseError, YAMLError) as error:
        notes.problems.append(f"{notes.root / file}{place}: {error}")


def _numbers(values: Sequence[Any]) -> list[float]:
    numbers = [float(str(value).replace(",", ".")) for value in values]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a number is not finite; correct it")
    return numbers


def read_coco(file: Path, notes: Annotations) -> bool:
    """Whether the file is COCO's, or a broken one. A crowd is no example of its class, and is passed over."""
    content = (notes.root / file).read_bytes()
    if not (b'"annotations"' in (text := content.replace(b"\0", b"")) and b'"images"' in text):
        return False
    marks = []
    with _reported(notes, file):
        coco = json.loads(content)
        images, categories = ({str(x["id"]): x for x in coco.get(key, [])} for key in ("images", "categories"))
        for number, found in enumerate(coco["annotations"], start=1):
            with _reported(notes, file, f", annotation {found.get('id', number)}"):
                if found.get("bbox") and str(found.get("iscrowd")).casefold() not in ("1", "1.0", "true"):
                    image, category = images[str(found["image_id"])], categories.get(str(found.get("category_id")), {})
                    photo = notes.index.find(image["file_name"], file.parent)
                    notes.require_size(photo, (float(image.get("width") or 0), float(image.get("height") or 0)))
                    marks.append((photo, _coco_mark(found, category)))
    notes.add_marks(file, marks, by_size=True)
    return True


def _coco_mark(annotation: dict[str, Any], category: dict[str, Any]) -> Mark:
    x, y, width, height = _numbers(annotation["bbox"])
    values = _numbers(annotation.get("keypoints") or [])
    points = zip(category.get("keypoints", []), zip(values[::3], values[1::3], strict=True), values[2::3], strict=False)
    visible = {name: point for name, point, flag in points if flag == 2 and is_labelled(point)}
    return Mark(Box(x, y, x + width, y + height), plain_name(str(category.get("name", "")).strip()), visible)


def read_voc(files: Sequence[Path], notes: Annotations) -> list[Path]:
    """Returns the files that are VOC's. Its pixels count from 1, unless the tool that wrote any of them has a 0."""
    used, found = [], []
    for file in files:
        if b"<annotation" not in (notes.root / file).read_bytes().replace(b"\0", b""):
            continue
        with _reported(notes, file):
            root = ElementTree.parse(notes.root / file).getroot()
            if root.tag == "annotation":
                used.append(file)
                photo = notes.index.partner(file) or notes.index.find(root.findtext("filename", ""), file.parent)
                width, height = _numbers([root.findtext(f"size/{side}") or 0 for side in ("width", "height")])
                notes.require_size(photo, (width, height))
                for item in root.iterfind("object"):
                    corners = {child.tag: child.text for child in item.iterfind("bndbox/*")}
                    box = Box(*_numbers([corners[key] for key in ("xmin", "ymin", "xmax", "ymax")]))
                    found.append((photo, box, plain_name(item.findtext("name", "").strip())))
    first = all(min(box[:2]) >= 1 for _, box, _ in found)
    marks = [(photo, Mark(Box(box.left - first, box.top - first, *box[2:]), label)) for photo, box, label in found]
    if marks:
        notes.add_marks(used[0], marks)
    return used


def read_yolo(files: Sequence[Path], notes: Annotations) -> list[Path]:
    """Returns the text files that are YOLO's: those that are named after a photo and start with numbers."""
    used, settings = [], None
    for file in files:
        if file.suffix.lower() != ".txt" or not (photo := notes.index.partner(file)):
            continue
        with _reported(notes, file):
            rows = [line.split() for line in (notes.root / file).read_text(encoding="utf-8-sig").splitlines()]
            if not any(len(row) > 3 and row[-1][-1].isdigit() and row[1][-1].isdigit() for row in rows):
                continue  # a caption, or a photo without objects
            used.append(file)
            names, has_keypoints = settings = settings or _yolo_settings(files, notes)
            if size := notes.size(photo):
                for row in filter(None, rows):
                    notes.add_mark(file, photo, _yolo_mark(row, size, names, has_keypoints))
    return used


def _yolo_settings(files: Sequence[Path], notes: Annotations) -> tuple[dict[int, str], bool]:
    """The classes' names by number, and whether the boxes are followed by keypoints."""
    for file in files:
        if file.suffix.lower() in (".yaml", ".yml"):
            settings = YAML(typ="safe").load(notes.root / file)
            if isinstance(settings, dict) and (names := settings.get("names")):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}, "kpt_shape" in settings
    lists = {
        file: [
            line.strip() for line in (notes.root / file).read_text(encoding="utf-8-sig").splitlines() if line.strip()
        ]
        for file in files
        if file.name.casefold() in _YOLO_NAME_FILES
    }
    if len(set(map(tuple, lists.values()))) > 1:
        raise ValueError(f"{' and '.join(map(str, lists))} number the classes differently; keep one list")
    return dict(enumerate(next(iter(lists.values()), []))), False


def _yolo_mark(row: list[str], size: tuple[int, int], names: dict[int, str], has_keypoints: bool) -> Mark:
    """A class, then a box's centre and size or an outline's points, all as fractions of the photo."""
    number, *values = _numbers(row)
    if len(values) < 4 or max(values[:4]) > 1.5:
        raise ValueError(f"{' '.join(row)!r} is not a class and four fractions of the photo, as YOLO has them")
    if names and number not in names:
        raise ValueError(f"class {number:g} has no name; add it to the list of names")
    if len(values) >= 6 and len(values) % 2 == 0 and not has_keypoints:
        box = Box(min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    else:
        x, y, width, height = values[:4]
        box = Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return Mark(box.scaled(*size), plain_name(names.get(int(number), f"{number:g}")))
