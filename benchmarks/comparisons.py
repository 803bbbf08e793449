"""The papers' tables as docs/comparisons.md has them.

python -m benchmarks.comparisons --queue CUB [TABLE...]    queue their rows, for `dvc queue start`
python -m benchmarks.comparisons [TABLE...]                copy finished ones to metrics/comparisons/

Either writes the page again.
"""

import argparse
import json
from functools import reduce
from pathlib import Path
from typing import Any

from benchmarks.pages import ROOT, Page
from bowtie.experiments import find_table, queue_table, read_results
from pipeline_lib.evaluation.details import Details, look_up
from pipeline_lib.papers.tables import PaperTable, Row, load_tables

RESULTS, TABLES = ROOT / "metrics/comparisons", load_tables()

EVERY_ROW = {
    "dataset": "cub",
    "budget": "cpu",
    "budgets.cpu.trunk.backbone": "timm/vit_small_patch14_dinov2.lvd142m",
    "budgets.cpu.trunk.input_px": 154,
    "budgets.cpu.trunk.feature_width": 128,
}
FBNET = {
    "select.controls": False,
    "bowtie.head_learning_rate": 0.00005,
    "budgets.cpu.features.backbones": [],
    "budgets.cpu.finetune.steps": 10,
    "budgets.cpu.judges.fid_images": 500,
    "budgets.cpu.evaluate.azimuths": 6,
}
# Steps that take equally long.
STUDENT_STEPS = {"fbnet/resnet10": 2100, "fbnet/resnet18": 1100, "fbnet/resnet34": 400, "fbnet/resnet50": 170}
GENERATOR_STEPS = {"fbnet/resnet10": 1600, "fbnet/resnet18": 1600, "fbnet/resnet34": 1450, "fbnet/resnet50": 1550}
STEPS_WITHOUT_FEEDBACK, GUIDED_STEPS = 1800, 1300
BY_TABLE: dict[str, dict[str, Any]] = {
    "imaginary-1": {"split.shots": [1, 2, 5, 10, 20]},
    "imaginary-2": {"split.shots": [1]},
}


def settings(table: PaperTable, row: Row) -> dict[str, Any]:
    """What is set beside the row's own overrides."""
    chosen = EVERY_ROW | BY_TABLE.get(table.name, {})
    if table.name.startswith("imaginary"):
        return chosen
    student = row.overrides["budgets.{budget}.student.backbone"]
    steps = STEPS_WITHOUT_FEEDBACK if row.overrides.get("lambda_cat") == 0 else GENERATOR_STEPS[student]
    if row.overrides.get("bowtie.renders", True):
        steps = GUIDED_STEPS
    return chosen | FBNET | {"budgets.cpu.student.steps": STUDENT_STEPS[student], "budgets.cpu.bowtie.steps": steps}


def queue(table: PaperTable, data_root: Path) -> None:
    for row in {table.experiment(row): row for row in table.rows}.values():
        values = settings(table, row) | {"data_root": str(data_root.resolve())}
        queue_table(table.name, [f"{key}={json.dumps(value)}" for key, value in values.items()], [row.label])


def store(table: PaperTable, results: dict[str, Details]) -> None:
    """Of each experiment's details, only what the table and the claims read is kept."""
    paths = {"protocol", "enrolments", *(path for row in table.rows for path in table.paths(row))}
    paths |= {f"{path}_ci95" for path in paths} | {path.replace("accuracy.", "by_trial.") for path in paths}
    lines = [
        f"{json.dumps(experiment)}: {json.dumps(_only(details, sorted(paths)))}"
        for experiment, details in sorted(results.items())
    ]
    (RESULTS / f"{table.name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _only(details: Details, paths: list[str]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for path in paths:
        if (value := look_up(details, path)) is not None:
            *sections, key = path.split(".")
            reduce(lambda parent, name: parent.setdefault(name, {}), sections, kept)[key] = value
    return kept


def stored(name: str) -> dict[str, Details]:
    return json.loads((RESULTS / f"{name}.json").read_text())


PAGE = Page("comparisons", "comparisons", lambda: [table.markdown(stored(name)) for name, table in TABLES.items()])

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--queue", type=Path, metavar="CUB")
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    arguments = parser.parse_args()
    for table in map(find_table, arguments.tables):
        queue(table, arguments.queue) if arguments.queue else store(table, read_results(table))
    PAGE.write()
