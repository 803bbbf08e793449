"""The ranking classifier's loss (Imaginary 3D section 3.3)."""

import torch.nn.functional as F
from torch import Tensor


def class_loss(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """L_class: the mean cross-entropy of logits [N, C]. A share `smoothing` of each label goes to all classes."""
    return F.cross_entropy(logits, labels, label_smoothing=smoothing)
