"""What annotation files say of photos, whatever their format, and whether it can be pixels at all."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.files import Listing
from pipeline_lib.datasets.images import photo_size
from pipeline_lib.datasets.references import PhotoIndex

Point = tuple[float, float]

_SAME_BOX_IOU = 0.9


@dataclass(frozen=True)
class Mark:
    """One object in a photo."""

    box: Box
    label: str = ""
    keypoints: dict[str, Point] = field(default_factory=dict)


class Annotations:
    """Everything by photo. Faults are collected in `problems`."""

    def __init__(self, listing: Listing) -> None:
        self.root, self.listing = listing.root, listing
        self.index = PhotoIndex([*listing.photos, *listing.unusable])
        self.marks: dict[Path, list[Mark]] = defaultdict(list)
        self.points: dict[Path, list[tuple[str, Point]]] = defaultdict(list)
        self.labels: dict[Path, str] = {}
        self.problems: list[str] = []
        self.size: Callable[[Path], tuple[int, int] | None] = cache(self._size)

    def _size(self, photo: Path) -> tuple[int, int] | None:
        try:
            return photo_size(self.root / photo)
        except BowtieError:  # it is reported when it is decoded
            return None

    def require_size(self, photo: Path, stated: tuple[float, float]) -> None:
        if all(stated) and (size := self.size(photo)) and size != stated:
            cause = "before its rotation tag was applied" if size == stated[::-1] else "at another size"
            raise ValueError(
                f"{photo} is {size[0]} x {size[1]} px, but was annotated {cause} ({stated[0]:g} x {stated[1]:g}); "
                "use the photo that was annotated, or annotate it as it is displayed"
            )

    def add_marks(self, file: Path, marks: list[tuple[Path, Mark]], by_size: bool = False) -> None:
        """One file's boxes. `by_size` is for x, y, width and height, which tools mean in different ways."""
        known = [(*mark.box, *size) for photo, mark in marks if (size := self.size(photo))]
        if known and (cause := _misread_boxes(np.array(known), by_size)):
            self.problems.append(f"{self.root / file}: {cause}")
            return
        for photo, mark in marks:
            self.add_mark(file, photo, mark)

    def add_mark(self, file: Path, photo: Path, mark: Mark) -> None:
        """A box that two files or two rows give is one object."""
        twins = [other for other in self.marks[photo] if other.box.iou(mark.box) > _SAME_BOX_IOU]
        if not twins:
            self.marks[photo].append(mark)
        elif mark.label and twins[0].label not in ("", mark.label):
            self.problems.append(f"{self.root / file}: one box of {photo} has two labels; remove one")

    def add_points(self, file: Path, points: list[tuple[Path, str, Point]]) -> None:
        known = np.array([(*point, *size) for photo, _, point in points if (size := self.size(photo))])
        if len(known) and (unit := _other_unit(known[:, :2], known[:, 2:])):
            self.problems.append(f"{self.root / file}: the points look like {unit} of the photo; give pixels")
            return
        for photo, name, point in points:
            self.points[photo].append((name, point))


def _other_unit(values: np.ndarray, sizes: np.ndarray, least_side_px: int = 125) -> str | None:
    if values.max() <= 1.5:
        return "fractions"
    return "per cent" if values.max() <= 101 and np.median(sizes.max(1)) >= least_side_px else None


def _misread_boxes(rows: np.ndarray, by_size: bool) -> str | None:
    """Why the boxes, each with its photo's size [N, 6], cannot be what their file calls them. None if they can."""
    starts, ends, sizes = np.split(rows, 3, axis=1)
    sides = ends - starts
    if unit := _other_unit(ends, sizes) or (by_size and _other_unit(np.hstack([starts, sides]), sizes, 300)):
        return f"the boxes look like {unit} of the photo; give pixels"
    if not by_size:
        return None

    def outside(low: np.ndarray, high: np.ndarray) -> float:
        return float(((low < -0.02 * sizes) | (high > 1.02 * sizes) | (high <= low)).any(1).mean())

    def off_centre(centres: np.ndarray) -> float:
        """In standard errors, along the axis where it is least."""
        offsets = centres / sizes - 0.5
        return float((offsets.mean(0) / (offsets.std(0) + 0.02)).min() * len(rows) ** 0.5)

    as_given, as_centres = outside(starts, ends), outside(starts - sides / 2, starts + sides / 2)
    is_shifted = off_centre(starts + sides / 2) > 4 + abs(off_centre(starts)) and abs(off_centre(starts)) < 3
    if as_centres <= 0.1 and (as_given > as_centres + 0.1 or is_shifted):
        return (
            "x and y look like the boxes' centres, not their top left corners; "
            "give corners (xmin, ymin, xmax, ymax) or, in a table, name the columns x_center and y_center"
        )
    if outside(starts, sides) <= 0.05 and as_given > 0.3:
        return "width and height look like the far corner; give sizes or, in a table, name the columns xmax and ymax"
    return None
