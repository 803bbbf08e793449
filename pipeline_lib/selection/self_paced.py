"""Self-paced learning (Imaginary 3D algorithm 1), beside its baselines and our own curriculum."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd
import torch
from torch import Tensor, nn

from pipeline_lib.core.storage import Network
from pipeline_lib.selection.losses import class_loss
from pipeline_lib.selection.params import SelectionRules, SelectSize
from pipeline_lib.training.loop import Losses, Step, Task

WARM_UP_ROUNDS, BRIEF_EPOCHS = 2, 20
"""The paper trains on the shots alone for 20 epochs, and then for 10 after each pick."""


@dataclass(frozen=True)
class Curriculum:
    """What one classifier learns from, beside the shots."""

    order: Literal["easiest", "hardest", "random"] | None = None
    """In which it picks renders, if it does. The easiest are those most like the shot, which teach least."""
    per: Literal["way", "row"] = "way"
    """Whether each class picks in every round, or each shot."""
    augmented: bool = False
    """Whether it has 2D copies of the shots and of its picks."""


def curricula(rules: SelectionRules) -> dict[str, Curriculum]:
    """The paper's is `selected`, and ours is `hardest`. The others are their controls."""
    papers = {"selected": Curriculum("easiest" if rules.self_paced else "random")}
    if not rules.controls:
        return papers
    return papers | {
        "unselected": Curriculum(),
        "hardest": Curriculum("hardest", "row", augmented=True),
        "drawn": Curriculum("random", "row", augmented=True),
        "copied": Curriculum(augmented=True),
    }


@dataclass(frozen=True)
class Activations:
    """D's, of all that one trial may learn from."""

    shots: Tensor
    """[C, k, D]"""
    copies: Tensor
    """[C, m, D]"""
    candidates: Tensor
    """[M, D]"""
    candidate_copies: Tensor
    """[M, D]. This and `copies` may be empty if no curriculum is augmented."""

    def of_first(self, k: int, offered: Tensor) -> "Activations":
        """Those of each class's first k shots. `offered` [M] marks their candidates."""
        copies = self.copies[:, : k * self.copies.shape[1] // self.shots.shape[1]]
        candidates, their_copies = (x[offered[: len(x)]] for x in (self.candidates, self.candidate_copies))
        return Activations(self.shots[:, :k], copies, candidates, their_copies)


class NovelHeads(Network):
    """The last layer of D', from the same first weights for each curriculum.

    `brief` is where `unselected` had got to after the paper's 20 epochs.
    """

    def __init__(self, width: int, n_way: int, names: list[str]) -> None:
        super().__init__(width=width, n_way=n_way, names=names)
        first = nn.Linear(width, n_way)
        self.layers = nn.ModuleDict({name: copy.deepcopy(first) for name in names})
        if "unselected" in names:
            self.layers["brief"] = first.requires_grad_(False)


class SelfPacedLearning(Task):
    def __init__(
        self,
        seen: Activations,
        table: pd.DataFrame,
        curricula: Mapping[str, Curriculum],
        rules: SelectionRules,
        size: SelectSize,
        ranker: Self | None = None,
    ) -> None:
        """`table` has each candidate's `way` (its class, from 0), `row` (its shot), `branch` and `cluster`.

        With a `ranker` that has finished, its picks are used instead of new ones.
        """
        super().__init__()
        n_way, _, width = seen.shots.shape
        self.table, self.curricula, self.rules, self.size = table.reset_index(drop=True), curricula, rules, size
        self.heads, self.ranks = NovelHeads(width, n_way, list(curricula)), ranker is None
        ways, parts = torch.tensor(table.way.to_numpy(dtype="int64")), [x.flatten(0, -2) for x in vars(seen).values()]
        labels = [torch.arange(n_way).repeat_interleave(x.shape[1]) for x in (seen.shots, seen.copies)]
        self.counts = [len(part) for part in parts]
        self.inputs = nn.Buffer(torch.cat(parts), persistent=False)
        self.labels = nn.Buffer(torch.cat([*labels, ways, ways[: len(seen.candidate_copies)]]), persistent=False)
        self.picked_in = nn.Buffer(torch.zeros(len(curricula), len(table), dtype=torch.long))  # the round, or 0
        self.picked_at = nn.Buffer(torch.zeros(len(curricula), len(table)))  # the score in that round
        self.augmented = nn.Buffer(torch.tensor([[x.augmented] for x in curricula.values()]), persistent=False)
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
            for number, (name, curriculum) in enumerate(self.curricula.items()):
                if curriculum.order:
                    self._pick(number, self.heads.layers[name], curriculum, step)

    def forward(self, step: Step) -> Losses:
        # All read the same draws, so until there are picks, each sees the same batches as its control.
        draws = step.put(torch.rand(self.size.batch_size, generator=step.rng))
        picked = (self.picked_in > 0) & (self.picked_in <= self._round(step))
        shots, copies = picked.new_ones(len(picked), self.counts[0]), self.augmented.expand(-1, self.counts[1])
        so_far = torch.cat([shots, copies, picked, picked & self.augmented], dim=1).cumsum(1)
        batches = torch.searchsorted(so_far, (draws * so_far[:, -1:]).long(), right=True)
        return {
            name: class_loss(self.heads.layers[name](self.inputs.index_select(0, batch)), self.labels[batch])
            for name, batch in zip(self.curricula, batches, strict=True)
        }

    def after_step(self, step: Step) -> None:
        brief_steps = min(self.steps, BRIEF_EPOCHS * math.ceil(self.counts[0] / self.size.batch_size))
        if step.number + 1 == brief_steps and "unselected" in self.curricula:
            self.heads.layers["brief"].load_state_dict(self.heads.layers["unselected"].state_dict())

    @torch.no_grad()
    def _pick(self, number: int, head: nn.Module, curriculum: Curriculum, step: Step) -> None:
        """Take each class's or shot's first candidate, from each branch if balanced.

        A discarded cluster is taken again only when every cluster on offer has been taken as often.
        A candidate is never taken twice, so a class with none left gets none.
        """
        inputs, labels = (x.split(self.counts)[2] for x in (self.inputs, self.labels))
        scores = head(inputs).softmax(1).gather(1, labels[:, None])[:, 0]
        lots = torch.rand(len(scores), generator=step.rng.clone_state())  # leaves the step's batch as it was
        merits = {"easiest": scores, "hardest": -scores, "random": lots}
        table = self.table.assign(merit=merits[curriculum.order or ""].cpu().numpy())
        for branches in [[name] for name in self.rules.branches] if self.rules.balanced else [self.rules.branches]:
            table["taken"] = self.picked_in[number].cpu().numpy() > 0
            table["spent"] = table.groupby("cluster").taken.transform("sum") * self.rules.discard_clusters
            offered = table[table.branch.isin(branches) & ~table.taken]
            ranked = offered.sort_values(["spent", "merit"], ascending=[True, False])
            first = ranked.drop_duplicates(curriculum.per).index.tolist()
            self.picked_in[number, first], self.picked_at[number, first] = self._round(step), scores[first]

    def picks(self, name: str = "selected") -> pd.DataFrame:
        """The rows of the table that this curriculum picked, with each one's round and score."""
        rounds, scores = (x[list(self.curricula).index(name)].cpu().numpy() for x in (self.picked_in, self.picked_at))
        return self.table.assign(round=rounds, score=scores)[rounds > 0].sort_values(["way", "round", "branch"])
