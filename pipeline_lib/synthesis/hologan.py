"""HoloGAN's generator: 3D features, a rigid rotation, a projection, and AdaIN throughout (FBNet 3.2.1)."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.core.layers import AdaIN, Upsampler


def rotate_volume(volume: Tensor, rotations: Tensor) -> Tensor:
    """Turn features [N, C, z, y, x] from the object's frame into each camera's."""
    with torch.autocast(volume.device.type, enabled=False):
        grid = F.affine_grid(F.pad(rotations.mT, (0, 1)), list(volume.shape), align_corners=False)
        return F.grid_sample(volume.float(), grid, align_corners=False)


class HoloGANGenerator(nn.Module):
    is_guided = False
    noise_width = 32

    def __init__(self, latent_width: int, width: int, image_px: int) -> None:
        """`width` is the number of channels at full resolution."""
        super().__init__()
        style_width, side = 8 * width, 8
        cube_width, volume_width = 4 * width, 2 * width
        self.mapping = nn.Sequential(nn.Linear(latent_width, style_width), nn.LeakyReLU(0.2))
        self.cube = nn.Parameter(torch.randn(1, cube_width, side // 2, side // 2, side // 2))
        self.cube_style = AdaIN(style_width, cube_width)
        self.grow = nn.ConvTranspose3d(cube_width, volume_width, 4, 2, 1, bias=False)
        self.volume_style = AdaIN(style_width, volume_width)

        levels = int(math.log2(image_px / side))
        widths = [width * min(2**level, 8) for level in range(levels, -1, -1)]
        self.project = nn.Sequential(
            nn.Conv2d(volume_width * side, widths[0], 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(widths[0], widths[0], 3, padding=1),
            nn.LeakyReLU(0.2),
        )
        self.upsamplers = nn.ModuleList(Upsampler(a, b) for a, b in pairwise(widths))
        self.image_styles = nn.ModuleList(AdaIN(style_width, channels) for channels in widths[1:])
        self.to_rgb = nn.Conv2d(width, 3, 3, padding=1)

    def forward(
        self, latents: Tensor, rotations: Tensor, guides: Tensor | None = None, style_latents: Tensor | None = None
    ) -> Tensor:
        """Images [N, 3, S, S] from 0 to 1. `style_latents` drive the 2D layers instead (FBNet figure 5)."""
        style = self.mapping(latents)
        volume = self.cube_style(self.cube.expand(len(latents), -1, -1, -1, -1), style)
        volume = rotate_volume(self.volume_style(self.grow(volume), style), rotations)
        features = self.project(volume.flatten(1, 2).contiguous(memory_format=torch.channels_last))
        if style_latents is not None:
            style = self.mapping(style_latents)
        for layer, adain in zip(self.upsamplers, self.image_styles, strict=True):
            features = adain(layer(features), style)
        return (2 * self.to_rgb(features).float()).sigmoid()
