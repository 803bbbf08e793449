"""Let the classifier pick the useful renders of each trial's shots."""

from functools import partial

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.randomness import seeded, stream
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.self_paced import SelfPacedLearning
from pipeline_lib.training.augment import plain_copies
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, compute = params.sizes.select, Compute.pick(params.precision)
    classifiers = {
        kind: Classifier.load(stage.input("classifier") / f"{kind}.safetensors").to(compute.device)
        for kind in ("shallow", params.classifier.learner)
    }
    images = Renders.load(stage.input("hallucinate")).images
    candidates = pd.read_parquet(stage.input("cluster") / "candidates.parquet").rename_axis("render").reset_index()
    trainer = Trainer(compute.exact(), params.seed, stage.checkpoints)

    picks = []
    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        ways = pd.DataFrame({"row": shots.flatten().numpy(), "way": torch.arange(shots.numel()).numpy() // k})
        table, photos = candidates.merge(ways, on="row"), data.low[shots.flatten()]
        copies = plain_copies(photos, max(1, len(table) // len(photos)), stream(params.seed, stage.name, name))

        task = None
        for kind, classifier in classifiers.items():
            describe = partial(compute.map, classifier.describe)
            real, varied = (describe(x).unflatten(0, (len(shots), -1)) for x in (photos, copies))
            rendered = describe(images, rows=torch.tensor(table.render.tolist()).long())
            with seeded(params.seed, stage.name, name):
                task = SelfPacedLearning(real, varied, rendered, table, params.select, size, ranker=task)
            trainer.fit(task, f"{name} {kind}", task.steps, size.learning_rate)
        assert task
        task.heads.save(stage.out / f"{name}.safetensors")
        picks.append(task.picks().assign(trial=trial, k=k))
    pd.concat(picks, ignore_index=True).to_parquet(stage.out / "picks.parquet")


if __name__ == "__main__":
    run(main)
