"""What a reader finds in a data set, before any photo is decoded."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline_lib.core.boxes import Box


@dataclass(frozen=True)
class Example:
    """One object in one photo."""

    id: str
    path: Path
    """From the data set's root, as is `mask`."""
    class_id: int
    box: Box | None = None
    mask: Path | None = None
    keypoints: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The x and y, in pixels, of the visible points."""


@dataclass(frozen=True)
class Catalog:
    root: Path
    examples: list[Example]
    class_names: dict[int, str]
    keypoint_names: list[str]
    upright: bool
    """Whether annotations refer to the photo as displayed (after its rotation tag), or as stored."""
    problems: list[str]
    """Faults in the annotations, kept so that they are reported together with the unreadable photos."""
