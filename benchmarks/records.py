"""The benchmarks' results: a CSV file each in metrics/benchmarks/, and a table each in docs/benchmarks.md."""

import pandas as pd

from benchmarks.pages import ROOT, Page
from pipeline_lib.evaluation.tables import Table

STORE = ROOT / "metrics/benchmarks"
TITLES = {
    "accuracy": "Top-1 in %, at 1 / 5 shots",
    "calibration": "Scores and strangers in %, at 1 / 5 shots",
    "throughput": "Photos a second",
    "commands": "The commands, from a cold start",
    "busy": "Seconds on an idle and on a busy machine",
    "enrolment": "Enrolment once the photos are read",
    "peers": "Parts of the pipeline beside their peers",
    "rasteriser": "The rasteriser's images a second",
    "masks": "Estimated masks of pets",
}


def record(name: str, rows: list[dict[str, object]]) -> None:
    STORE.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(STORE / f"{name}.csv", index=False)
    print(table(name))
    PAGE.write()


def table(name: str) -> str:
    cells = pd.read_csv(STORE / f"{name}.csv", dtype=str, keep_default_na=False)
    return Table(TITLES[name], list(cells.columns), cells.to_numpy().tolist()).markdown()


PAGE = Page("benchmarks", "records", lambda: [table(name) for name in TITLES if (STORE / f"{name}.csv").exists()])
