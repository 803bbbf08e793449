"""How many synthetic images a class gets, and on how many validation tasks their weights are chosen."""

import math

from pydantic import PositiveInt

from pipeline_lib.core.params import Key, Section, Several


class WeighSize(Section):
    fakes_per_shot: PositiveInt
    draws: Several


def per_shot(per_class: int, k: int) -> int:
    """A class gets about as many synthetic images of a kind however many shots it has."""
    return math.ceil(per_class / k)


WEIGH_SIZE = Key[WeighSize].in_budget("weigh", WeighSize)
