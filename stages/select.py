"""Let the classifier pick the useful renders of each trial's shots."""

import pandas as pd
import torch
from tqdm import tqdm

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.randomness import seeded
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.self_paced import SelfPacedLearning
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, compute = params.sizes.select, Compute.pick("float32")
    classifier = Classifier.load(stage.input("classifier") / "classifier.safetensors").to(compute.device)
    images = Renders.load(stage.input("hallucinate") / "renders.safetensors").images
    candidates = pd.read_parquet(stage.input("cluster") / "candidates.parquet").rename_axis("render").reset_index()
    trainer = Trainer(compute, params.seed, stage.checkpoints)

    picks = []
    for trial, k in tqdm(data.trained_runs, stage.name, mininterval=2):
        shots, name = data.shots(trial, k), run_name(trial, k)
        ways = pd.DataFrame({"row": shots.flatten().numpy(), "way": torch.arange(shots.numel()).numpy() // k})
        table = candidates.merge(ways, on="row")
        real = compute.map(classifier.describe, data.low, rows=shots.flatten()).unflatten(0, shots.shape)
        rendered = compute.map(classifier.describe, images, rows=torch.tensor(table.render.tolist()).long())
        with seeded(params.seed, stage.name, name):
            task = SelfPacedLearning(real, rendered, table, params.select, size)
        trainer.fit(task, name, task.steps, size.learning_rate)
        task.heads.save(stage.out / f"{name}.safetensors")
        picks.append(task.picks().assign(trial=trial, k=k))
    pd.concat(picks, ignore_index=True).to_parquet(stage.out / "picks.parquet")


if __name__ == "__main__":
    run(main)
