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
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pictures import save_sheet
from pipeline_lib.core.randomness import stream
from pipeline_lib.synthesis import losses
from pipeline_lib.synthesis.batches import Batch, TrainingSet
from pipeline_lib.synthesis.bowtie import NOISE_WIDTH, Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.head import HeadSettings
from pipeline_lib.synthesis.params import JointSchedule, Method
from pipeline_lib.synthesis.protonet import ProtoNetTraining
from pipeline_lib.training.augment import diff_augment
from pipeline_lib.training.loop import Losses, Step, frozen
from pipeline_lib.training.replicas import parallel

_MEMORY_BANK_DEPTH = 4
_SNAPSHOTS, _SNAPSHOT_AZIMUTHS = 10, 6
_EMA_SHARE = 0.05
"""The kept generator is an exponential moving average (EMA) over about this share of the steps so far."""


@dataclass(frozen=True)
class Objective:
    lambda_id: float
    lambda_cat: float
    method: Method


class _CriticInput(NamedTuple):
    images: Tensor
    maps: list[Tensor]
    """What the discriminator's frozen backbone makes of the images."""


class BowtieTraining(ProtoNetTraining):
    def __init__(
        self,
        bowtie: Bowtie,
        discriminator: Discriminator,
        student: Callable[[Tensor], Tensor],
        data: TrainingSet,
        objective: Objective,
        schedule: JointSchedule,
    ) -> None:
        """`student` is a function, not a module, which keeps its frozen weights out of every checkpoint."""
        super().__init__(bowtie, data, objective.method)
        self.discriminator, self.student, self.objective, self.schedule = discriminator, student, objective, schedule
        self.generator = copy.deepcopy(bowtie.generator).requires_grad_(True)
        # An episode has every class, but a step makes few fakes, so the features of each class's latest are kept.
        self.memory_bank = nn.Buffer(torch.zeros(len(data.sampler.counts), _MEMORY_BANK_DEPTH, data.features.shape[1]))
        self.snapshots = nn.Buffer(data.images.new_zeros(_SNAPSHOTS, 2 * _SNAPSHOT_AZIMUTHS, *data.images.shape[1:]))
        self.has_cameras = bool(data.views.known.any())

    def parameter_groups(self) -> list[dict[str, Any]]:
        adversaries = [p for net in (self.generator, self.discriminator) for p in net.parameters() if p.requires_grad]
        return [{"params": adversaries, "betas": (0.0, 0.99)}, *super().parameter_groups()]

    def forward(self, step: Step) -> Losses:
        schedule, method = self.schedule, self.method
        episode = self.data.episode(method.n_support, step.rng)
        batch = self.data.batch(episode, schedule.batch_size, schedule.render_batch_size, step)

        # Feedback 1: what the recogniser sees in a photo conditions the generator.
        noise = step.put(self.bowtie.draw_noise(len(batch.features), step.rng))
        latents = self.bowtie.latents(batch.features, noise)
        fakes = parallel(self.generator, latents if method.shared_head else latents.detach(), batch.rotations)
        # A fake and the picture that it answers get the same augmentation.
        reals, shown = diff_augment(batch.images, step.rng.clone_state()), diff_augment(fakes, step.rng)
        real, fake = (_CriticInput(x, parallel(self.discriminator.backbone, x)) for x in (reals, shown))
        terms = self._adversarial_losses(batch, real, fake, latents.detach())
        terms["reconstruction"] = method.lambda_reconstruction * losses.reconstruction_loss(
            [fake.images, *fake.maps], [real.images, *real.maps], batch.masks, batch.view_known
        )

        # Feedback 2: what the generator makes joins the recogniser's support set.
        labels = batch.labels[: min(schedule.categorical_batch_size, batch.n_real, len(self.memory_bank))]
        turn, idle = divmod(step.number, schedule.categorical_interval)
        weight, categorical = self.objective.lambda_cat * len(labels) / len(fakes), fakes.new_zeros(())
        if not idle and (weight or method.synthetic_weight):
            seen = parallel(self.student, (shown if weight else shown.detach())[: len(labels)])
            self.memory_bank[labels, turn % _MEMORY_BANK_DEPTH] = seen.detach()
            with frozen(self.bowtie.head):
                logits = self.bowtie.head.logits(seen, self.shots(episode, step), {}, HeadSettings())
            categorical = losses.recognition_loss(logits, labels)
        # A mean over all fakes, of which the unscored add nothing. Scaling the scored few up instead
        # would give their noisy gradients several times the size of the GAN's.
        terms |= self.recognition_losses(episode, {"generated": self.memory_bank.clone()}, step)
        return terms | {"categorical": weight * categorical}

    def _adversarial_losses(self, batch: Batch, real: _CriticInput, fake: _CriticInput, latents: Tensor) -> Losses:
        """L_GAN and L_identity."""
        critic, count, conditional = self.discriminator, len(latents), self.bowtie.condition != "noise"
        features, noise = latents[:, :-NOISE_WIDTH], latents[:, -NOISE_WIDTH:]
        told = F.normalize(features) * conditional
        maps = [torch.cat([x, y.detach()]) for x, y in zip(real.maps, fake.maps, strict=True)]
        both = parallel(critic, torch.cat([real.images, fake.images.detach()]), maps, told.repeat(2, 1))
        with frozen(critic):
            fooled = parallel(critic, fake.images, fake.maps, told)

        # H learns classes and views from real pictures wherever those have them. Were it to learn them from
        # fakes, as in the paper, it and the generator could agree on a code that no one else sees.
        if self.has_cameras:
            encoder_view = losses.view_loss(both.rotations[:count], batch.rotations, batch.view_known)
        else:
            encoder_view = losses.view_loss(both.rotations[count:], batch.rotations)
        read = both.features[:count] if conditional else both.features[count:]
        encoder = losses.latent_loss(read, both.noise[count:], features, noise) + encoder_view
        generator = losses.latent_loss(fooled.features, fooled.noise, features, noise)
        generator = generator + losses.view_loss(fooled.rotations, batch.rotations)

        # Renders teach angles only: were they shown as real, the generator would learn their flat look.
        photos, fakes = [x[: batch.n_real] for x in both.logits], [x[count:] for x in both.logits]
        return {
            "gan_discriminator": losses.discriminator_loss(photos, fakes),
            "gan_generator": losses.generator_loss(fooled.logits),
            "identity_encoder": self.objective.lambda_id * encoder,
            "identity_generator": self.objective.lambda_id * generator,
        }

    def after_step(self, step: Step) -> None:
        share = 1 / (1 + _EMA_SHARE * step.number)
        torch._foreach_lerp_([*self.bowtie.generator.parameters()], [*self.generator.parameters()], share)

    def illustrate(self, compute: Compute, steps_done: int, out: Path) -> None:
        """Turntables of the same two latents, with a row for each tenth of the run so far."""
        row = (steps_done - 1) * _SNAPSHOTS // self.schedule.steps
        turned = self.bowtie.turn(compute, self.data.features[[0, -1]], _SNAPSHOT_AZIMUTHS, stream("snapshots"))
        self.snapshots[row].copy_(turned.flatten(0, 1))
        save_sheet(self.snapshots[: row + 1], out / "progress.png")


def joint_training(
    bowtie: Bowtie,
    discriminator: Discriminator | None,
    student: Callable[[Tensor], Tensor],
    data: TrainingSet,
    objective: Objective,
    schedule: JointSchedule,
) -> ProtoNetTraining:
    """Without a discriminator there is no generator to train, and the recogniser learns alone."""
    data = data.restricted(objective.method.cameras, objective.method.renders)
    if discriminator is None:
        return ProtoNetTraining(bowtie, data, objective.method)
    return BowtieTraining(bowtie, discriminator, student, data, objective, schedule)
