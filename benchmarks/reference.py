"""Publish a reference run: copy its results to metrics/reference/ and write the tables of docs/results.md.

python -m benchmarks.reference [RUN_FOLDER]

Without a folder, it only writes the page again.
"""

import json
import re
import shutil
import sys
from pathlib import Path

from benchmarks.pages import ROOT, Page
from pipeline_lib.evaluation.details import Details, read_details
from pipeline_lib.evaluation.tables import Table, figure, form_of, result_tables

REFERENCE = ROOT / "metrics/reference"
SPLITS = {"reference": range(4, 201, 4), "second": range(1, 201, 4)}
"""The ids of their novel classes."""
MEASURES = {
    "Frozen backbone": "frozen_top1",
    "Recogniser": "top1",
    "Paired gain": "gain_over_frozen",
    "Class names alone": "names_alone_top1",
    "Recogniser, with class names": "named_top1",
}


def split_record(name: str) -> Path:
    return REFERENCE / f"splits/{name}.json"


def both_splits(splits: dict[str, Details]) -> Table:
    columns = {f"{name.title()} split, {k}-shot": (x["accuracy"], k) for name, x in splits.items() for k in (1, 5)}
    rows = [
        [label, *(figure(found.get(f"{measure}_k{k}"), form_of(measure)) for found, k in columns.values())]
        for label, measure in MEASURES.items()
    ]
    errors = [[100 - found[f"{x}_k{k}"]["mean"] for x in ("top1", "frozen_top1")] for found, k in columns.values()]
    rows.insert(
        3, ["Share of the frozen backbone's errors removed", *(f"{1 - x / frozen:.0%}" for x, frozen in errors)]
    )
    return Table("Novel classes of both splits, top-1 %", ["", *columns], rows)


def tables() -> list[str]:
    splits = {name: json.loads(split_record(name).read_text()) for name in SPLITS}
    return [table.markdown() for table in (both_splits(splits), *result_tables(read_details(REFERENCE)))]


PAGE = Page("results", "reference", tables)


def copy_run(run: Path) -> None:
    shutil.copyfile(run / "metrics/summary.json", REFERENCE / "summary.json")
    shutil.copyfile(run / "data/evaluate/details.json", REFERENCE / "details.json")
    (REFERENCE / "params.yaml").write_text(re.sub(r"(?m)^data_root:.*\n", "", (run / "params.yaml").read_text()))


if __name__ == "__main__":
    if sys.argv[1:]:
        copy_run(Path(sys.argv[1]))
    PAGE.write()
