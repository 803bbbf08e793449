"""Linear layers with closed forms."""

import torch
from torch import Tensor, nn

from pipeline_lib.core.labels import class_means, dense

_SHRINKAGE = 0.3
_ROWS_AT_ONCE = 4096


def _scatter(rows: Tensor) -> Tensor:
    return rows.double().T @ rows.double()


@torch.no_grad()
def fit_whitening(layer: nn.Linear, features: Tensor, labels: Tensor) -> None:
    """Whiten the variation within classes, then keep the directions in which photos differ most."""
    labels, centre = dense(labels), features.mean(0)
    means = class_means(features, labels)
    parts = (x - means[y] for x, y in zip(features.split(_ROWS_AT_ONCE), labels.split(_ROWS_AT_ONCE), strict=True))
    within = sum(map(_scatter, parts)) / (len(features) - 1)
    between = _scatter((means - centre) * labels.bincount().sqrt()[:, None]) / (len(features) - 1)
    values, vectors = torch.linalg.eigh(within)
    whiten = vectors / ((1 - _SHRINKAGE) * values + _SHRINKAGE * values.mean()).sqrt()
    components = torch.linalg.eigh(whiten.T @ (within + between) @ whiten).eigenvectors.flip(1)[:, : layer.out_features]
    weight = (whiten @ components).T
    layer.weight.copy_(weight)
    layer.bias.copy_(-weight @ centre.double())


@torch.no_grad()
def fit_ridge(layer: nn.Linear, inputs: Tensor, targets: Tensor, penalty: float = 0.05) -> None:
    """Least squares. `penalty` is relative to the inputs' mean variance."""
    centre = inputs.mean(0)
    centred = inputs - centre
    gram = (centred.T @ centred).cpu().double()  # MPS has no float64
    gram.diagonal().add_(penalty * gram.diagonal().mean())
    weight = torch.linalg.solve(gram, (centred.T @ targets).cpu().double()).T.float().to(inputs.device)
    layer.weight.copy_(weight)
    layer.bias.copy_(targets.mean(0) - weight @ centre)
