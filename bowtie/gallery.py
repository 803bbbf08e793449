"""The enrolled photos' features: all that a model knows of its classes."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from bowtie.describing import Query, blend
from pipeline_lib.model import Model

_SAME_FEATURES = 0.9
_SAME_PIXELS = 3
"""The mean difference, out of 255, that saving again or resizing leaves between two thumbnails."""


@dataclass(frozen=True)
class Settings:
    """What `enroll` decided."""

    temperature: float
    unknown_below: float
    teacher_weight: float = 0.0
    synthetic_weight: float = 0.0


@dataclass(frozen=True)
class Gallery:
    classes: list[str] = field(default_factory=list)
    """Of each photo."""
    names: list[str] = field(default_factory=list)
    features: dict[str, Tensor] = field(default_factory=dict)
    """Each has a row per photo."""

    @classmethod
    def read(cls, model: Model) -> tuple[Self, Settings]:
        facts, features = model.get("gallery")
        return cls(facts["classes"], facts["names"], features), Settings(**facts["settings"])

    def write(self, model: Model, settings: Settings) -> None:
        model.put(
            "gallery", {"classes": self.classes, "names": self.names, "settings": asdict(settings)}, self.features
        )

    def __getitem__(self, rows: Tensor) -> Self:
        classes, names = ([values[row] for row in rows.tolist()] for values in (self.classes, self.names))
        return type(self)(classes, names, {key: tensor[rows] for key, tensor in self.features.items()})

    @property
    def counts(self) -> dict[str, int]:
        """Photos by class, in the order of the labels."""
        return dict(sorted(Counter(self.classes).items()))

    @property
    def labels(self) -> Tensor:
        numbers = {name: label for label, name in enumerate(self.counts)}
        return torch.tensor([numbers[name] for name in self.classes])

    def as_queries(self) -> Query:
        """The photos as `predict` would see them: a glance and a look."""
        general, expert = self.features["general"], self.features.get("expert")
        return Query(blend(general[:, 0], general[:, 1]), None if expert is None else expert[:, 0])

    def wholes(self) -> Tensor:
        """A unit feature [N, C] for each photo."""
        return F.normalize(self.features["general"].sum(1))

    def joined(self, other: Self) -> Self:
        """Both galleries, with a photo that one class has twice kept once."""
        parts = [gallery for gallery in (self, other) if gallery.names]
        features = {key: torch.cat([part.features[key] for part in parts]) for key in other.features}
        both = type(self)(self.classes + other.classes, self.names + other.names, features)
        first: dict[tuple[str, bytes], int] = {}
        for row, (name, thumbnail) in enumerate(zip(both.classes, features["thumbnails"], strict=True)):
            first.setdefault((name, thumbnail.numpy().tobytes()), row)
        return both[torch.tensor(list(first.values()))]

    def shared_photos(self) -> list[tuple[str, str]]:
        """Photos that are also in another class, even if resized or saved again, each with its likeliest twin."""
        glances, thumbnails, labels = self.features["general"][:, 0], self.features["thumbnails"], self.labels
        pairs = set()
        for rows in torch.arange(len(labels)).split(512):
            alike, twins = (glances[rows] @ glances.T).masked_fill(labels[rows, None] == labels, -1).max(1)
            differences = (thumbnails[rows].float() - thumbnails[twins]).abs().mean((1, 2, 3))
            same = (alike > _SAME_FEATURES) & (differences < _SAME_PIXELS)
            pairs |= {(min(pair), max(pair)) for pair in zip(rows[same].tolist(), twins[same].tolist(), strict=True)}
        return [(self.names[first], self.names[second]) for first, second in sorted(pairs)]
