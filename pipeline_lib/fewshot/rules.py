"""How queries [..., Q, D] meet a support set. Each rule gives similarities [..., Q, C], on the scale of a cosine."""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.labels import class_sums
from pipeline_lib.fewshot.support import Support

LOGIT_SCALE = 16.0
"""From a cosine to a logit, in training."""
_RIDGE = 0.5


def protonet(queries: Tensor, prototypes: Support) -> Tensor:
    """ProtoNet (Snell et al. 2017; FBNet eq. 3). Between unit vectors, the squared distance is 2 - 2 cos."""
    return queries @ prototypes.features.mT


def matching_net(queries: Tensor, support: Support) -> Tensor:
    """Matching Net (Vinyals et al. 2016): the log of the attention that a class's members get together."""
    attention = (LOGIT_SCALE * queries @ support.features.mT).exp() * support.weights[..., None, :]
    return class_sums(attention.mT, support.labels, support.n_way).mT.log() / LOGIT_SCALE


def linear_probe(queries: Tensor, support: Support) -> Tensor:
    """FBNet's "w/o Proto": an ordinary last layer, fitted to the support set by ridge regression."""
    weighted = support.features * support.weights[..., None]
    gram = weighted.mT @ support.features + _RIDGE * torch.eye(queries.shape[-1], device=queries.device)
    return queries @ torch.linalg.solve_ex(gram, support.means.mT).result


RULES = {"prototypes": protonet, "neighbours": matching_net, "linear": linear_probe}

Context = Callable[[Tensor], Tensor]
"""Learned: from what a feature reads in the support set, to the shift that the feature then makes."""


def in_context(queries: Tensor, support: Support, context: Context) -> tuple[Tensor, Support]:
    """Matching Net's full context embedding, with one step of attention in place of its LSTMs."""
    members, log_weights = support.features, support.weights.log()[..., None, :]

    def shifted(features: Tensor) -> Tensor:
        read = (LOGIT_SCALE * features @ members.mT + log_weights).softmax(-1) @ members
        return F.normalize(features + context(read), dim=-1)

    return shifted(queries), replace(support, features=shifted(members))
