"""The optional boxes.csv and keypoints.csv of a folder per class, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pipeline_lib.datasets.images import Box
from pipeline_lib.errors import BowtieError

_SEPARATORS = ",;\t|"
_VISIBLE = dict.fromkeys(["", "1", "1.0", "true", "yes"], True) | dict.fromkeys(["0", "0.0", "false", "no"], False)

Row = dict[str, str]


class Annotations:
    """Boxes and keypoints by photo id. Faulty rows are collected in `problems`."""

    def __init__(self, photo_ids: Iterable[str]) -> None:
        self.boxes: dict[str, Box] = {}
        self.keypoints: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
        self.problems: list[str] = []
        self._ids: dict[str, list[str]] = defaultdict(list)
        for photo_id in photo_ids:
            self._ids[photo_id.casefold()].append(photo_id)

    def read_boxes(self, path: Path) -> None:
        def add(row: Row, number: Callable[[str], float]) -> None:
            x, y, width, height = map(number, ("x", "y", "width", "height"))
            if max(x, y, width, height) <= 1:
                raise ValueError("the box looks like fractions of the photo; give pixels")
            box = Box(x, y, x + width, y + height)
            if self.boxes.setdefault(self._photo_id(row["path"]), box) != box:
                raise ValueError(f"{row['path']} already has another box; remove one")

        self._read(path, ("path", "x", "y", "width", "height"), add)

    def read_keypoints(self, path: Path) -> None:
        def add(row: Row, number: Callable[[str], float]) -> None:
            points = self.keypoints[self._photo_id(row["path"])]
            name, visible = " ".join(row["name"].casefold().replace("_", " ").split()), row.get("visible", "")
            if visible.casefold() not in _VISIBLE:
                raise ValueError(f"visible is {visible!r}; write 1 or 0")
            if not name:
                raise ValueError("the point has no name; give it one")
            if _VISIBLE[visible.casefold()] and (row["x"] or row["y"]):
                point = number("x"), number("y")
                if points.setdefault(name, point) != point:
                    raise ValueError(f"{row['path']} already has another {name!r}; remove one")

        self._read(path, ("path", "name", "x", "y"), add)

    def _photo_id(self, written: str) -> str:
        name = unicodedata.normalize("NFC", written).replace("\\", "/").removeprefix("./")
        matches = self._ids.get(name.casefold(), [])
        if name not in matches and len(matches) != 1:
            raise ValueError(f"no single photo is called {written!r}; write its path as class/file")
        return name if name in matches else matches[0]

    def _read(self, path: Path, columns: Sequence[str], add: Callable[[Row, Callable[[str], float]], None]) -> None:
        separator, header, lines = _read_csv(path, columns)
        for line, cells in lines:
            row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            try:
                if any(cells[len(header) :]):
                    raise ValueError("more cells than the header has; put quotes round a cell that holds a separator")
                add(row, lambda column: _number(row[column], column, separator))  # noqa: B023 (called at once)
            except ValueError as error:
                self.problems.append(f"{path}, line {line}: {error}")


def _read_csv(path: Path, columns: Sequence[str]) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The separator, the header, and the numbered rows below it. The header is the row that names every column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
            for _, cells in rows:
                header = [cell.casefold() for cell in cells]
                if all(header.count(column) == 1 for column in columns):
                    return separator, header, [(line, row) for line, row in rows if any(row) and row != cells]
    except (OSError, UnicodeError, csv.Error) as error:
        raise BowtieError(f'Cannot read {path} ({error}); save it as "CSV UTF-8"') from error
    raise BowtieError(f"{path} has no header; add a row that names each of these columns once: {', '.join(columns)}")


def _number(text: str, column: str, separator: str) -> float:
    """A decimal comma is accepted. Where a mark could as well separate thousands, nothing is guessed."""
    marks = ".," if separator == ";" else ","
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}", text):
        raise ValueError(
            f"{column} is {text!r}, which may or may not be thousands; write it with fewer decimals or none"
        )
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text):
        raise ValueError(f"{column} is {text!r}; write a plain number of pixels")
    return float(text.replace(",", "."))
