"""Tables of labels, boxes and keypoints. Their columns say which they are."""

from pathlib import Path

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.annotations import Annotations, Mark, Point
from pipeline_lib.datasets.files import plain_name
from pipeline_lib.datasets.tables import LABEL, PATH, Columns, Row, Table, find_columns

_SIZE = {
    "width": ["boxwidth", "bboxwidth", "bboxw", "width", "w"],
    "height": ["boxheight", "bboxheight", "bboxh", "height", "h"],
}
_NEAR_CORNER = {"x": ["xmin", "left", "xtl"], "y": ["ymin", "top", "ytl"]}
_FAR_CORNER = {"x2": ["xmax", "right", "xbr"], "y2": ["ymax", "bottom", "ybr"]}
_CENTRE = {x: [f"c{x}", f"{x}c", f"{x}center", f"{x}centre", f"center{x}", f"centre{x}"] for x in "xy"}
_BOX_COLUMNS: list[tuple[str, Columns]] = [
    ("corners", _NEAR_CORNER | _FAR_CORNER),
    ("corners", {"x": ["x1"], "y": ["y1"], "x2": ["x2"], "y2": ["y2"]}),
    ("corners", {"x": ["x0"], "y": ["y0"], "x2": ["x1"], "y2": ["y1"]}),
    ("centre", _CENTRE | _SIZE),
    ("corner", _NEAR_CORNER | _SIZE),
    ("unsure", {"x": ["x", "bboxx", "boxx"], "y": ["y", "bboxy", "boxy"]} | _SIZE),
]
_POINT_COLUMNS = {
    "name": ["keypoint", "part", "point", "landmark", "name", "label"],
    "path": PATH,
    "x": ["x"],
    "y": ["y"],
}
_VISIBILITY = {
    "visible": ["visible", "visibility", "isvisible", "vis", "v"],
    "hidden": ["occluded", "hidden", "invisible"],
}
_LABEL_COLUMNS = {"label": LABEL, "path": PATH}
_EXPECTED = {"boxes": "path, x, y, width, height", "keypoints": "path, name, x, y", "labels": "path, label"}

_YES = {"1", "1.0", "2", "2.0", "true", "yes", "y", "visible"}
_NO = {"0", "0.0", "-1", "-1.0", "false", "no", "n", "hidden", "occluded", "invisible"}
_NO_NUMBER = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "?"}
_BEYOND_ANY_PHOTO = 9999


def _box_columns(header: list[str]) -> tuple[str, dict[str, int]] | None:
    found = (
        (kind, find_columns(header, {"path": PATH, **columns}, {"label": [*LABEL, "name"]}))
        for kind, columns in _BOX_COLUMNS
    )
    return next(((kind, places) for kind, places in found if places), None)


def read_table(file: Path, notes: Annotations, take_labels: bool) -> bool:
    """Whether the file was of any use. Labels are read if `take_labels`, or from a file that is named for them."""
    name = file.stem.casefold()

    def is_header(header: list[str]) -> object:
        return _box_columns(header) or find_columns(header, _POINT_COLUMNS) or find_columns(header, _LABEL_COLUMNS)

    try:
        table = Table.read(notes.root / file, is_header)
    except BowtieError:
        if name in _EXPECTED or take_labels:
            raise
        return False
    if table and name != "keypoints" and (box_columns := _box_columns(table.header)):
        _read_boxes(file, table, *box_columns, notes)
    elif table and name not in ("boxes", "labels") and find_columns(table.header, _POINT_COLUMNS):
        _read_keypoints(file, table, notes)
    elif table and (name == "labels" or (take_labels and name not in _EXPECTED)):
        _read_labels(file, table, notes)
    elif name in _EXPECTED:
        raise BowtieError(
            f"{notes.root / file} has no header; add a row that names each of these columns once: {_EXPECTED[name]}"
        )
    else:
        return False
    return True


def _label(row: Row) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return plain_name(_unguarded(row["label"]))


def _unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and text[1:2] in tuple("=+-@'") else text


def _read_labels(file: Path, table: Table, notes: Annotations) -> None:
    def add(row: Row) -> None:
        photo, label = notes.index.find(_unguarded(row["path"]), file.parent), _label(row)
        if notes.labels.setdefault(photo, label) != label:
            raise ValueError(f"{row['path']} already has the label {notes.labels[photo]!r}; remove one")

    notes.problems += table.each_row(find_columns(table.header, _LABEL_COLUMNS) or {}, add)


def _read_boxes(file: Path, table: Table, kind: str, places: dict[str, int], notes: Annotations) -> None:
    marks, columns = [], ("x", "y", "x2", "y2") if kind == "corners" else ("x", "y", "width", "height")

    def add(row: Row) -> None:
        photo = notes.index.find(_unguarded(row["path"]), file.parent)
        if not any(row[column] for column in columns):
            notes.labels.update({photo: label} if (label := _label(row)) else {})
            return
        x, y, third, fourth = map(row.number, columns)
        x, y = (x - third / 2, y - fourth / 2) if kind == "centre" else (x, y)
        box = Box(x, y, third, fourth) if kind == "corners" else Box(x, y, x + third, y + fourth)
        if min(box.size) <= 0:
            raise ValueError("the box has no area; correct it")
        marks.append((photo, Mark(box, _label(row))))

    notes.problems += table.each_row(places, add)
    notes.add_marks(file, marks, by_size=kind == "unsure")


def _read_keypoints(file: Path, table: Table, notes: Annotations) -> None:
    places = find_columns(table.header, _POINT_COLUMNS, _VISIBILITY) or {}
    points: list[tuple[Path, str, Point]] = []
    # On COCO's scale of 0 to 2, 1 is a point that was guessed behind something.
    flags = {cells[places["visible"]] for _, cells in table.lines if places.get("visible", len(cells)) < len(cells)}
    guessed = {"1", "1.0"} if flags & {"2", "2.0"} else set()

    def add(row: Row) -> None:
        photo = notes.index.find(row["path"], file.parent)
        visible, hidden = row["visible"].casefold(), row["hidden"].casefold()
        for column, flag in (("visible", visible), ("hidden", hidden)):
            if flag not in _YES | _NO | _NO_NUMBER:
                raise ValueError(f"{column} is {row[column]!r}; write 1 or 0")
        if not row["name"]:
            raise ValueError("the point has no name; give it one")
        if visible in _NO | guessed or hidden in _YES or {row["x"].casefold(), row["y"].casefold()} <= _NO_NUMBER:
            return
        if is_labelled(point := (row.number("x"), row.number("y"))):
            points.append((photo, row["name"], point))

    notes.problems += table.each_row(places, add)
    notes.add_points(file, points)


def is_labelled(point: Point) -> bool:
    """Tools put an unlabelled point at 0, at -1, or far outside any photo, in both x and y."""
    return max(point) > 0 and not (point[0] == point[1] >= _BEYOND_ANY_PHOTO)
