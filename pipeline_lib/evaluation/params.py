"""The judges, and how many pictures they see."""

from pydantic import PositiveInt

from pipeline_lib.core.params import Key, Section, Several
from pipeline_lib.training.params import Schedule


class JudgesSize(Schedule):
    backbone: str
    input_px: PositiveInt
    fid_network: str
    dino_network: str
    fid_images: Several


class EvaluateSize(Section):
    azimuths: Several


JUDGES_SIZE = Key[JudgesSize].in_budget("judges", JudgesSize)
EVALUATE_SIZE = Key[EvaluateSize].in_budget("evaluate", EvaluateSize)
