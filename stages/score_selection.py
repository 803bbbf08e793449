"""Score the classifiers that learned from picks, beside those that learned from the shots alone or from 2D copies."""

import pandas as pd
import torch
import torch.nn.functional as F

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.pictures import save_sheet
from pipeline_lib.core.randomness import spread
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.accuracy import TrialScores
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.sheets import names_of
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.params import CLASSIFIER
from pipeline_lib.selection.self_paced import NovelHeads
from stages._shared.stage import Stage, run

SHEET_ROWS, SHEET_PICKS = 16, 12


def main(stage: Stage) -> None:
    if reason := stage.why_skipped("hallucinate"):
        stage.skip(reason)
        return
    params, data = stage.params, Prepared(stage.input("prepare"))
    compute = Compute.of(stage.params)
    learner, scores = params[CLASSIFIER].learner, TrialScores(data)
    classifier = Classifier.load(stage.input("classifier") / f"{learner}.safetensors").to(compute.device)
    queries = compute.map(classifier.encode, data.low, rows=data.novel_test)
    for trial, k in data.trained_runs:
        heads = NovelHeads.load(stage.input("select") / f"{run_name(trial, k)}.safetensors").requires_grad_(False)
        for name, head in heads.layers.items():
            scores.add(name + "_{}", trial, k, head(queries))
        shots = F.normalize(compute.map(classifier.encode, data.low, rows=data.shots(trial, k).flatten()))
        scores.add("nearest_{}", trial, k, (F.normalize(queries) @ shots.T).unflatten(1, (-1, k)).amax(2))

    shots, picks = data.shots(0, 1), pd.read_parquet(stage.input("select") / "picks.parquet")
    renders = open_array(stage.input("hallucinate") / "candidates/guides.npy")[:, :3]
    picked = renders[torch.tensor(picks.query("trial == 0 and k == 1").render.tolist()).view(len(shots), -1)]
    sheet = spread(torch.cat([data.low[shots], picked[:, :SHEET_PICKS]], 1), SHEET_ROWS)
    columns = ["Shot", *(f"Pick {n}" for n in range(1, sheet.shape[1]))]
    save_sheet(sheet, stage.out / "picks.png", names_of(data, spread(shots[:, 0], SHEET_ROWS)), columns)

    protocol = data.protocol(params[SEED], params[PRETRAINED])
    protocol["selection"] = f"the last layer of a {learner} network that was trained from scratch"
    write_details(stage.out, {"protocol": protocol} | scores.save(stage.out))


if __name__ == "__main__":
    run("score_selection", main)
