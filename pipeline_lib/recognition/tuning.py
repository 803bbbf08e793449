"""Training F_highR on base classes, and F_lowR to give its features from small photos (FBNet section 3.2.2).

Both start from the best linear map of the frozen backbone's features, which is already a good classifier,
keep whichever weights do best on the validation classes, and end by fitting that map again if that does better still.
"""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.pixels import to_unit
from pipeline_lib.randomness import sample
from pipeline_lib.recognition.cache import pool_all
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.linear import fit_ridge, fit_whitening
from pipeline_lib.recognition.prototypes import LOGIT_SCALE, class_means, dense, one_shot_accuracy
from pipeline_lib.training.augment import vary
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Losses, Step, Task


class Tuning(Task):
    def __init__(self, encoder: Encoder, data: Prepared, inputs: Tensor, batch_size: int) -> None:
        """`inputs` are every photo's cached tokens, or the 8-bit photos themselves, which can be augmented."""
        super().__init__()
        self.encoder, self.data, self.inputs, self.batch_size = encoder, data, inputs, batch_size

    def fit_projection(self, pooled: Tensor) -> None:
        """`pooled` [N, C] has a row for every photo."""
        raise NotImplementedError

    def draw(self, step: Step) -> tuple[Tensor, Tensor]:
        """A batch's rows and features."""
        rows = sample(self.data.fit_classes, self.batch_size, step.rng)
        inputs = step.take(self.inputs, rows)
        if inputs.is_floating_point():
            return rows, self.encoder.describe(inputs)
        return rows, self.encoder(vary(to_unit(inputs), step.rng))

    def validate(self, compute: Compute) -> float:
        rows = self.data.held_classes
        return one_shot_accuracy(compute.map(self.encoder.describe, self.inputs, rows=rows), self.data.labels[rows])

    @torch.no_grad()
    def finish(self, compute: Compute) -> Tensor:
        """Settle the projection, and bring the encoder to the CPU. Returns every photo's pooled feature."""
        pooled, rows = pool_all(self.encoder, self.inputs, compute), self.data.held_classes
        encoder = self.encoder.cpu()

        def score() -> float:
            return one_shot_accuracy(encoder.embed(pooled[rows]), self.data.labels[rows])

        trained, trained_score = copy.deepcopy(encoder.projection), score()
        self.fit_projection(pooled)
        if score() < trained_score:
            encoder.projection = trained
        return pooled


class Classification(Tuning):
    """Cross-entropy on base classes."""

    def __init__(self, encoder: Encoder, data: Prepared, inputs: Tensor, frozen: Tensor, batch_size: int) -> None:
        super().__init__(encoder, data, inputs, batch_size)
        rows = data.fit_classes
        self.labels = data.labels.index_put((rows,), dense(data.labels[rows]))
        self.fit_projection(frozen)
        encoder.projection.requires_grad_(not encoder.resumable)
        self.classes = nn.Parameter(class_means(encoder.embed(frozen[rows]).detach(), self.labels[rows]))

    def fit_projection(self, pooled: Tensor) -> None:
        rows = self.data.fit_classes
        fit_whitening(self.encoder.projection, pooled[rows], self.labels[rows])

    def forward(self, step: Step) -> Losses:
        rows, features = self.draw(step)
        logits = LOGIT_SCALE * features @ F.normalize(self.classes, dim=1).T
        return {"classification": F.cross_entropy(logits, step.take(self.labels, rows))}


class Distillation(Tuning):
    """L_feature (eq. 2), against the teacher's `targets`."""

    def __init__(
        self, encoder: Encoder, data: Prepared, inputs: Tensor, frozen: Tensor, targets: Tensor, batch_size: int
    ) -> None:
        super().__init__(encoder, data, inputs, batch_size)
        self.targets = targets
        self.fit_projection(frozen)

    def fit_projection(self, pooled: Tensor) -> None:
        rows = self.data.fit_classes
        fit_ridge(self.encoder.projection, pooled[rows], self.targets[rows])

    def forward(self, step: Step) -> Losses:
        rows, features = self.draw(step)
        return {"feature": (features - step.take(self.targets, rows)).square().sum(1).mean()}
