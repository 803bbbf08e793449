"""The trained bowtie: the prototypical head P, and a generator that is conditioned on P's output."""

import copy
import math

import torch
from torch import Tensor

from pipeline_lib.core.storage import Network
from pipeline_lib.synthesis.guided import GuidedGenerator
from pipeline_lib.synthesis.head import Head
from pipeline_lib.synthesis.hologan import HoloGANGenerator

GENERATORS: dict[str, type[GuidedGenerator | HoloGANGenerator]] = {
    "guided": GuidedGenerator,
    "hologan": HoloGANGenerator,
}


class Bowtie(Network):
    def __init__(
        self,
        feature_width: int,
        width: int,
        image_px: int,
        condition: str = "head",
        rule: str = "prototypes",
        context: bool = False,
        architecture: str = "hologan",
    ) -> None:
        """The generator's `condition` is the output of the "head" or of the "student", or more "noise"."""
        super().__init__(
            feature_width=feature_width,
            width=width,
            image_px=image_px,
            condition=condition,
            rule=rule,
            context=context,
            architecture=architecture,
        )
        kind, self.condition = GENERATORS[architecture], condition
        self.noise_width = kind.noise_width + feature_width * (condition == "noise")
        self.generator = kind(feature_width + kind.noise_width, width, image_px)  # the EMA of the one that trains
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

    def imagine(
        self, features: Tensor, rotations: Tensor, noise: Tensor, guides: Tensor | None, style: Tensor | None = None
    ) -> Tensor:
        """Images of what the student's `features` [N, D] describe, in the style of other features."""
        style_latents = None if style is None else self.latents(style, noise)
        return self.generator(self.latents(features, noise), rotations, guides, style_latents)
