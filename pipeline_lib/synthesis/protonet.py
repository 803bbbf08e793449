"""The bowtie's recognition half: a ProtoNet, trained in episodes (FBNet eq. 3). Alone, it is FBNet-rec."""

from typing import Any

import torch
from torch import Tensor

from pipeline_lib.synthesis.batches import Episode, TrainingSet
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.head import HeadSettings
from pipeline_lib.synthesis.losses import recognition_loss
from pipeline_lib.synthesis.params import Method
from pipeline_lib.training.loop import Losses, Step, Task


class ProtoNetTraining(Task):
    def __init__(self, bowtie: Bowtie, data: TrainingSet, method: Method) -> None:
        super().__init__()
        self.bowtie, self.data, self.method = bowtie, data, method
        bowtie.generator.requires_grad_(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        heads = [*self.bowtie.head.parameters(), *self.bowtie.control.parameters()]
        return [{"params": heads, "lr": self.method.head_learning_rate}]

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(), learning_rate, fused=True)

    def learning_rate_factor(self, done: float) -> float:
        return min(1.0, done / 0.01, (1.05 - done) / 0.3)

    def forward(self, step: Step) -> Losses:
        return self.recognition_losses(self.data.episode(self.method.n_support, step.rng), {}, step)

    def shots(self, episode: Episode, step: Step) -> Tensor:
        """The student's features of the episode's support photos, stacked."""
        return step.take(self.data.features, episode.support) * step.put(episode.support >= 0)[..., None]

    def recognition_losses(self, episode: Episode, fakes: dict[str, Tensor], step: Step) -> Losses:
        """L_rec of the head, whose support set also has renders and the stacked `fakes`, and of its control."""
        shots, queries = self.shots(episode, step), step.take(self.data.query_features, episode.queries)
        synthetic = fakes | {kind: step.take(features) for kind, features in self.data.support_renders.items()}
        settings = HeadSettings(weights=dict.fromkeys(synthetic, self.method.synthetic_weight))
        labels = torch.arange(len(shots), device=step.device)
        return {
            "recognition": recognition_loss(self.bowtie.head.logits(queries, shots, synthetic, settings), labels),
            "control": recognition_loss(self.bowtie.control.logits(queries, shots, {}, HeadSettings()), labels),
        }
