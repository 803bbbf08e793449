"""Drawing few-shot tasks."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pipeline_lib.core.labels import dense


class ClassSampler:
    """Draws members of every class at once, as indices into `labels`."""

    def __init__(self, labels: Tensor) -> None:
        self.labels = dense(labels)
        self.counts = self.labels.bincount()
        groups = self.labels.argsort(stable=True).split(self.counts.tolist())
        self.members = pad_sequence(list(groups), batch_first=True, padding_value=-1)

    def shuffled(self, rng: torch.Generator) -> Tensor:
        """[C, largest class]: each class's members in a random order, then -1."""
        keys = torch.rand(self.members.shape, generator=rng) + (self.members < 0)
        return self.members.gather(1, keys.argsort(1))

    def classmates(self, members: Tensor, rng: torch.Generator) -> Tensor:
        """For each, another member of its class, if that has one."""
        labels = self.labels[members]
        places = (self.members[labels] == members[:, None]).int().argmax(1)
        steps = 1 + (torch.rand(len(members), generator=rng) * (self.counts[labels] - 1)).long()
        return self.members[labels, (places + steps) % self.counts[labels]]

    def tasks(self, k: int, draws: int, rng: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """The support [C, k], and all other members as queries."""
        for _ in range(draws):
            order = self.shuffled(rng)
            yield order[:, :k], order[:, k:][order[:, k:] >= 0]
