"""The mesh network's size and losses, and what is rendered from its meshes."""

from typing import Annotated

from pydantic import Field, PositiveInt

from pipeline_lib.core.params import Key, Section, Weight, Width
from pipeline_lib.training.params import Schedule


class MeshLossWeights(Section):
    keypoints: Weight
    camera: Weight
    mask: Weight
    deformation: Weight
    smoothness: Weight
    assignment: Weight
    outline: Weight
    visibility: Weight
    pose: Weight
    folds: Weight
    roundness: Weight


class MeshSize(Schedule):
    width: Width
    subdivisions: Annotated[int, Field(ge=2, le=4)]


class CompletionSize(Schedule):
    width: Width
    photos: PositiveInt


class RendersSize(Section):
    views_per_photo: PositiveInt


class Hallucination(Section):
    view_range_deg: tuple[float, float]
    mirror: bool


class HallucinateSize(Section):
    views: PositiveInt
    poses: PositiveInt
    base_poses: PositiveInt


MESH = Key[MeshLossWeights]("mesh", MeshLossWeights)
MESH_SIZE = Key[MeshSize].in_budget("mesh", MeshSize)
COMPLETION_SIZE = Key[CompletionSize].in_budget("completion", CompletionSize)
RENDERS_SIZE = Key[RendersSize].in_budget("renders", RendersSize)
HALLUCINATE = Key[Hallucination]("hallucinate", Hallucination)
HALLUCINATE_SIZE = Key[HallucinateSize].in_budget("hallucinate", HallucinateSize)
