"""Joint training of the bowtie (FBNet eq. 5), on base classes or on one trial's shots.

The losses are summed and descended together. Each reaches only the networks that it is meant for:

    recognition, control                       the head, and its control
    gan_discriminator, identity_encoder        the discriminator, with H
    gan_generator, identity_generator,
    categorical, reconstruction                the generator, and with `shared_head` the head too

The fifth loss of eq. 5, L_feature, trained the student, which is frozen here as in the paper.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.params import BowtieRecipe, JointSchedule
from pipeline_lib.pictures import save_sheet
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.support import Support
from pipeline_lib.synthesis.bowtie import NOISE_WIDTH, Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.episodic import EpisodicTraining
from pipeline_lib.synthesis.pool import Batch, Pool
from pipeline_lib.training.augment import jitter
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Losses, Step, frozen

_BACKGROUND_WEIGHT = 0.2
_REMEMBERED_FAKES = 4
_SNAPSHOTS, _SNAPSHOT_AZIMUTHS = 10, 6
_AVERAGED_SHARE = 0.05
"""The kept generator is a moving average over about this share of the steps so far."""


@dataclass(frozen=True)
class Objective:
    lambda_id: float
    lambda_cat: float
    recipe: BowtieRecipe


@dataclass(frozen=True)
class Seen:
    images: Tensor
    maps: list[Tensor]
    """What the discriminator's frozen backbone makes of the images."""


