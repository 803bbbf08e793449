"""Classification by the nearest class mean (FBNet eq. 3).

Features and prototypes have unit length, so the squared distance is 2 - 2 cos.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

LOGIT_SCALE = 16.0


def dense(labels: Tensor) -> Tensor:
    """Renumber labels from 0 without gaps, keeping their order."""
    return labels.unique(return_inverse=True)[1]


def class_means(features: Tensor, labels: Tensor) -> Tensor:
    """[C, D], for dense labels."""
    counts = labels.bincount()
    return features.new_zeros(len(counts), features.shape[1]).index_add(0, labels, features) / counts[:, None]


def prototypes(features: Tensor) -> Tensor:
    """Unit prototypes [..., C, D] from features [..., C, n, D]."""
    return F.normalize(features.sum(-2), dim=-1)


def accuracy(scores: Tensor, labels: Tensor, top: int = 1) -> float:
    """The percentage of rows of `scores` [N, C] whose label is among the `top` best."""
    best = scores.topk(min(top, scores.shape[1]), dim=1).indices
    return 100 * (best == labels[:, None]).any(1).double().mean().item()


class Roster:
    """The members of each class, for drawing episodes."""

    def __init__(self, labels: Tensor) -> None:
        self.labels = dense(labels)
        self.counts = self.labels.bincount()
        groups = self.labels.argsort(stable=True).split(self.counts.tolist())
        self.members = pad_sequence(list(groups), batch_first=True, padding_value=-1)

    def shuffled(self, rng: torch.Generator) -> Tensor:
        """[C, largest class]: each class's members in a random order, then -1."""
        keys = torch.rand(self.members.shape, generator=rng) + (self.members < 0)
        return self.members.gather(1, keys.argsort(1))

    def tasks(self, k: int, draws: int, rng: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Few-shot tasks: the support [C, k], and all other members as queries."""
        for _ in range(draws):
            order = self.shuffled(rng)
            yield order[:, :k], order[:, k:][order[:, k:] >= 0]


def one_shot_accuracy(features: Tensor, labels: Tensor, draws: int = 200) -> float:
    """The mean over a fixed set of draws, so that two sets of features meet the same tasks."""
    roster = Roster(labels)
    tasks = roster.tasks(1, draws, torch.Generator().manual_seed(0))
    return sum(accuracy(features[q] @ prototypes(features[s]).T, roster.labels[q]) for s, q in tasks) / draws
