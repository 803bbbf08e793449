"""The teacher's and the student's losses (FBNet section 3.2.2)."""

import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.fewshot.rules import LOGIT_SCALE


def cosine_classifier_loss(features: Tensor, class_weights: Tensor, labels: Tensor) -> Tensor:
    """F_highR's cross-entropy, on the cosines between unit features [N, D] and each class's weights [C, D]."""
    return F.cross_entropy(LOGIT_SCALE * features @ F.normalize(class_weights, dim=1).T, labels)


def distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """L_feature (eq. 2): the mean squared distance between features [N, D]."""
    return (student - teacher).square().sum(1).mean()
