"""The teacher, the student, and the frozen backbones that may join the teacher."""

from typing import Literal

from pydantic import PositiveInt

from pipeline_lib.core.params import Key, Section, Several
from pipeline_lib.training.params import Schedule


class EncoderSize(Section):
    backbone: str
    input_px: PositiveInt
    tuned_blocks: PositiveInt | Literal["all"]
    from_scratch: bool

    def __str__(self) -> str:
        return f"{self.backbone} at {self.input_px} px{', from scratch' if self.from_scratch else ''}"


class TrunkSize(EncoderSize):
    feature_width: Several


class StudentSize(EncoderSize, Schedule):
    pass


class FeaturesSize(Section):
    backbones: tuple[str, ...]


DISTILLATION = Key[bool]("distillation", bool)
TRUNK_SIZE = Key[TrunkSize].in_budget("trunk", TrunkSize)
TEACHER_SIZE = Key[Schedule].in_budget("teacher", Schedule)
FEATURES_SIZE = Key[FeaturesSize].in_budget("features", FeaturesSize)
STUDENT_SIZE = Key[StudentSize].in_budget("student", StudentSize)
