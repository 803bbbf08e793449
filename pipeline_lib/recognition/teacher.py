"""Training F_highR, the network that sees photos at high resolution (FBNet section 3.2.2)."""

import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.randomness import sample
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.linear import fit_whitening
from pipeline_lib.recognition.prototypes import class_means, dense, one_shot_accuracy
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Losses, Step, Task

_LOGIT_SCALE = 16.0


class TeacherTraining(Task):
    """Cross-entropy on base classes, from cached tokens.

    It starts from the whitened frozen backbone and its class means, which is already a good classifier,
    and keeps whichever weights do best on the validation classes.
    """

    def __init__(self, encoder: Encoder, data: Prepared, tokens: Tensor, frozen: Tensor, batch_size: int) -> None:
        super().__init__()
        self.encoder, self.data, self.tokens, self.batch_size = encoder, data, tokens, batch_size
        rows = data.fit_classes
        self.labels = data.labels.index_put((rows,), dense(data.labels[rows]))
        fit_whitening(encoder.projection.requires_grad_(False), frozen[rows], self.labels[rows])
        self.classes = nn.Parameter(class_means(encoder.embed(frozen[rows]), self.labels[rows]))

    def forward(self, step: Step) -> Losses:
        rows = sample(self.data.fit_classes, self.batch_size, step.rng)
        features = self.encoder.top(self.tokens[rows].to(step.device))
        logits = _LOGIT_SCALE * features @ F.normalize(self.classes, dim=1).T
        return {"classification": F.cross_entropy(logits, self.labels[rows].to(step.device))}

    def validate(self, compute: Compute) -> float:
        rows = self.data.held_classes
        return one_shot_accuracy(compute.map(self.encoder.top, self.tokens, rows=rows), self.data.labels[rows])
