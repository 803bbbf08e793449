"""How a photo becomes features. A recipe is data: a model stores its own, and keeps it when photos are added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class View:
    """One crop that a network sees. A photo's feature is the weighted sum of its views'."""

    size_px: int
    shot_weight: float
    query_weight: float
    whole: bool = False
    """The whole photo instead of its object, which softens a bad box. A query whose box is given leaves it out."""
    mirrored: bool = False


@dataclass(frozen=True)
class Finder:
    network: str
    glance_px: int
    seed_share: float
    """The share of the highest saliency from which a patch is surely the object's. Small objects need some."""
    margin: float
    """Round the object that was found, as a share of its size."""
    zooms: int
    """How often a small object is searched for again, more closely."""
    crop_below: float
    """An object is cut out only if its box is at most this share of the photo."""
    decode_px: int
    """The shorter side to which a large photo may shrink before it is searched."""


@dataclass(frozen=True)
class Recipe:
    views: Mapping[str, Sequence[View]]
    """For each embedding, which is named after the part of the model that holds its network."""
    finder: Finder
    decode_px: int
    """The shorter side to which a large object may shrink, if its box is known."""
    text_model: str | None = None
    """The hub repository that turns class names into features."""
    generated_views: int = 0
    """How many of each shot join the teacher's prototypes."""

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        views = {name: [View(**view) for view in views] for name, views in values["views"].items()}
        return cls(**{**values, "views": views, "finder": Finder(**values["finder"])})
