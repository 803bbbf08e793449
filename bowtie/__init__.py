"""Bowtie for your own photos. docs/your-photos.md is the manual.

The names below load on first use, so that `bowtie --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pipeline_lib.core.errors import BowtieError as BowtieError

if TYPE_CHECKING:
    from bowtie.answers import sort_into as sort_into, write_csv as write_csv
    from bowtie.enrolment import enroll as enroll, remove as remove, rename as rename
    from bowtie.experiments import queue_table as queue_table, show_table as show_table
    from bowtie.imagination import imagine as imagine
    from bowtie.inspection import evaluate as evaluate, info as info
    from bowtie.prediction import Predictor as Predictor
    from bowtie.project import init as init
    from bowtie.review import write_report as write_report

__version__ = "0.5.0"

_HOMES = {
    "answers": ("sort_into", "write_csv"),
    "enrolment": ("enroll", "remove", "rename"),
    "experiments": ("queue_table", "show_table"),
    "imagination": ("imagine",),
    "inspection": ("evaluate", "info"),
    "prediction": ("Predictor",),
    "project": ("init",),
    "review": ("write_report",),
}
__all__ = ["BowtieError", *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"bowtie.{home}"), name)
    raise AttributeError(f"module 'bowtie' has no attribute {name!r}")
