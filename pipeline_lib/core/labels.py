"""Class labels [N], and sums over them. Dense labels run from 0 without gaps."""

from torch import Tensor


def dense(labels: Tensor) -> Tensor:
    """Renumber labels from 0 without gaps, keeping their order."""
    return labels.unique(return_inverse=True)[1]


def class_sums(values: Tensor, labels: Tensor, n_way: int) -> Tensor:
    """[..., n_way, D], of values [..., N, D]."""
    return values.new_zeros(*values.shape[:-2], n_way, values.shape[-1]).index_add(-2, labels, values)


def class_means(features: Tensor, labels: Tensor) -> Tensor:
    """[C, D], for dense labels."""
    counts = labels.bincount()
    return class_sums(features, labels, len(counts)) / counts[:, None]


def ranks(scores: Tensor, labels: Tensor) -> Tensor:
    """[N]: the true class's place, from 1. A tie counts against it, and so does a score that is not a number."""
    return scores.shape[1] - (scores < scores.gather(1, labels[:, None])).sum(1)


def accuracy(scores: Tensor, labels: Tensor, top: int = 1) -> float:
    """The percentage of rows of `scores` [N, C] whose label is among the `top` best."""
    return 100 * (ranks(scores, labels) <= top).double().mean().item()
