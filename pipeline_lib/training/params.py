"""What every training run is given."""

from pydantic import PositiveFloat, PositiveInt

from pipeline_lib.core.params import Key, Section, Several


class Schedule(Section):
    steps: PositiveInt
    batch_size: Several
    """Over all replicas together."""
    learning_rate: PositiveFloat


class Replicas(Section):
    per_machine: PositiveInt
    machines: PositiveInt
    rendezvous: str


REPLICAS = Key[Replicas]("replicas", Replicas)
