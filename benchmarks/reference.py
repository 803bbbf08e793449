"""Publish a reference run: copy its results to metrics/reference/ and write the tables of docs/results.md.

python -m benchmarks.reference [RUN_FOLDER]

Without a folder, it only writes the page again.
"""

import re
import shutil
import sys
from pathlib import Path

from benchmarks.pages import ROOT, Page
from pipeline_lib.evaluation.details import read_details
from pipeline_lib.evaluation.tables import result_tables

REFERENCE = ROOT / "metrics/reference"
PAGE = Page("results", "reference", lambda: [table.markdown() for table in result_tables(read_details(REFERENCE))])


def copy_run(run: Path) -> None:
    shutil.copyfile(run / "metrics/summary.json", REFERENCE / "summary.json")
    shutil.copyfile(run / "data/evaluate/details.json", REFERENCE / "details.json")
    (REFERENCE / "params.yaml").write_text(re.sub(r"(?m)^data_root:.*\n", "", (run / "params.yaml").read_text()))


if __name__ == "__main__":
    if sys.argv[1:]:
        copy_run(Path(sys.argv[1]))
    PAGE.write()
