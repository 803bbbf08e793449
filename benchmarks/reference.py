"""Publish a reference run: copy its results to metrics/reference/ and write docs/results.md from them.

python benchmarks/reference.py [RUN_FOLDER STAGE_TIMES.csv]

Without arguments, it only writes the page again.
"""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

from pipeline_lib.evaluation.tables import Table, result_tables

ROOT = Path(__file__).parent.parent
REFERENCE, PAGE = ROOT / "metrics/reference", ROOT / "docs/results.md"
MARKER = "<!-- benchmarks/reference.py writes everything below this line. -->\n"


def copy_run(run: Path, times: Path) -> None:
    REFERENCE.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(run / "metrics/summary.json", REFERENCE / "summary.json")
    shutil.copyfile(run / "data/evaluate/details.json", REFERENCE / "details.json")
    shutil.copyfile(times, REFERENCE / "stages.csv")
    (REFERENCE / "params.yaml").write_text(re.sub(r"(?m)^data_root:.*\n", "", (run / "params.yaml").read_text()))


def page() -> str:
    _, *stages = csv.reader((REFERENCE / "stages.csv").read_text().splitlines())
    total = ["all", str(sum(int(row[1]) for row in stages)), str(max(float(row[2]) for row in stages))]
    tables = result_tables(json.loads((REFERENCE / "details.json").read_text()))
    tables.append(Table("Time and memory", ["Stage", "Seconds", "Peak GB"], [*stages, total]))
    return (
        PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
        + MARKER
        + "".join(f"\n{table.markdown()}" for table in tables)
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        copy_run(*map(Path, sys.argv[1:]))
    PAGE.write_text(page(), encoding="utf-8")
