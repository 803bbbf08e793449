"""Self-paced learning (Imaginary 3D algorithm 1), beside its baselines."""

import copy
import math
from typing import Self

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.core.storage import Network
from pipeline_lib.selection.losses import class_loss
from pipeline_lib.selection.params import SelectionRules, SelectSize
from pipeline_lib.training.loop import Losses, Step, Task

WARM_UP_ROUNDS, BRIEF_EPOCHS = 2, 20
"""The paper trains on the shots alone for 20 epochs, and then for 10 after each pick."""


class NovelHeads(Network):
    """The last layer of D', four times from the same first weights.

    `selected` learns from the shots and the picks. `baseline` takes the same steps on the shots alone, and `brief`
    is where that had got to after the paper's 20 epochs. `copied` has 2D copies in place of all candidates.
    """

    def __init__(self, width: int, n_way: int) -> None:
        super().__init__(width=width, n_way=n_way)
        self.selected = nn.Linear(width, n_way)
        self.baseline, self.copied = copy.deepcopy(self.selected), copy.deepcopy(self.selected)
        self.brief = copy.deepcopy(self.selected).requires_grad_(False)


class SelfPacedLearning(Task):
    def __init__(
        self,
        shots: Tensor,
        copies: Tensor,
        candidates: Tensor,
        table: pd.DataFrame,
        rules: SelectionRules,
        size: SelectSize,
        ranker: Self | None = None,
    ) -> None:
        """`shots` [C, k, D], their 2D `copies` [C, m, D] and `candidates` [M, D] are D's activations.

        `table` has each candidate's `way` (its class, from 0), `branch` and `cluster`.
        With a `ranker` that has finished, its picks are used instead of new ones.
        """
        super().__init__()
        n_way, k, width = shots.shape
        self.table, self.rules, self.size, self.n_shots = table, rules, size, n_way * k
        self.heads = NovelHeads(width, n_way)
        ways = torch.tensor(table.way.to_numpy(dtype="int64"))
        shot_ways, copy_ways = (torch.arange(n_way).repeat_interleave(x.shape[1]) for x in (shots, copies))
        self.inputs = nn.Buffer(torch.cat([shots.flatten(0, 1), candidates, copies.flatten(0, 1)]), persistent=False)
        self.labels = nn.Buffer(torch.cat([shot_ways, ways, copy_ways]), persistent=False)
        self.candidates, self.ranks = slice(self.n_shots, self.n_shots + len(table)), ranker is None
        self.picked_in = nn.Buffer(torch.zeros(len(table), dtype=torch.long))  # the round, or 0
        self.picked_at = nn.Buffer(torch.zeros(len(table)))  # the score in that round
        if ranker:
            self.picked_in, self.picked_at = ranker.picked_in, ranker.picked_at

    @property
    def steps(self) -> int:
        return (WARM_UP_ROUNDS + self.size.rounds) * self.size.round_steps

    def learning_rate_factor(self, done: float) -> float:
        return 1.0

    def _round(self, step: Step) -> int:
        """Rounds with picks count from 1."""
        return step.number // self.size.round_steps - WARM_UP_ROUNDS + 1

    def before_step(self, step: Step) -> None:
        if self.ranks and self._round(step) > 0 and step.number % self.size.round_steps == 0:
            self.pick(self._round(step), step.rng)

    def forward(self, step: Step) -> Losses:
        # All three read the same draws, so until there are picks, `baseline` and `selected` see the same batches.
        draws = step.put(torch.rand(self.size.batch_size, generator=step.rng))
        picked = (self.picked_in > 0) & (self.picked_in <= self._round(step))
        copies = len(self.inputs) - self.candidates.stop

        def loss(head: nn.Module, with_picks: bool, with_copies: bool) -> Tensor:
            allowed = F.pad(F.pad(picked & with_picks, (self.n_shots, 0), value=True), (0, copies), value=with_copies)
            so_far = allowed.cumsum(0)
            batch = torch.searchsorted(so_far, (draws * so_far[-1]).long(), right=True)
            return class_loss(head(self.inputs[batch]), self.labels[batch])

        return {
            "baseline": loss(self.heads.baseline, with_picks=False, with_copies=False),
            "copied": loss(self.heads.copied, with_picks=False, with_copies=True),
            "selected": loss(self.heads.selected, with_picks=True, with_copies=False),
        }

    def after_step(self, step: Step) -> None:
        if step.number + 1 == min(self.steps, BRIEF_EPOCHS * math.ceil(self.n_shots / self.size.batch_size)):
            self.heads.brief.load_state_dict(self.heads.baseline.state_dict())

    @torch.no_grad()
    def pick(self, round_number: int, rng: torch.Generator) -> None:
        """Take each class's best candidate, from each branch if balanced.

        A discarded cluster is taken again only when every cluster on offer has been taken as often.
        A candidate is never taken twice, so a class with none left gets none.
        """
        probabilities = self.heads.selected(self.inputs[self.candidates]).softmax(1)
        scores = probabilities.gather(1, self.labels[self.candidates, None])[:, 0]
        merit = scores.cpu() if self.rules.self_paced else torch.rand(len(scores), generator=rng)
        table = self.table.assign(merit=merit.numpy()).reset_index(drop=True)
        for branches in [[name] for name in self.rules.branches] if self.rules.balanced else [self.rules.branches]:
            table["taken"] = self.picked_in.cpu().numpy() > 0
            table["spent"] = table.groupby("cluster").taken.transform("sum") * self.rules.discard_clusters
            offered = table[table.branch.isin(branches) & ~table.taken]
            ranked = offered.sort_values(["spent", "merit"], ascending=[True, False])
            best = ranked.drop_duplicates("way").index.tolist()
            self.picked_in[best], self.picked_at[best] = round_number, scores[best]

    def picks(self) -> pd.DataFrame:
        """The table's picked rows, with each one's round and score."""
        table = self.table.assign(round=self.picked_in.cpu().numpy(), score=self.picked_at.cpu().numpy())
        return table[table["round"] > 0].sort_values(["way", "round", "branch"])
