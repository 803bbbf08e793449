"""The enrolled photos' features: all that a model knows of its classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.fewshot.support import Features, Shots
from pipeline_lib.recognition.recipe import Recipe

_SAME_FEATURES = 0.9
_SAME_PIXELS = 3
"""The mean difference, out of 255, that saving again or resizing leaves between two thumbnails."""


@dataclass(frozen=True)
class Gallery:
    """Every list and tensor has a row per photo. docs/model-format.md describes the tensors."""

    classes: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Sequence[int] | Tensor) -> Self:
        rows = torch.as_tensor(rows, dtype=torch.long)
        classes, names, digests = ([x[row] for row in rows.tolist()] for x in (self.classes, self.names, self.digests))
        return type(self)(classes, names, digests, {key: tensor[rows] for key, tensor in self.tensors.items()})

    def __add__(self, other: Self) -> Self:
        """Near-copies keep their numbers within each gallery."""
        if not len(self) or not len(other):
            return self if len(self) else other
        added = other.tensors | {"copies": other.tensors["copies"] + self.tensors["copies"].max() + 1}
        tensors = {key: torch.cat([tensor, added[key]]) for key, tensor in self.tensors.items()}
        return type(self)(self.classes + other.classes, self.names + other.names, self.digests + other.digests, tensors)

    def with_tensors(self, **tensors: Tensor) -> Self:
        return replace(self, tensors=self.tensors | tensors)

    @property
    def counts(self) -> dict[str, int]:
        """Photos by class, in the order of the labels."""
        return dict(sorted(Counter(self.classes).items()))

    @property
    def labels(self) -> Tensor:
        numbers = {name: label for label, name in enumerate(self.counts)}
        return torch.tensor([numbers[name] for name in self.classes])

    @property
    def copies(self) -> Tensor:
        """A number [N] that near-copies in one class share."""
        return (self.tensors["copies"] * len(self) + self.labels).unique(return_inverse=True)[1]

    def shots(self, recipe: Recipe, names: Tensor | None = None) -> Shots:
        features = {
            name: F.normalize(torch.tensor([float(view.shot_weight) for view in views]) @ self.tensors[name])
            for name, views in recipe.views.items()
        }
        synthetic = {"generated": {"teacher": self.tensors["generated"]}} if "generated" in self.tensors else {}
        copies = self.copies
        shares = 1 / copies.bincount()[copies]
        return Shots(features, self.labels, len(self.counts), shares, synthetic, self.tensors.get("typicality"), names)

    def queries(self, recipe: Recipe) -> Features:
        """The photos as `predict` would see them: searched if they were, and otherwise by their box."""
        features = {}
        for name, views in recipe.views.items():
            weights, whole = torch.tensor([(float(view.query_weight), view.whole) for view in views]).T
            weights = weights * (1 - whole * ~self.tensors["searched"][:, None])
            features[name] = F.normalize((weights[..., None] * self.tensors[name]).sum(1))
        return features

    def twins(self, other: Self, embedding: str) -> Tensor:
        """Pairs [P, 2] of a row here and one in `other` that are one photo, even if it was resized or saved again."""
        ours, theirs = (x.tensors[embedding][:, 0] for x in (self, other))
        found = [torch.zeros(0, 2, dtype=torch.long)]
        for rows in torch.arange(len(self)).split(512):
            alike, nearest = (ours[rows] @ theirs.T).topk(min(3, len(other)))
            differences = self.tensors["thumbnails"][rows, None].float() - other.tensors["thumbnails"][nearest]
            row, rank = ((alike > _SAME_FEATURES) & (differences.abs().mean((2, 3, 4)) < _SAME_PIXELS)).nonzero().T
            found.append(torch.stack([rows[row], nearest[row, rank]], dim=1))
        return torch.cat(found)
