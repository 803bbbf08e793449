"""The trained bowtie: the prototypical head P, and a generator that is conditioned on P's output."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import to_bytes
from pipeline_lib.core.storage import Network
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.geometry.views import Views
from pipeline_lib.synthesis.generator import Generator
from pipeline_lib.synthesis.head import Head

NOISE_WIDTH = 32


class Bowtie(Network):
    def __init__(
        self,
        feature_width: int,
        width: int,
        image_px: int,
        condition: str = "head",
        rule: str = "prototypes",
        context: bool = False,
    ) -> None:
        """The generator's `condition` is the output of the "head" or of the "student", or more "noise"."""
        super().__init__(
            feature_width=feature_width, width=width, image_px=image_px, condition=condition, rule=rule, context=context
        )
        self.condition = condition
        self.noise_width = NOISE_WIDTH + feature_width * (condition == "noise")
        self.generator = Generator(feature_width + NOISE_WIDTH, width, image_px)  # the EMA of the one that trains
        self.head = Head(feature_width, rule, context)
        # The same head, trained on the same episodes without synthetic images: what a gain is measured against.
        self.control = copy.deepcopy(self.head)

    def draw_noise(self, count: int, rng: torch.Generator) -> Tensor:
        return torch.randn(count, self.noise_width, generator=rng)

    def latents(self, features: Tensor, noise: Tensor) -> Tensor:
        """z = f (+) n, by concatenation, with f scaled so that its entries are as large as the noise's."""
        if self.condition == "noise":
            return noise
        embeddings = self.head(features) if self.condition == "head" else features
        return torch.cat([embeddings * math.sqrt(embeddings.shape[-1]), noise], dim=1)

    def imagine(self, features: Tensor, rotations: Tensor, noise: Tensor, style: Tensor | None = None) -> Tensor:
        """Images from 0 to 1 of what the student's `features` [N, D] describe, in the style of other features."""
        style_latents = None if style is None else self.latents(style, noise)
        return self.generator(self.latents(features, noise), rotations, style_latents)

    def generate(self, compute: Compute, features: Tensor, rotations: Tensor, rng: torch.Generator) -> Tensor:
        """`imagine` for any number of images, each with its own noise, as 8 bits."""
        return to_bytes(compute.map(self.imagine, features, rotations, self.draw_noise(len(features), rng)))

    def turn(self, compute: Compute, features: Tensor, azimuths: int, rng: torch.Generator) -> Tensor:
        """8-bit turntables [N, azimuths, 3, S, S], each with its noise held fixed."""
        rotations = angles_to_rotations(turntable_azimuths_deg(azimuths)).repeat(len(features), 1, 1)
        features, noise = (x.repeat_interleave(azimuths, 0) for x in (features, self.draw_noise(len(features), rng)))
        return to_bytes(compute.map(self.imagine, features, rotations, noise)).unflatten(0, (-1, azimuths))

    def encode_fakes(
        self,
        student: Callable[[Tensor], Tensor],
        features: Tensor,
        count: int,
        views: Views,
        compute: Compute,
        rng: torch.Generator,
    ) -> Tensor:
        """The student's features [N, count, D] of fakes made from each of `features` [N, D], at typical views."""
        repeated = features.repeat_interleave(count, dim=0)
        inputs = repeated, views.typical(len(repeated), rng), self.draw_noise(len(repeated), rng)
        return compute.map(lambda *x: student(self.imagine(*x)), *inputs, label="fakes").unflatten(0, (-1, count))
