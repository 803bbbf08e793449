"""FID, KID and IS from features, in float64."""

import math

import torch
from torch import Tensor

from pipeline_lib.randomness import shuffled


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two sets of features [n, D].

    The trace of the root of the covariances' product is the sum of the singular values of the centred
    sets' product. That needs no matrix root, and is exact when n is below D.
    """
    first, second = first.double(), second.double()
    a, b = ((x - x.mean(0)) / math.sqrt(len(x) - 1) for x in (first, second))
    shift = (first.mean(0) - second.mean(0)).square().sum()
    return float(shift + a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum())


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """KID: the unbiased squared MMD with a cubic kernel, over the whole sets. It can be negative."""

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return (x.double() @ y.double().T / x.shape[1] + 1) ** 3

    def within(x: Tensor) -> Tensor:
        return kernel(x, x).fill_diagonal_(0).sum() / (len(x) * (len(x) - 1))

    return float(within(first) + within(second) - 2 * kernel(first, second).mean())


def inception_score(logits: Tensor, rng: torch.Generator, splits: int = 10) -> float:
    """The mean over shuffled splits. A split of m images cannot score above m."""
    scores = []
    for part in shuffled(logits.double(), rng).tensor_split(min(splits, len(logits))):
        log_p = part.log_softmax(1)
        log_marginal = log_p.logsumexp(0) - math.log(len(part))
        scores.append((log_p.exp() * (log_p - log_marginal)).sum(1).mean().exp())
    return float(torch.stack(scores).mean())
