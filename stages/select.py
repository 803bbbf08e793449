"""Let the classifier pick the useful renders of each trial's shots."""

import pandas as pd
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import SEED
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.params import CLASSIFIER, SELECT, SELECT_SIZE
from pipeline_lib.selection.trial import candidates_of, select_renders
from pipeline_lib.training.loop import Trainer
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    rules, size, compute = params[SELECT], params[SELECT_SIZE], Compute.of(params)
    classifiers: dict[str, Classifier] = {
        kind: Classifier.load(stage.input("classifier") / f"{kind}.safetensors").to(compute.device)
        for kind in ("shallow", params[CLASSIFIER].learner)
    }
    renders = open_array(stage.input("hallucinate") / "candidates/guides.npy")[:, :3]
    candidates = pd.read_parquet(stage.input("cluster") / "candidates.parquet").rename_axis("render").reset_index()
    trainer = Trainer(compute.exact(), params[SEED], stage.checkpoints)

    picks = []
    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        table = candidates_of(shots, candidates)
        task = select_renders(name, data.low[shots], renders, table, classifiers, rules, size, trainer, compute)
        task.heads.save(stage.out / f"{name}.safetensors")
        picks.append(task.picks().assign(trial=trial, k=k))
    pd.concat(picks, ignore_index=True).to_parquet(stage.out / "picks.parquet")


if __name__ == "__main__":
    run("select", main)
