"""The discriminator D, and the identity encoder H that shares its layers (FBNet eq. 1)."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.core.backbone import Backbone
from pipeline_lib.core.storage import Network
from pipeline_lib.synthesis.spectral import Spectral


class DiscriminatorOutput(NamedTuple):
    logits: list[Tensor]
    """[N, positions] from each head. Positive means real."""
    features: Tensor
    noise: Tensor
    rotations: Tensor
    """H's estimates of the generator's three inputs."""


class Discriminator(Network):
    """Its own four convolutions, and two small heads on a frozen network, which make short runs converge."""

    def __init__(
        self,
        backbone: str,
        width: int,
        image_px: int,
        feature_width: int,
        noise_width: int,
        pretrained: bool = False,
    ) -> None:
        super().__init__(
            backbone=backbone,
            width=width,
            image_px=image_px,
            feature_width=feature_width,
            noise_width=noise_width,
        )
        self.backbone = Backbone(backbone, pretrained, image_px, features_only=True, out_indices=(2, 3))
        widths = [3, *(width * min(2**level, 8) for level in range(int(math.log2(image_px / 4))))]
        self.own = nn.Sequential(*(_layer(a, b, 4, stride=2) for a, b in pairwise(widths)))
        self.borrowed = nn.ModuleList(_layer(c, 4 * width, 3) for c in self.backbone.net.feature_info.channels())
        self.patches = nn.ModuleList(Spectral(nn.Conv2d(4 * width, 1, 3, padding=1)) for _ in self.borrowed)
        self.hidden = nn.Sequential(Spectral(nn.Linear(16 * (widths[-1] + 4 * width), 256)), nn.LeakyReLU(0.2))
        self.whole = Spectral(nn.Linear(256, 1))
        self.condition = Spectral(nn.Linear(feature_width + 9, 256, bias=False))
        self.identity = nn.Linear(256, feature_width + noise_width + 9)
        self.splits = [feature_width, noise_width, 9]

    def forward(self, images: Tensor, maps: list[Tensor], told: Tensor) -> DiscriminatorOutput:
        """`maps` are the backbone's, of the same images; `told` [N, D + 9] has the features and rotations to expect."""
        own = self.own((2 * images - 1).contiguous(memory_format=torch.channels_last))
        borrowed = [layer(x) for layer, x in zip(self.borrowed, maps, strict=True)]
        hidden = self.hidden(torch.cat([_pool(own), _pool(borrowed[-1])], dim=1))
        whole = self.whole(hidden) + (hidden * self.condition(told)).sum(1, keepdim=True)
        patches = [layer(x).flatten(1) for layer, x in zip(self.patches, borrowed, strict=True)]
        seen, noise, rotations = self.identity(hidden).float().split(self.splits, dim=1)
        return DiscriminatorOutput([x.float() for x in (whole, *patches)], seen, noise, rotations.reshape(-1, 3, 3))


def _pool(maps: Tensor) -> Tensor:
    return (maps if maps.shape[-1] == 4 else F.adaptive_avg_pool2d(maps, 4)).flatten(1)


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(Spectral(nn.Conv2d(inputs, outputs, kernel, stride, 1)), nn.LeakyReLU(0.2))
