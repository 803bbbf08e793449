"""Joint training of the bowtie (FBNet eq. 5), on base classes or on one trial's shots.

The losses are summed and descended together. Each reaches only the networks that it is meant for:

    recognition, control                       the head, and its control
    gan_discriminator, identity_encoder        the discriminator, with H
    gan_generator, identity_generator,
    categorical, reconstruction                the generator

The fifth loss of eq. 5, L_feature, trained the student, which is frozen here as in the paper.
"""

import copy
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize

from pipeline_lib.params import BowtieRecipe, JointSchedule
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.prototypes import prototypes
from pipeline_lib.synthesis.bowtie import Bowtie, Head, draw_noise, standardise, to_latents
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.pool import Batch, Episode, Pool
from pipeline_lib.training.augment import jitter
from pipeline_lib.training.loop import Losses, Step, Task, frozen

_LOGIT_SCALE = 16.0
_BACKGROUND_WEIGHT = 0.2
_REMEMBERED_FAKES = 4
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


class BowtieTraining(Task):
    def __init__(
        self,
        bowtie: Bowtie,
        discriminator: Discriminator,
        student: Encoder,
        pool: Pool,
        objective: Objective,
        schedule: JointSchedule,
    ) -> None:
        super().__init__()
        self.bowtie, self.discriminator, self.student = bowtie, discriminator, student.requires_grad_(False)
        self.pool, self.objective, self.schedule = pool, objective, schedule
        self.generator = copy.deepcopy(bowtie.generator).requires_grad_(True)
        bowtie.generator.requires_grad_(False)
        # An episode has every class, but a step makes few fakes, so each class's latest are remembered.
        self.remembered = nn.Buffer(torch.zeros(len(pool.roster.counts), _REMEMBERED_FAKES, pool.features.shape[1]))
        self.has_cameras = bool(pool.views.known.any())

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        adversaries = [p for net in (self.generator, self.discriminator) for p in net.parameters() if p.requires_grad]
        heads = [*self.bowtie.head.parameters(), *self.bowtie.control.parameters()]
        groups: list[dict[str, Any]] = [
            {"params": adversaries, "betas": (0.0, 0.99)},
            {"params": heads, "lr": self.objective.recipe.head_learning_rate},
        ]
        return torch.optim.Adam(groups, learning_rate, fused=True)

    def learning_rate_factor(self, done: float) -> float:
        return min(1.0, done / 0.01, (1.05 - done) / 0.3)

    def forward(self, step: Step) -> Losses:
        schedule = self.schedule
        episode = self.pool.episode(self.objective.recipe.n_support, step.rng)
        batch = self.pool.batch(episode, schedule.batch_size, schedule.render_batch_size, step.rng, step.device)

        # Feedback 1: what the recogniser sees in a photo conditions the generator.
        embeddings = self.bowtie.head(batch.features).detach()
        noise = draw_noise(len(embeddings), step.rng).to(step.device)
        fakes = self.generator(to_latents(embeddings, noise), batch.rotations)
        # A fake and the picture that it answers get the same jitter.
        reals, shown = jitter(batch.images, step.rng.clone_state()), jitter(fakes, step.rng)
        real, fake = (Seen(images, self.discriminator.backbone(images)) for images in (reals, shown))

        # Feedback 2: what the generator makes joins the recogniser's support set.
        scored = slice(min(schedule.categorical_batch_size, batch.n_real, len(self.remembered)))
        fake_features, labels = self.student(shown[scored]), batch.labels[scored]
        self.remembered[labels, step.number % _REMEMBERED_FAKES] = fake_features.detach()

        losses = self._adversarial_losses(batch, real, fake, embeddings, noise)
        losses |= self._recognition_losses(episode, fake_features, labels, len(fakes))
        reconstruction = _reconstruction_loss(batch, real, fake)
        losses["reconstruction"] = self.objective.recipe.lambda_reconstruction * reconstruction
        return losses

    def _adversarial_losses(self, batch: Batch, real: Seen, fake: Seen, embeddings: Tensor, noise: Tensor) -> Losses:
        """L_GAN, as a hinge, and L_identity (eq. 1), as means over dimensions."""
        critic, count = self.discriminator, len(fake.images)
        maps = [torch.cat([x, y.detach()]) for x, y in zip(real.maps, fake.maps, strict=True)]
        with parametrize.cached():
            both = critic(torch.cat([real.images, fake.images.detach()]), maps, embeddings.repeat(2, 1))
        with frozen(critic):
            fooled = critic(fake.images, fake.maps, embeddings)

        # H learns classes and, given cameras, views from real pictures. Were it to learn them from fakes, as in
        # the paper, it and the generator could agree on a code that no one else sees.
        features = standardise(embeddings)
        if self.has_cameras:
            view_loss = _mean_where(batch.view_known, (both.rotations[:count] - batch.rotations).square())
        else:
            view_loss = F.mse_loss(both.rotations[count:], batch.rotations)
        encoder_loss = F.mse_loss(both.features[:count], features) + F.mse_loss(both.noise[count:], noise) / 4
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

    def _recognition_losses(self, episode: Episode, fake_features: Tensor, labels: Tensor, n_fakes: int) -> Losses:
        """L_rec (eq. 3) on real queries, and L_cat (eq. 4) on fakes against prototypes of real photos."""
        device, pool, head = labels.device, self.pool, self.bowtie.head
        support, present = pool.features[episode.support].to(device), (episode.support >= 0).to(device)
        queries = pool.query_features[episode.queries].to(device)
        synthetic = [self.remembered.clone(), *(features.to(device) for features in pool.support_renders)]

        def enrol(head: Head, extra: list[Tensor]) -> Tensor:
            weight = self.objective.recipe.synthetic_weight
            return prototypes(head(support) * present[..., None], [(weight, head(x)) for x in extra])

        def loss(embeddings: Tensor, classes: Tensor, labels: Tensor) -> Tensor:
            return F.cross_entropy(_LOGIT_SCALE * embeddings @ classes.T, labels)

        every_class = torch.arange(len(queries), device=device)
        with torch.autocast(device.type, enabled=False):
            with frozen(head):
                # A mean over all fakes, of which the unscored add nothing. Scaling the scored few up instead
                # would give their noisy gradients several times the size of the GAN's.
                categorical = loss(head(fake_features), enrol(head, []), labels) * len(labels) / n_fakes
            return {
                "recognition": loss(head(queries), enrol(head, synthetic), every_class),
                "control": loss(self.bowtie.control(queries), enrol(self.bowtie.control, []), every_class),
                "categorical": self.objective.lambda_cat * categorical,
            }

    def after_step(self, step: Step) -> None:
        share = 1 / (1 + _AVERAGED_SHARE * step.number)
        for average, live in zip(self.bowtie.generator.parameters(), self.generator.parameters(), strict=True):
            average.lerp_(live, share)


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
