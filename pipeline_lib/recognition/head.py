"""The embedding P, and the rules by which FBNet and its baselines compare a query with a support set."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.recognition.prototypes import LOGIT_SCALE
from pipeline_lib.recognition.support import Support

_RIDGE = 0.5


class Head(nn.Module):
    """The paper's three layers, as a residual that starts at zero so as to keep the student's metric.

    `strength` scales everything that was learned: a long run fits base classes more closely than unseen ones like.
    """

    def __init__(self, width: int, rule: str, context: bool) -> None:
        super().__init__()
        self.rule = rule
        self.layers = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.ReLU(), _silent(width)
        )
        self.context = _silent(width) if context else None

    def forward(self, features: Tensor, strength: float = 1.0) -> Tensor:
        """Unit embeddings of the student's features [..., D]. Padding stays zero."""
        return F.normalize(features + strength * self.layers(features).float(), dim=-1) * features.any(-1, True)

    def compare(self, queries: Tensor, support: Support, strength: float = 1.0) -> Tensor:
        """Logits [..., Q, C] of embedded queries [..., Q, D]. No query affects another."""
        with torch.autocast(queries.device.type, enabled=False):
            return self._logits(queries, support, strength)

    def _logits(self, queries: Tensor, support: Support, strength: float) -> Tensor:
        if self.rule == "prototypes":
            support = Support.of(support.prototypes[..., None, :])
        members, weights = support.features.flatten(-3, -2), support.weights.flatten(-2)[..., None, :]
        if self.context:
            # Matching Net's full context embedding, with one step of attention in place of its LSTMs.
            reads = ((LOGIT_SCALE * x @ members.mT + weights.log()).softmax(-1) @ members for x in (queries, members))
            shifts = [strength * self.context(read) for read in reads]
            queries, members = F.normalize(queries + shifts[0], dim=-1), F.normalize(members + shifts[1], dim=-1)

        by_class = support.weights.shape[-2:]
        if self.rule == "linear":
            # An ordinary last layer, fitted to the support set by least squares.
            weighted = members * weights.mT
            gram = weighted.mT @ members + _RIDGE * torch.eye(members.shape[-1], device=members.device)
            layer = torch.linalg.solve_ex(gram, weighted.unflatten(-2, by_class).sum(-2).mT).result
            return LOGIT_SCALE * queries @ layer
        return (LOGIT_SCALE * queries @ members.mT + weights.log()).unflatten(-1, by_class).logsumexp(-1)


def _silent(width: int) -> nn.Linear:
    layer = nn.Linear(width, width, bias=False)
    nn.init.zeros_(layer.weight)
    return layer
