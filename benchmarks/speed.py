"""Publish what benchmarks/stages.py measured: copy it to metrics/speed/ and write the tables of docs/speed.md.

python -m benchmarks.speed [NAME TIMES.csv [RUN_FOLDER]]

NAME is demo, cpu, demo-float32, quick-float32, 12000 or 120000. With RUN_FOLDER, images are counted too. Without
arguments, it only writes the page again.
"""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.pages import ROOT, Page
from benchmarks.workload import count_images
from pipeline_lib.evaluation.tables import Table

STORE = ROOT / "metrics/speed"


def store(name: str, times: str, run: str | None = None) -> None:
    table = pd.read_csv(times)
    if run:
        table["images"] = table.stage.map(count_images(Path(run))).fillna(0).astype(int)
    STORE.mkdir(exist_ok=True)
    table.to_csv(STORE / f"{name}.csv", index=False)


def cells(name: str) -> pd.DataFrame:
    table = pd.read_csv(STORE / f"{name}.csv", index_col="stage")
    text = pd.DataFrame({"Seconds": table.seconds.astype(str)})
    text["GB"] = [f"{row.own_gb} ({row.resident_gb})" for row in table.itertuples()]
    text.loc["all"] = [str(table.seconds.sum()), f"{table.own_gb.max()} ({table.resident_gb.max()})"]
    if "images" in table:
        text["Images a second"] = (table.images / table.seconds)[table.images > 0].map("{:.0f}".format)
    return text.drop("check", errors="ignore").fillna("")


def side_by_side(title: str, runs: dict[str, str]) -> str:
    parts = [cells(name).rename(columns={"Seconds": f"{label}: seconds"}) for name, label in runs.items()]
    table = pd.concat(parts, axis=1)
    return Table(title, ["Stage", *table.columns], table.fillna("").reset_index().to_numpy().tolist()).markdown()


def tables() -> list[str]:
    return [
        side_by_side("Each stage", {"demo": "Demo", "cpu": "All of CUB"}),
        side_by_side("With `precision: float32`", {"demo-float32": "Demo", "quick-float32": "`make quick`"}),
        side_by_side("On stand-ins, with version 0.2.0", {"12000": "12,000 photos", "120000": "120,000 photos"}),
    ]


PAGE = Page("speed", "speed", tables)

if __name__ == "__main__":
    if sys.argv[1:]:
        store(*sys.argv[1:])
    PAGE.write()
