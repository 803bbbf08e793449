"""Training F_highR on base classes, and F_lowR to give its features from small photos (FBNet section 3.2.2).

Both start from the best linear map of the frozen backbone's features, which is already a good classifier,
keep whichever weights do best on the validation classes, and end by fitting that map again if that does better still.
"""

import copy

import torch
from torch import Tensor, nn

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.labels import class_means, dense
from pipeline_lib.core.linear import fit_ridge, fit_whitening
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.randomness import sample
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.fewshot.validation import one_shot_accuracy
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.losses import cosine_classifier_loss, distillation_loss
from pipeline_lib.training.augment import random_affine
from pipeline_lib.training.loop import Losses, Step, Task
from pipeline_lib.training.replicas import parallel


class FineTuning(Task):
    def __init__(self, encoder: Encoder, data: Prepared, inputs: Tensor, batch_size: int) -> None:
        """`inputs` are every photo's cached tokens, or the 8-bit photos themselves, which can be augmented."""
        super().__init__()
        self.encoder, self.data, self.inputs, self.batch_size = encoder, data, inputs, batch_size

    def fit_projection(self, pooled: Tensor) -> None:
        """`pooled` [N, C] has a row for every photo."""
        raise NotImplementedError

    def draw(self, step: Step) -> tuple[Tensor, Tensor]:
        """A batch's rows and features."""
        rows = sample(self.data.meta_train, self.batch_size, step.rng)
        inputs = step.take(self.inputs, rows)
        if inputs.is_floating_point():
            return rows, parallel(self.encoder.encode, inputs)
        return rows, parallel(self.encoder, random_affine(to_unit(inputs), step.rng))

    def validate(self, compute: Compute) -> float:
        rows = self.data.meta_val
        return one_shot_accuracy(compute.map(self.encoder.encode, self.inputs, rows=rows), self.data.labels[rows])

    @torch.no_grad()
    def finish(self, compute: Compute) -> Tensor:
        """Settle the projection, and bring the encoder to the CPU. Returns every photo's pooled feature."""
        pooled = compute.map(compute.for_inference(copy.deepcopy(self.encoder)).pool, self.inputs, label="features")
        encoder, rows = self.encoder.cpu(), self.data.meta_val

        def score() -> float:
            return one_shot_accuracy(encoder.embed(pooled[rows]), self.data.labels[rows])

        trained, trained_score = copy.deepcopy(encoder.projection), score()
        self.fit_projection(pooled)
        if score() < trained_score:
            encoder.projection = trained
        return pooled


class Classification(FineTuning):
    """Cross-entropy on base classes."""

    def __init__(self, encoder: Encoder, data: Prepared, inputs: Tensor, frozen: Tensor, batch_size: int) -> None:
        super().__init__(encoder, data, inputs, batch_size)
        rows = data.meta_train
        self.labels = data.labels.index_put((rows,), dense(data.labels[rows]))
        self.fit_projection(frozen)
        encoder.projection.requires_grad_(not encoder.has_frozen_trunk)
        self.classes = nn.Parameter(class_means(encoder.embed(frozen[rows]).detach(), self.labels[rows]))

    def fit_projection(self, pooled: Tensor) -> None:
        rows = self.data.meta_train
        fit_whitening(self.encoder.projection, pooled[rows], self.labels[rows])

    def forward(self, step: Step) -> Losses:
        rows, features = self.draw(step)
        return {"classification": cosine_classifier_loss(features, self.classes, step.take(self.labels, rows))}


class Distillation(FineTuning):
    """Resolution distillation, towards the teacher's `targets`."""

    def __init__(
        self, encoder: Encoder, data: Prepared, inputs: Tensor, frozen: Tensor, targets: Tensor, batch_size: int
    ) -> None:
        super().__init__(encoder, data, inputs, batch_size)
        self.targets = targets
        self.fit_projection(frozen)

    def fit_projection(self, pooled: Tensor) -> None:
        rows = self.data.meta_train
        fit_ridge(self.encoder.projection, pooled[rows], self.targets[rows])

    def forward(self, step: Step) -> Losses:
        rows, features = self.draw(step)
        return {"feature": distillation_loss(features, step.take(self.targets, rows))}
