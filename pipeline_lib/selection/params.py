"""The ranking classifier, and the rules of self-paced learning."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from pipeline_lib.core.params import Key, Section, Several, Width
from pipeline_lib.training.params import Schedule


class ClassifierChoice(Section):
    learner: Literal["shallow", "resnet"]


class ClassifierSize(Schedule):
    width: Width


class ClusterSize(Section):
    clusters: PositiveInt


class SelectionRules(Section):
    branches: Annotated[tuple[Literal["view", "pose"], ...], Field(min_length=1)]
    self_paced: bool
    balanced: bool
    discard_clusters: bool
    controls: bool = True


class SelectSize(Section):
    rounds: PositiveInt
    round_steps: PositiveInt
    batch_size: Several
    learning_rate: PositiveFloat


CLASSIFIER = Key[ClassifierChoice]("classifier", ClassifierChoice)
CLASSIFIER_SIZE = Key[ClassifierSize].in_budget("classifier", ClassifierSize)
CLUSTER_SIZE = Key[ClusterSize].in_budget("cluster", ClusterSize)
SELECT = Key[SelectionRules]("select", SelectionRules)
SELECT_SIZE = Key[SelectSize].in_budget("select", SelectSize)
