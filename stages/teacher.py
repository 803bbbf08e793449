"""Train the high-resolution network on base classes."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.teacher import TeacherTraining
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, trunk = stage.params, stage.input("trunk")
    size = params.sizes.teacher
    teacher = Encoder.load(trunk / "encoder.safetensors")
    tokens, frozen = open_array(trunk / "tokens.npy"), open_array(trunk / "frozen.npy")
    task = TeacherTraining(teacher, Prepared(stage.input("prepare")), tokens, frozen, size.batch_size)

    trainer = Trainer(Compute.pick(params.precision), params.seed, stage.checkpoints)
    trainer.fit(task, stage.name, size.steps, size.learning_rate).to_csv(stage.out / "curves.csv", index=False)
    teacher.save(stage.out / "teacher.safetensors")


if __name__ == "__main__":
    run(main)
