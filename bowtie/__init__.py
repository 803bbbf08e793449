"""Bowtie for your own photos. docs/your-photos.md is the manual.

The names below load on first use, so that `bowtie --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pipeline_lib.errors import BowtieError

if TYPE_CHECKING:
    from bowtie.enrolment import enroll
    from bowtie.experiments import queue_table, show_table
    from bowtie.imagination import imagine
    from bowtie.prediction import Predictor
    from bowtie.project import init

__all__ = ["BowtieError", "Predictor", "enroll", "imagine", "init", "queue_table", "show_table"]

_HOMES = {
    "enroll": "enrolment",
    "imagine": "imagination",
    "Predictor": "prediction",
    "init": "project",
    "queue_table": "experiments",
    "show_table": "experiments",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bowtie' has no attribute {name!r}")
    return getattr(import_module(f"bowtie.{_HOMES[name]}"), name)
