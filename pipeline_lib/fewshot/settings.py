"""How the learner compares features. Settings are data: a model stores its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pipeline_lib.fewshot.rules import LOGIT_SCALE, Context


@dataclass(frozen=True)
class Metric:
    """For one embedding. The defaults give plain cosine prototypes."""

    weight: float = 1.0
    """Its share of the similarity, before the shots have their say. Those of the general embeddings add up to 1."""
    specialist: bool = False
    """Whether it only tells apart classes of its own kind. Among those it takes its weight from the general ones."""
    rule: str = "prototypes"
    context: Context | None = None
    centring: float = 0.0
    """The share of the shots' mean feature that is removed, if there are many classes."""
    whitening: float = 0.0
    """A direction is played down once the shots' summed squared deviation within classes nears this. 0 is never."""
    nearest: bool = False
    """Whether a class is at least as similar as its nearest photo, so that one such as "other" may have many looks."""
    synthetic: Mapping[str, float] = field(default_factory=dict)
    """The weight of each kind of synthetic image, against 1 for a class's real photos."""
    synthetic_centring: float = 1.0
    """The share of a kind's common offset that is removed."""
    unrelated: float = 0.0
    """The cosine between photos that have nothing in common, where familiarity is 0."""


@dataclass(frozen=True)
class Settings:
    metrics: Mapping[str, Metric]
    temperature: float = LOGIT_SCALE
    unknown_below: float = 0.0
    """The familiarity under which the answer is "none of these"."""
    likeness: float = 1.0
    """The usual cosine between two photos of one class. It says how much nearer to everything a mean of more is."""
    names: str | None = None
    """The embedding whose space the features of class names share."""
    shot_share: float = 0.15
    """What is left of the prototypes' similarity among classes whose names count."""
    gate: "Settings | None" = None
    """A quicker classifier, whose answer stands if it finds the photo familiar and is sure by `gate_margin`."""
    gate_margin: float = 0.0

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        metrics = {name: Metric(**metric) for name, metric in values["metrics"].items()}
        gate = values.get("gate")
        return cls(**{**values, "metrics": metrics, "gate": gate and cls.from_json(gate)})
