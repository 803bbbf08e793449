"""Score the classifier that learned from picks, beside those that learned from the shots alone or from 2D copies."""

import pandas as pd
import torch
import torch.nn.functional as F

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.accuracy import Scoreboard
from pipeline_lib.evaluation.details import describe_protocol, write_details
from pipeline_lib.evaluation.sheets import spread
from pipeline_lib.pictures import save_sheet
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.self_paced import NovelHeads
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run

MEASURES = {"selected": "selected_{}", "baseline": "unselected_{}", "brief": "brief_{}", "copied": "copied_{}"}
SHEET_ROWS, SHEET_PICKS = 16, 12


def main(stage: Stage) -> None:
    if reason := stage.why_skipped("hallucinate"):
        stage.skip(reason)
        return
    data, compute = Prepared(stage.input("prepare")), Compute.pick(stage.params.precision)
    learner, board = stage.params.classifier.learner, Scoreboard(data)
    classifier = Classifier.load(stage.input("classifier") / f"{learner}.safetensors").to(compute.device)
    queries = compute.map(classifier.describe, data.low, rows=data.novel_test)
    for trial, k in data.trained_runs:
        heads = NovelHeads.load(stage.input("select") / f"{run_name(trial, k)}.safetensors").requires_grad_(False)
        for name, measure in MEASURES.items():
            board.add(measure, trial, k, getattr(heads, name)(queries))
        shots = F.normalize(compute.map(classifier.describe, data.low, rows=data.shots(trial, k).flatten()))
        board.add("nearest_{}", trial, k, (F.normalize(queries) @ shots.T).unflatten(1, (-1, k)).amax(2))

    shots, picks = data.shots(0, 1), pd.read_parquet(stage.input("select") / "picks.parquet")
    images = Renders.load(stage.input("hallucinate")).images
    picked = images[torch.tensor(picks.query("trial == 0 and k == 1").render.tolist()).view(len(shots), -1)]
    save_sheet(spread(torch.cat([data.low[shots], picked[:, :SHEET_PICKS]], 1), SHEET_ROWS), stage.out / "picks.png")

    protocol = describe_protocol(data, stage.params.seed, stage.params.sizes.pretrained)
    protocol["selection"] = f"the last layer of a {learner} network that was trained from scratch"
    write_details(stage.out, {"protocol": protocol} | board.save(stage.out))


if __name__ == "__main__":
    run(main)
