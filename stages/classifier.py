"""Train the ranking classifier D on base classes, and the ResNet that may learn from D's picks."""

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import SEED
from pipeline_lib.core.randomness import seeded
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.selection.classifier import Classifier, ClassifierTraining
from pipeline_lib.selection.params import CLASSIFIER, CLASSIFIER_SIZE
from pipeline_lib.training.loop import Trainer
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    size, data = params[CLASSIFIER_SIZE], Prepared(stage.input("prepare"))
    trainer = Trainer(Compute.of(params), params[SEED], stage.checkpoints)
    for kind in dict.fromkeys(["shallow", params[CLASSIFIER].learner]):
        with seeded(params[SEED], stage.name):
            task = ClassifierTraining(Classifier(kind, size.width, data.low.shape[-1]), data, size.batch_size)
        trainer.fit(task, kind, size.steps, size.learning_rate, stage.out)
        task.classifier.save(stage.out / f"{kind}.safetensors")


if __name__ == "__main__":
    run("classifier", main)
