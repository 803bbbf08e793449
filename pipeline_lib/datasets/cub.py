"""The layout that CUB-200-2011 and NABirds share: text files whose rows are joined on the image id."""

import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.catalog import Catalog, Example

Row = TypeVar("Row")

_REQUIRED = ("images.txt", "image_class_labels.txt", "classes.txt", "bounding_boxes.txt")


def read_cub(root: Path) -> Catalog:
    """Read the data set in `root`, or in the folder that its archive unpacks to there."""
    homes = [root, root / "CUB_200_2011", root / "nabirds"]
    home = next((folder for folder in homes if (folder / "images.txt").exists()), root)
    if absent := [f"{home / name}: missing" for name in _REQUIRED if not (home / name).is_file()]:
        raise BowtieError("data_root is not laid out like CUB or NABirds; point it at the unpacked archive:", absent)

    problems: list[str] = []
    paths = _read_table(home / "images.txt", Path, problems)
    labels = _read_table(home / "image_class_labels.txt", int, problems)
    names = _read_table(home / "classes.txt", str, problems)
    boxes = _read_table(home / "bounding_boxes.txt", _parse_box, problems)
    keypoint_names, keypoints = _read_parts(home / "parts", problems)
    masks = next((f.relative_to(root) for f in (home / "segmentations", root / "segmentations") if f.is_dir()), None)

    photos = []
    for photo_id, path in sorted(paths.items(), key=lambda item: (len(item[0]), item[0])):
        if photo_id not in labels or photo_id not in boxes:
            file = "bounding_boxes.txt" if photo_id in labels else "image_class_labels.txt"
            problems.append(f"{home / file}: no row for image {photo_id}; add one")
        elif str(labels[photo_id]) not in names:
            problems.append(f"{home / 'classes.txt'}: no row for class {labels[photo_id]} of image {photo_id}")
        else:
            mask = masks / path.with_suffix(".png") if masks else None
            image = home.relative_to(root) / "images" / path
            photos.append(Example(photo_id, image, labels[photo_id], boxes[photo_id], mask, keypoints[photo_id]))
    in_use = {photo.class_id: names[str(photo.class_id)] for photo in photos}
    return Catalog(root, photos, in_use, keypoint_names, upright=False, problems=problems)


def _read_rows(path: Path, parse: Callable[[str], Row], problems: list[str]) -> list[tuple[str, Row]]:
    """Each line is an id and the rest, which may hold spaces."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise BowtieError(f"Cannot read {path} as UTF-8 text: {error}") from error
    rows = []
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                key, rest = line.strip().split(maxsplit=1)
                rows.append((key, parse(rest)))
        except ValueError as error:
            problems.append(f"{path}, line {number}: cannot read {line!r} ({error}); correct the row")
    return rows


def _read_table(path: Path, parse: Callable[[str], Row], problems: list[str]) -> dict[str, Row]:
    table: dict[str, Row] = {}
    for key, row in _read_rows(path, parse, problems):
        if table.setdefault(key, row) != row:
            problems.append(f"{path}: id {key} has two different rows; remove one")
    return table


def _parse_numbers(text: str) -> list[float]:
    numbers = [float(word) for word in text.split()]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("not a finite number")
    return numbers


def _parse_box(text: str) -> Box:
    x, y, width, height = _parse_numbers(text)
    return Box(x, y, x + width, y + height)


def _read_parts(folder: Path, problems: list[str]) -> tuple[list[str], dict[str, dict[str, tuple[float, float]]]]:
    keypoints: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    if not (folder / "part_locs.txt").exists():
        return [], keypoints
    names = _read_table(folder / "parts.txt", str, problems)

    def parse_location(text: str) -> dict[str, tuple[float, float]]:
        part, x, y, visible = _parse_numbers(text)
        if f"{part:g}" not in names:
            raise ValueError(f"part {part:g} is not in parts.txt")
        return {names[f"{part:g}"]: (x, y)} if visible else {}

    for photo_id, location in _read_rows(folder / "part_locs.txt", parse_location, problems):
        keypoints[photo_id] |= location
    return list(names.values()), keypoints
