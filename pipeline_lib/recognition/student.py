"""Resolution distillation: F_lowR learns to give F_highR's features from small photos (FBNet eq. 2)."""

from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.pixels import to_unit
from pipeline_lib.randomness import sample
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.linear import fit_ridge
from pipeline_lib.recognition.prototypes import one_shot_accuracy
from pipeline_lib.training.augment import augment
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Losses, Step, Task


class Distillation(Task):
    """Starts from the best linear map of the student's `frozen` features onto the teacher's `targets`."""

    def __init__(self, student: Encoder, data: Prepared, frozen: Tensor, targets: Tensor, batch_size: int) -> None:
        super().__init__()
        self.student, self.data, self.targets, self.batch_size = student, data, targets, batch_size
        fit_ridge(student.projection, frozen[data.fit_classes], targets[data.fit_classes])

    def forward(self, step: Step) -> Losses:
        rows = sample(self.data.fit_classes, self.batch_size, step.rng)
        features = self.student(augment(to_unit(self.data.low[rows].to(step.device)), step.rng))
        return {"feature": (features - self.targets[rows].to(step.device)).square().sum(1).mean()}

    def validate(self, compute: Compute) -> float:
        rows = self.data.held_classes
        return one_shot_accuracy(compute.map(self.student.describe, self.data.low, rows=rows), self.data.labels[rows])
