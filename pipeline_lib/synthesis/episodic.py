"""The bowtie's recognition half (FBNet eq. 3). Alone, it trains the baselines that have no generator."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.params import BowtieRecipe
from pipeline_lib.recognition.support import Support
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.pool import Episode, Pool
from pipeline_lib.training.loop import Losses, Step, Task


class EpisodicTraining(Task):
    def __init__(self, bowtie: Bowtie, pool: Pool, recipe: BowtieRecipe) -> None:
        super().__init__()
        self.bowtie, self.pool, self.recipe = bowtie, pool, recipe
        bowtie.generator.requires_grad_(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        heads = [*self.bowtie.head.parameters(), *self.bowtie.control.parameters()]
        return [{"params": heads, "lr": self.recipe.head_learning_rate}]

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(), learning_rate, fused=True)

    def learning_rate_factor(self, done: float) -> float:
        return min(1.0, done / 0.01, (1.05 - done) / 0.3)

    def forward(self, step: Step) -> Losses:
        return self.recognition_losses(self.pool.episode(self.recipe.n_support, step.rng), [], step)[0]

    def recognition_losses(self, episode: Episode, fakes: list[Tensor], step: Step) -> tuple[Losses, Support]:
        """L_rec of the head and of its control, and the head's support of real photos alone.

        `fakes` are sets [C, m, D] of the student's features.
        """
        pool, head, control = self.pool, self.bowtie.head, self.bowtie.control
        photos = step.take(pool.features, episode.support) * step.put(episode.support >= 0)[..., None]
        queries, labels = step.take(pool.query_features, episode.queries), torch.arange(len(photos), device=step.device)
        support = real = Support.of(head(photos))
        for synthetic in [*fakes, *map(step.take, pool.support_renders)] if self.recipe.synthetic_weight else []:
            support = support.joined(head(synthetic), self.recipe.synthetic_weight)
        losses = {
            "recognition": F.cross_entropy(head.compare(head(queries), support), labels),
            "control": F.cross_entropy(control.compare(control(queries), Support.of(control(photos))), labels),
        }
        return losses, real
