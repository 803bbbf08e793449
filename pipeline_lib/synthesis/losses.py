"""The terms of FBNet's eq. 5. L_feature, which trains the student, is among the losses of `recognition`."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

_NOISE_WEIGHT = 0.25
_BACKGROUND_WEIGHT = 0.2


def discriminator_loss(real: Sequence[Tensor], fake: Sequence[Tensor]) -> Tensor:
    """D's side of L_GAN, as a hinge, summed over D's heads. A positive logit means real."""
    return torch.stack([(1 - x).relu().mean() + (1 + y).relu().mean() for x, y in zip(real, fake, strict=True)]).sum()


def generator_loss(fake: Sequence[Tensor]) -> Tensor:
    """G's side of L_GAN."""
    return -torch.stack([logits.mean() for logits in fake]).sum()


def latent_loss(features: Tensor, noise: Tensor, true_features: Tensor, true_noise: Tensor) -> Tensor:
    """The first term of L_identity (eq. 1), for z = f (+) n. It takes means over dimensions where the paper sums."""
    noise_error = (noise - true_noise).square().sum() / max(1, noise.numel())
    return F.mse_loss(features, true_features) + _NOISE_WEIGHT * noise_error


def view_loss(rotations: Tensor, true_rotations: Tensor, known: Tensor | None = None) -> Tensor:
    """The second term of L_identity (eq. 1), on rotation matrices [N, 3, 3], where the true one is `known` [N]."""
    errors = (rotations - true_rotations).square()
    return errors.mean() if known is None else _mean_where(known, errors)


def recognition_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of eq. 3's probabilities: L_rec for real queries, and L_cat (eq. 4) for fakes."""
    return F.cross_entropy(logits, labels)


def reconstruction_loss(made: Sequence[Tensor], targets: Sequence[Tensor], masks: Tensor, trust: Tensor) -> Tensor:
    """Not in the paper. As far as one can `trust` [N] a target, colours and features must be where it has them.

    Sums, over pairs of maps [N, C, S, S], the squared error relative to the target's variance. The object in `masks`
    counts for more than its background.
    """
    terms = []
    for ours, target in zip(made, targets, strict=True):
        weights = _BACKGROUND_WEIGHT + F.adaptive_avg_pool2d(masks, target.shape[-1])
        errors = weights * (ours - target).square().mean(1, keepdim=True).float() / target.float().var()
        terms.append(_mean_where(trust, errors))
    return torch.stack(terms).sum()


def _mean_where(chosen: Tensor, values: Tensor) -> Tensor:
    return (chosen * values.flatten(1).mean(1)).sum() / chosen.sum().clamp(min=1)
