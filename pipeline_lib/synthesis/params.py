"""What the bowtie is made of, and how it is trained."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from pipeline_lib.core.params import Key, Section, Weight, Width
from pipeline_lib.training.params import Schedule


class Method(Section):
    rule: Literal["prototypes", "neighbours", "linear"]
    context: bool
    generator: bool
    architecture: Literal["guided", "hologan"]
    condition: Literal["head", "student", "noise"]
    shared_head: bool
    cameras: bool
    renders: bool
    lambda_reconstruction: Weight
    render_weight: Weight
    synthetic_weight: Weight
    n_support: PositiveInt
    head_learning_rate: PositiveFloat


class JointSchedule(Schedule):
    render_batch_size: NonNegativeInt
    categorical_batch_size: PositiveInt
    categorical_interval: PositiveInt


class BowtieSize(JointSchedule):
    width: Width
    critic_backbone: str


LAMBDA_CAT = Key[float]("lambda_cat", Weight)
LAMBDA_ID = Key[float]("lambda_id", Weight)
METHOD = Key[Method]("bowtie", Method)
BOWTIE_SIZE = Key[BowtieSize].in_budget("bowtie", BowtieSize)
FINETUNE_SIZE = Key[JointSchedule].in_budget("finetune", JointSchedule)
