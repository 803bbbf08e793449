"""Train the ranking classifier D on base classes."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.randomness import seeded
from pipeline_lib.selection.classifier import Classifier, ClassifierTraining
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    size, data = params.sizes.classifier, Prepared(stage.input("prepare"))
    with seeded(params.seed, stage.name):
        task = ClassifierTraining(Classifier(size.width, data.low.shape[-1]), data, size.batch_size)

    trainer = Trainer(Compute.pick(params.precision), params.seed, stage.checkpoints)
    trainer.fit(task, stage.name, size.steps, size.learning_rate).to_csv(stage.out / "curves.csv", index=False)
    task.classifier.save(stage.out / "classifier.safetensors")


if __name__ == "__main__":
    run(main)
