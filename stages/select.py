"""Let the classifier pick the useful renders of each trial's shots."""

import pandas as pd
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import SEED
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.params import CLASSIFIER, SELECT, SELECT_SIZE
from pipeline_lib.selection.self_paced import curricula
from pipeline_lib.selection.trial import Selector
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
    selector = Selector(data.low, renders, candidates, classifiers, rules, size, trainer, compute)

    picks, every = [], curricula(rules)
    for trial in tqdm(data.trained_trials, stage.name, mininterval=2):
        names = {k: run_name(trial, k) for k in data.shot_counts}
        for k, task in zip(names, selector.runs(names, data.shots(trial, max(names)), every), strict=True):
            task.heads.save(stage.out / f"{names[k]}.safetensors")
            picks.append(task.picks().assign(trial=trial, k=k))
    pd.concat(picks, ignore_index=True).to_parquet(stage.out / "picks.parquet")

    # The same on the validation classes, so that the bowtie weighs what it will be given.
    trials, papers = enumerate(data.validation_trials), {"selected": every["selected"]}
    picks = [task.picks() for n, shots in trials for task in selector.runs({1: f"validation{n}"}, shots, papers)]
    pd.concat(picks, ignore_index=True).to_parquet(stage.out / "validation.parquet")


if __name__ == "__main__":
    run("select", main)
