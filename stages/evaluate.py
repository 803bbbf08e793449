"""Gather every score and picture, and write the summary."""

import json
import shutil
from pathlib import Path

import pandas as pd

from pipeline_lib.core.storage import atomic
from pipeline_lib.evaluation.details import look_up, merge_details, read_details, summarise, write_details
from pipeline_lib.evaluation.intervals import gain_by_view
from stages._shared.stage import Stage, run

SCORES = ("score_recognition", "score_selection", "score_meshes", "score_synthesis")


def main(stage: Stage) -> None:
    folders = [stage.input(name) for name in SCORES if not stage.why_skipped(name)]
    details = merge_details(map(read_details, folders)) | {"mesh_branch_skipped": stage.why_skipped("score_meshes")}

    def files(pattern: str) -> list[Path]:
        return [path for folder in folders for path in folder.glob(pattern)]

    (stage.out / "pictures").mkdir()
    for picture in files("*.png"):
        shutil.copy(picture, stage.out / "pictures")
    for frames in files("frames.jpg"):
        shutil.copy(frames, stage.out)
    predictions = pd.concat(map(pd.read_parquet, files("predictions.parquet")), ignore_index=True)
    predictions.to_parquet(stage.out / "predictions.parquet")
    for path in files("view_gaps.parquet"):
        details["gain_by_view"] = gain_by_view(predictions, pd.read_parquet(path))
    write_details(stage.out, details)
    trials = pd.concat([pd.read_parquet(path).set_index(["trial", "k"]) for path in files("trials.parquet")], axis=1)
    trials.reset_index().to_parquet(stage.out / "trials.parquet")
    trials.groupby("k").mean().to_csv(stage.out / "accuracy.csv")
    sectors = look_up(details, "consistency.view.sectors")
    pd.DataFrame(sectors, columns=["azimuth_deg", "error_deg", "n"]).to_csv(stage.out / "view_error.csv", index=False)
    with atomic(Path("metrics/summary.json")) as path:
        path.write_text(json.dumps(summarise(details), indent=2) + "\n")


if __name__ == "__main__":
    run("evaluate", main)
