"""The trained bowtie: the prototypical head P, and a generator that is conditioned on P's output."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.pixels import to_bytes
from pipeline_lib.storage import Network
from pipeline_lib.synthesis.generator import Generator
from pipeline_lib.training.compute import Compute

NOISE_WIDTH = 32


class Head(nn.Module):
    """P: the paper's three layers, as a residual that starts at zero so as to keep the student's metric."""

    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.Linear(width, width, bias=False)
        nn.init.zeros_(last.weight)
        self.layers = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.ReLU(), last
        )

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features + self.layers(features).float(), dim=-1)


class Bowtie(Network):
    def __init__(self, feature_width: int, width: int, image_px: int) -> None:
        super().__init__(feature_width=feature_width, width=width, image_px=image_px)
        self.generator = Generator(feature_width + NOISE_WIDTH, width, image_px)
        self.head = Head(feature_width)
        # The same head, trained on the same episodes without synthetic images: what a gain is measured against.
        self.control = copy.deepcopy(self.head)

    def imagine(self, features: Tensor, rotations: Tensor, noise: Tensor, style: Tensor | None = None) -> Tensor:
        """Images from 0 to 1 of what the student's `features` [N, D] describe, in the style of other features."""
        style_latents = None if style is None else to_latents(self.head(style), noise)
        return self.generator(to_latents(self.head(features), noise), rotations, style_latents)

    def paint(self, compute: Compute, features: Tensor, rotations: Tensor, noise: Tensor) -> Tensor:
        """`imagine` for any number of images, as 8 bits."""
        return to_bytes(compute.map(self.imagine, features, rotations, noise))


def draw_noise(count: int, rng: torch.Generator) -> Tensor:
    return torch.randn(count, NOISE_WIDTH, generator=rng)


def standardise(embeddings: Tensor) -> Tensor:
    """Unit vectors, scaled so that their entries are as large as the noise's."""
    return embeddings * math.sqrt(embeddings.shape[-1])


def to_latents(embeddings: Tensor, noise: Tensor) -> Tensor:
    """z = f (+) n, by concatenation."""
    return torch.cat([standardise(embeddings), noise], dim=1)