class BowtieTraining(EpisodicTraining):
    def __init__(
        self,
        bowtie: Bowtie,
        discriminator: Discriminator,
        student: Callable[[Tensor], Tensor],
        pool: Pool,
        objective: Objective,
        schedule: JointSchedule,
    ) -> None:
        """`student` is a function, not a module, which keeps its frozen weights out of every checkpoint."""
        super().__init__(bowtie, pool, objective.recipe)
        self.discriminator, self.student, self.objective, self.schedule = discriminator, student, objective, schedule
        self.generator = copy.deepcopy(bowtie.generator).requires_grad_(True)
        # An episode has every class, but a step makes few fakes, so each class's latest are remembered.
        self.remembered = nn.Buffer(torch.zeros(len(pool.roster.counts), _REMEMBERED_FAKES, pool.features.shape[1]))
        self.snapshots = nn.Buffer(pool.images.new_zeros(_SNAPSHOTS, 2 * _SNAPSHOT_AZIMUTHS, *pool.images.shape[1:]))
        self.has_cameras = bool(pool.views.known.any())

    def parameter_groups(self) -> list[dict[str, Any]]:
        adversaries = [p for net in (self.generator, self.discriminator) for p in net.parameters() if p.requires_grad]
        return [{"params": adversaries, "betas": (0.0, 0.99)}, *super().parameter_groups()]

    def forward(self, step: Step) -> Losses:
        schedule, recipe = self.schedule, self.recipe
        episode = self.pool.episode(recipe.n_support, step.rng)
        batch = self.pool.batch(episode, schedule.batch_size, schedule.render_batch_size, step)

        # Feedback 1: what the recogniser sees in a photo conditions the generator.
        noise = step.put(self.bowtie.draw_noise(len(batch.features), step.rng))
        latents = self.bowtie.latents(batch.features, noise)
        fakes = self.generator(latents if recipe.shared_head else latents.detach(), batch.rotations)
        # A fake and the picture that it answers get the same jitter.
        reals, shown = jitter(batch.images, step.rng.clone_state()), jitter(fakes, step.rng)
        real, fake = (Seen(images, self.discriminator.backbone(images)) for images in (reals, shown))
        losses = self._adversarial_losses(batch, real, fake, latents.detach())
        losses["reconstruction"] = recipe.lambda_reconstruction * _reconstruction_loss(batch, real, fake)

        # Feedback 2: what the generator makes joins the recogniser's support set.
        labels = batch.labels[: min(schedule.categorical_batch_size, batch.n_real, len(self.remembered))]
        turn, idle = divmod(step.number, schedule.categorical_interval)
        weight, seen = self.objective.lambda_cat * len(labels) / len(fakes), None
        if not idle and (weight or recipe.synthetic_weight):
            seen = self.student((shown if weight else shown.detach())[: len(labels)])
            self.remembered[labels, turn % _REMEMBERED_FAKES] = seen.detach()
        recognition, support = self.recognition_losses(episode, [self.remembered.clone()], step)
        # A mean over all fakes, of which the unscored add nothing. Scaling the scored few up instead
        # would give their noisy gradients several times the size of the GAN's.
        categorical = fakes.new_zeros(()) if seen is None else self._categorical_loss(seen, labels, support)
        return losses | recognition | {"categorical": weight * categorical}

    def _adversarial_losses(self, batch: Batch, real: Seen, fake: Seen, latents: Tensor) -> Losses:
        """L_GAN, as a hinge, and L_identity (eq. 1), as means over dimensions."""
        critic, count, conditional = self.discriminator, len(latents), self.bowtie.condition != "noise"
        features, noise = latents[:, :-NOISE_WIDTH], latents[:, -NOISE_WIDTH:]
        told = F.normalize(features) * conditional
        maps = [torch.cat([x, y.detach()]) for x, y in zip(real.maps, fake.maps, strict=True)]
        both = critic(torch.cat([real.images, fake.images.detach()]), maps, told.repeat(2, 1))
        with frozen(critic):
            fooled = critic(fake.images, fake.maps, told)

        # H learns classes and views from real pictures wherever those have them. Were it to learn them from
        # fakes, as in the paper, it and the generator could agree on a code that no one else sees.
        if self.has_cameras:
            view_loss = _mean_where(batch.view_known, (both.rotations[:count] - batch.rotations).square())
        else:
            view_loss = F.mse_loss(both.rotations[count:], batch.rotations)
        read = both.features[:count] if conditional else both.features[count:]
        encoder_loss = F.mse_loss(read, features) + F.mse_loss(both.noise[count:], noise) / 4
        generator_loss = F.mse_loss(fooled.features, features) + F.mse_loss(fooled.noise, noise) / 4

        # Renders teach angles only: were they shown as real, the generator would learn their flat look.
        hinges = [(1 - x[: batch.n_real]).relu().mean() + (1 + x[count:]).relu().mean() for x in both.realness]
        weight = self.objective.lambda_id
        return {
            "gan_discriminator": torch.stack(hinges).sum(),
            "gan_generator": -torch.stack([x.mean() for x in fooled.realness]).sum(),
            "identity_encoder": weight * (encoder_loss + view_loss),
            "identity_generator": weight * (generator_loss + F.mse_loss(fooled.rotations, batch.rotations)),
        }

    def _categorical_loss(self, features: Tensor, labels: Tensor, real: Support) -> Tensor:
        """L_cat (eq. 4): fakes as queries, against the support set of real photos."""
        head = self.bowtie.head
        with frozen(head):
            return F.cross_entropy(head.compare(head(features), Support(real.features.detach(), real.weights)), labels)

    def after_step(self, step: Step) -> None:
        share = 1 / (1 + _AVERAGED_SHARE * step.number)
        torch._foreach_lerp_([*self.bowtie.generator.parameters()], [*self.generator.parameters()], share)

    def illustrate(self, compute: Compute, steps_done: int, out: Path) -> None:
        """Turntables of the same two latents, with a row for each tenth of the run so far."""
        row = (steps_done - 1) * _SNAPSHOTS // self.schedule.steps
        turned = self.bowtie.turn(compute, self.pool.features[[0, -1]], _SNAPSHOT_AZIMUTHS, stream("snapshots"))
        self.snapshots[row].copy_(turned.flatten(0, 1))
        save_sheet(self.snapshots[: row + 1], out / "progress.png")


def _reconstruction_loss(batch: Batch, real: Seen, fake: Seen) -> Tensor:
    """Not in the paper. Where the view is known, colours and features must be where the picture has them."""
    total = torch.zeros((), device=batch.masks.device)
    for target, made in zip([real.images, *real.maps], [fake.images, *fake.maps], strict=True):
        weights = _BACKGROUND_WEIGHT + F.adaptive_avg_pool2d(batch.masks, target.shape[-1])
        errors = weights * (made - target).square().mean(1, keepdim=True).float() / target.float().var()
        total = total + _mean_where(batch.view_known, errors)
    return total


def _mean_where(chosen: Tensor, values: Tensor) -> Tensor:
    return (chosen * values.flatten(1).mean(1)).sum() / chosen.sum().clamp(min=1)
