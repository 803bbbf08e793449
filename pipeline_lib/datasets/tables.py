"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from pipeline_lib.core.errors import BowtieError

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50

Columns = Mapping[str, Sequence[str]]
"""For each column, the headings that it goes by, the likeliest first: in lower case, with letters and digits alone."""

PATH = [
    "path",
    "filepath",
    "imagepath",
    "imgpath",
    "filename",
    "file",
    "imagename",
    "imagefile",
    "image",
    "img",
    "photo",
    "picture",
    "imageid",
    "name",
    "id",
]
LABEL = ["label", "classname", "class", "categoryname", "category", "species", "breed", "labels", "classes", "target"]


@dataclass(frozen=True)
class Row:
    cells: dict[str, str]
    separator: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        """A decimal comma is accepted. Where a mark could as well separate thousands, nothing is guessed."""
        text, marks = self[column], ".," if self.separator == ";" else ","
        if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}", text):
            raise ValueError(
                f"{column} is {text!r}, which may or may not be thousands; write it with fewer decimals or none"
            )
        if text.endswith("%"):
            raise ValueError(f"{column} is {text!r}, in per cent; give pixels")
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text):
            raise ValueError(f"{column} is {text!r}; write a plain number of pixels")
        return float(text.replace(",", "."))


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: list[str]
    lines: list[tuple[int, list[str]]]

    @classmethod
    def read(cls, path: Path, is_header: Callable[[list[str]], object]) -> Self | None:
        """None if no row near the top is a header."""
        try:
            text = path.read_text(encoding="utf-8-sig")
            for separator in _SEPARATORS:
                reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
                rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
                for _, cells in islice(rows, _TITLE_ROWS):
                    header = [re.sub(r"\(px\)|\(pixels\)|[\W_]", "", cell.casefold()) for cell in cells]
                    if is_header(header):
                        return cls(path, separator, header, [(n, row) for n, row in rows if any(row) and row != cells])
        except (OSError, UnicodeError, csv.Error) as error:
            raise BowtieError(f'Cannot read {path} ({error}); save it as "CSV UTF-8"') from error
        return None

    def each_row(self, places: Mapping[str, int], add: Callable[[Row], None]) -> list[str]:
        """Call `add` on every row, and return what is wrong with those for which it raises ValueError."""
        problems = []
        for line, cells in self.lines:
            try:
                if any(cells[len(self.header) :]):
                    raise ValueError("more cells than the header has; put quotes round a cell that holds a separator")
                add(
                    Row(
                        {column: cells[place] for column, place in places.items() if place < len(cells)}, self.separator
                    )
                )
            except ValueError as error:
                problems.append(f"{self.path}, line {line}: {error}")
        return problems


def find_columns(header: list[str], required: Columns, optional: Columns | None = None) -> dict[str, int] | None:
    """Each column's place. None unless every required one stands exactly once."""
    places: dict[str, int] = {}
    for column, headings in {**required, **(optional or {})}.items():
        found = [header.index(x) for x in headings if header.count(x) == 1 and header.index(x) not in places.values()]
        if found:
            places[column] = found[0]
    return places if places.keys() >= required.keys() else None
