"""Which data is read, and how it is split and cropped."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from pipeline_lib.core.params import AnyCase, Fraction, Key, Section, Several


class Split(Section):
    novel_classes: Literal["auto"] | Several | tuple[int | str, ...]
    shots: tuple[PositiveInt, ...]
    test_fraction: Fraction
    validation_class_fraction: Fraction
    validation_photo_fraction: Fraction

    @model_validator(mode="after")
    def _shots_rise_from_one(self) -> Self:
        if self.shots[:1] != (1,) or list(self.shots) != sorted(set(self.shots)):
            raise ValueError("shots must start at 1 and rise, as in [1, 5]")
        return self


class PrepareSize(Section):
    high_px: Annotated[int, Field(ge=32)]
    low_px: Literal[32, 64, 128]
    trials: Several
    trained_trials: Several

    @model_validator(mode="after")
    def _trained_trials_exist(self) -> Self:
        if self.trained_trials > self.trials:
            raise ValueError("trained_trials must not exceed trials")
        return self


DATASET = Key[str]("dataset", Annotated[Literal["builtin", "cub", "nabirds", "folder"], AnyCase])
DATA_ROOT = Key[str]("data_root", Annotated[str, Field(min_length=1)])
SPLIT = Key[Split]("split", Split)
PREPARE_SIZE = Key[PrepareSize].in_budget("prepare", PrepareSize)
