"""The schema of params.yaml, which holds every default and says what each key does."""

from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from pipeline_lib.errors import BowtieError

Fraction = Annotated[float, Field(gt=0, lt=1)]
Several = Annotated[int, Field(ge=2)]
AnyCase = BeforeValidator(lambda value: str(value).lower())
Precision = Annotated[Literal["auto", "float32", "bfloat16"], AnyCase]
Dataset = Annotated[Literal["builtin", "cub", "nabirds", "folder"], AnyCase]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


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


class MeshLosses(Section):
    keypoints: NonNegativeFloat
    camera: NonNegativeFloat
    mask: NonNegativeFloat
    deformation: NonNegativeFloat
    smoothness: NonNegativeFloat
    assignment: NonNegativeFloat
    outline: NonNegativeFloat


class Hallucination(Section):
    view_range_deg: tuple[float, float]
    mirror: bool


class ClassifierChoice(Section):
    learner: Literal["shallow", "resnet"]


class Selection(Section):
    branches: Annotated[tuple[Literal["view", "pose"], ...], Field(min_length=1)]
    self_paced: bool
    balanced: bool
    discard_clusters: bool


class BowtieRecipe(Section):
    rule: Literal["prototypes", "neighbours", "linear"]
    context: bool
    generator: bool
    condition: Literal["head", "student", "noise"]
    shared_head: bool
    cameras: bool
    renders: bool
    lambda_reconstruction: NonNegativeFloat
    synthetic_weight: NonNegativeFloat
    n_support: PositiveInt
    head_learning_rate: PositiveFloat


class Replicas(Section):
    per_machine: PositiveInt
    machines: PositiveInt
    rendezvous: str


class Schedule(Section):
    steps: PositiveInt
    batch_size: Several
    learning_rate: PositiveFloat


class SourceSize(Section):
    species: Several
    photos_per_species: Several
    image_px: Annotated[int, Field(ge=32)]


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


class EncoderSize(Section):
    backbone: str
    input_px: PositiveInt
    tuned_blocks: PositiveInt | Literal["all"]
    from_scratch: bool


class TrunkSize(EncoderSize):
    feature_width: Several


class StudentSize(EncoderSize, Schedule):
    pass


class NetworkSize(Schedule):
    width: Annotated[int, Field(gt=0, multiple_of=8)]


class MeshSize(NetworkSize):
    subdivisions: Annotated[int, Field(ge=2, le=4)]


class RendersSize(Section):
    views_per_photo: PositiveInt


class HallucinateSize(Section):
    views: PositiveInt
    poses: PositiveInt
    base_poses: PositiveInt


class ClusterSize(Section):
    clusters: PositiveInt


class SelectSize(Section):
    rounds: PositiveInt
    round_steps: PositiveInt
    batch_size: Several
    learning_rate: PositiveFloat


class JointSchedule(Schedule):
    render_batch_size: NonNegativeInt
    categorical_batch_size: PositiveInt
    categorical_interval: PositiveInt


class BowtieSize(JointSchedule, NetworkSize):
    critic_backbone: str


class WeighSize(Section):
    fakes_per_shot: PositiveInt
    draws: Several


class JudgesSize(Schedule):
    backbone: str
    input_px: PositiveInt
    fid_network: str
    dino_network: str
    fid_images: Several


class EvaluateSize(Section):
    azimuths: Several


class Budget(Section):
    pretrained: bool
    source: SourceSize
    prepare: PrepareSize
    trunk: TrunkSize
    teacher: Schedule
    student: StudentSize
    mesh: MeshSize
    renders: RendersSize
    hallucinate: HallucinateSize
    cluster: ClusterSize
    classifier: NetworkSize
    select: SelectSize
    bowtie: BowtieSize
    weigh: WeighSize
    finetune: JointSchedule
    judges: JudgesSize
    evaluate: EvaluateSize


class Params(Section):
    dataset: Dataset
    data_root: Annotated[str, Field(min_length=1)]
    budget: str
    seed: int
    precision: Precision
    lambda_cat: NonNegativeFloat
    lambda_id: NonNegativeFloat
    distillation: bool
    replicas: Replicas
    split: Split
    mesh: MeshLosses
    hallucinate: Hallucination
    classifier: ClassifierChoice
    select: Selection
    bowtie: BowtieRecipe
    budgets: dict[str, Budget]

    @model_validator(mode="after")
    def _budget_exists(self) -> Self:
        if self.budget not in self.budgets:
            raise ValueError(f"budget is {self.budget!r}; choose one of {', '.join(self.budgets)}")
        return self

    @property
    def sizes(self) -> Budget:
        """The chosen budget."""
        return self.budgets[self.budget]


def load_params(path: Path) -> Params:
    """Read and validate the whole file. One error names every bad key."""
    try:
        return Params.model_validate(yaml.safe_load(path.read_bytes()))
    except (OSError, yaml.YAMLError) as error:
        raise BowtieError(f"Cannot read {path}: {error}") from error
    except ValidationError as error:
        remedies = {"extra_forbidden": "unknown key; fix its spelling or remove it", "missing": "missing key"}
        problems = []
        for fault in error.errors():
            found = "" if isinstance(fault["input"], dict) else f" (found {fault['input']!r})"
            message = remedies.get(fault["type"], fault["msg"] + found)
            problems.append(f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {message}")
        raise BowtieError(f"{path} is not valid:", problems) from None
