"""Linear layers with closed forms."""

import torch
from torch import Tensor, nn

from pipeline_lib.recognition.prototypes import class_means, dense

_SHRINKAGE = 0.3


@torch.no_grad()
def fit_whitening(layer: nn.Linear, features: Tensor, labels: Tensor) -> None:
    """Whiten the variation within classes, then keep the directions in which photos differ most."""
    features, labels = features.double(), dense(labels)
    within = (features - class_means(features, labels)[labels]).T.cov()
    values, vectors = torch.linalg.eigh(within)
    whiten = vectors / ((1 - _SHRINKAGE) * values + _SHRINKAGE * values.mean()).sqrt()
    components = torch.linalg.eigh((features @ whiten).T.cov()).eigenvectors.flip(1)[:, : layer.out_features]
    weight = (whiten @ components).T
    layer.weight.copy_(weight)
    layer.bias.copy_(-weight @ features.mean(0))


@torch.no_grad()
def fit_ridge(layer: nn.Linear, inputs: Tensor, targets: Tensor, penalty: float = 0.05) -> None:
    """Least squares. `penalty` is relative to the inputs' mean variance."""
    centre = inputs.mean(0)
    centred = inputs - centre
    gram = (centred.T @ centred).double()
    gram.diagonal().add_(penalty * gram.diagonal().mean())
    weight = torch.linalg.solve(gram, (centred.T @ targets).double()).T.to(inputs)
    layer.weight.copy_(weight)
    layer.bias.copy_(targets.mean(0) - weight @ centre)
