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
from pipeline_lib.core.pixels import to_bytes
from pipeline_lib.core.randomness import stream
from pipeline_lib.synthesis import losses
from pipeline_lib.synthesis.batches import Batch, TrainingSet
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.head import HeadSettings
from pipeline_lib.synthesis.params import JointSchedule, Method
from pipeline_lib.synthesis.protonet import ProtoNetTraining
from pipeline_lib.training.augment import diff_augment
from pipeline_lib.training.loop import Losses, Step, frozen
from pipeline_lib.training.replicas import parallel

_MEMORY_BANK_DEPTH = 4
_SNAPSHOTS, _SNAPSHOT_FAKES = 10, 12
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
        self.snapshots = nn.Buffer(data.images.new_zeros(_SNAPSHOTS, _SNAPSHOT_FAKES, *data.images.shape[1:]))
        self.has_cameras = bool(data.views.known.any())

    def parameter_groups(self) -> list[dict[str, Any]]:
        adversaries = [p for net in (self.generator, self.discriminator) for p in net.parameters() if p.requires_grad]
        return [{"params": adversaries, "betas": (0.0, 0.99)}, *super().parameter_groups()]

    def forward(self, step: Step) -> Losses:
        schedule, method = self.schedule, self.method
        episode = self.data.episode(method.n_support, step.rng)
        guided = self.generator.is_guided
        batch = self.data.batch(episode, schedule.batch_size, schedule.render_batch_size, guided, step)
        targets = batch.targets

        # Feedback 1: what the recogniser sees in a photo conditions the generator.
        noise = step.put(self.bowtie.draw_noise(len(targets.features), step.rng))
        latents = self.bowtie.latents(targets.features, noise)
        inputs = latents if method.shared_head else latents.detach(), targets.rotations
        fakes = parallel(self.generator, *inputs, *([] if batch.guides is None else [batch.guides]))

        # A fake and the picture that it answers get the same augmentation.
        reals, wanted = (diff_augment(x.images, step.rng.clone_state()) for x in (batch.reals, targets))
        shown, count = diff_augment(fakes, step.rng), len(fakes)
        maps = parallel(self.discriminator.backbone, torch.cat([reals, wanted[batch.n_photos :]]))
        real = _CriticInput(reals, [x[:count] for x in maps])
        fake = _CriticInput(shown, parallel(self.discriminator.backbone, shown))
        terms = self._adversarial_losses(batch, real, fake, latents.detach())

        wanted_maps = [torch.cat([x[: batch.n_photos], x[count:]]) for x in maps]
        is_photo = torch.arange(count, device=step.device) < batch.n_photos
        trust = targets.view_known * torch.where(is_photo, 1, method.render_weight)
        terms["reconstruction"] = method.lambda_reconstruction * losses.reconstruction_loss(
            [fake.images, *fake.maps], [wanted, *wanted_maps], targets.masks, trust
        )

        # Feedback 2: what the generator makes joins the recogniser's support set.
        # Only some fakes of some steps are scored, so those steps stand for the others too.
        scored = slice(-schedule.categorical_batch_size, None)
        turn, idle = divmod(step.number, schedule.categorical_interval)
        weight, categorical = self.objective.lambda_cat * schedule.categorical_interval, fakes.new_zeros(())
        if not idle and (weight or method.synthetic_weight):
            seen = parallel(self.student, (shown if weight else shown.detach())[scored])
            self.memory_bank[targets.labels[scored], turn % _MEMORY_BANK_DEPTH] = seen.detach()
            with frozen(self.bowtie.head):
                logits = self.bowtie.head.logits(seen, self.shots(episode, step), {}, HeadSettings())
            categorical = losses.recognition_loss(logits, targets.labels[scored])
        terms |= self.recognition_losses(episode, {"generated": self.memory_bank.clone()}, step)
        return terms | {"categorical": weight * categorical}

    def _adversarial_losses(self, batch: Batch, real: _CriticInput, fake: _CriticInput, latents: Tensor) -> Losses:
        """L_GAN and L_identity."""
        critic, count, conditional = self.discriminator, len(latents), self.bowtie.condition != "noise"
        features, noise = latents.tensor_split([batch.reals.features.shape[1]], dim=1)
        with torch.no_grad():
            real_latents = self.bowtie.latents(batch.reals.features, noise) if conditional else latents
            real_features = real_latents[:, : features.shape[1]]
        real_views, views = batch.reals.rotations, batch.targets.rotations
        # D is told what each picture should show: which class and, if that is known, from where.
        told = torch.cat(
            [
                F.normalize(torch.cat([real_features, features])) * conditional,
                torch.cat([real_views, views]).flatten(1) * self.has_cameras / 2,
            ],
            dim=1,
        )
        maps = [torch.cat([x, y.detach()]) for x, y in zip(real.maps, fake.maps, strict=True)]
        both = parallel(critic, torch.cat([real.images, fake.images.detach()]), maps, told)
        with frozen(critic):
            fooled = parallel(critic, fake.images, fake.maps, told[count:])

        # H learns classes and views from real photos wherever those have them. Were it to learn them from
        # fakes, as in the paper, it and the generator could agree on a code that no one else sees.
        if self.has_cameras:
            encoder = losses.view_loss(both.rotations[:count], real_views, batch.reals.view_known)
        else:
            encoder = losses.view_loss(both.rotations[count:], views)
        read, meant = (both.features[:count], real_features) if conditional else (both.features[count:], features)
        encoder = encoder + losses.latent_loss(read, both.noise[count:], meant, noise)
        generator = losses.latent_loss(fooled.features, fooled.noise, features, noise)
        generator = generator + losses.view_loss(fooled.rotations, views)
        if self.generator.is_guided:  # to be easier to read than a photo, it would have to paint for H
            generator = (generator - encoder.detach()).relu()

        return {
            "gan_discriminator": losses.discriminator_loss(*zip(*(x.split(count) for x in both.logits), strict=True)),
            "gan_generator": losses.generator_loss(fooled.logits),
            "identity_encoder": self.objective.lambda_id * encoder,
            "identity_generator": self.objective.lambda_id * generator,
        }

    def after_step(self, step: Step) -> None:
        share = 1 / (1 + _EMA_SHARE * step.number)
        torch._foreach_lerp_([*self.bowtie.generator.parameters()], [*self.generator.parameters()], share)

    def illustrate(self, compute: Compute, steps_done: int, out: Path) -> None:
        """The same few fakes, with a row for each tenth of the run so far."""
        row, step = (steps_done - 1) * _SNAPSHOTS // self.schedule.steps, Step(0, stream("snapshots"), compute.device)
        episode = self.data.episode(self.method.n_support, step.rng)
        batch = self.data.batch(episode, _SNAPSHOT_FAKES, _SNAPSHOT_FAKES, self.generator.is_guided, step)
        noise = step.put(self.bowtie.draw_noise(len(batch.targets.features), step.rng))
        with torch.no_grad(), compute.autocast():
            fakes = self.bowtie.imagine(batch.targets.features, batch.targets.rotations, noise, batch.guides)
        self.snapshots[row] = to_bytes(fakes[-_SNAPSHOT_FAKES:])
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
