"""Write the results, pictures and loss curves as one HTML page."""

import pandas as pd

from pipeline_lib.evaluation.details import read_details
from pipeline_lib.evaluation.report import render_report
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    trained = [name for name in ("teacher", "student", "mesh", "classifier", "bowtie") if not stage.why_skipped(name)]
    curves = {name: pd.read_csv(stage.input(name) / "curves.csv") for name in trained}
    details = read_details(stage.input("evaluate"))
    picks = pd.read_parquet(stage.input("select") / "picks.parquet")
    page = render_report(details, stage.input("evaluate"), curves, picks)
    (stage.out / "index.html").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    run("report", main)
