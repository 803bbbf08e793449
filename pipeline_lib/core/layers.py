"""Layers of the networks that make pictures."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Upsampler(nn.Conv2d):
    """Doubling by nearest neighbours and then a 3 x 3 convolution, as one transposed one with 4/9 of the work."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        padded = F.pad(self.weight.flip(2, 3).permute(2, 3, 0, 1), [0] * 4 + [1] * 4)
        rows = padded[1:] + padded[:-1]
        merged = (rows[:, 1:] + rows[:, :-1]).permute(3, 2, 0, 1)
        return F.conv_transpose2d(features, merged.contiguous(memory_format=torch.channels_last), stride=2, padding=1)


class AdaIN(nn.Module):
    """Instance normalisation whose scale and shift come from the style, then the activation."""

    def __init__(self, style_width: int, channels: int) -> None:
        super().__init__()
        self.affine = nn.Linear(style_width, 2 * channels)

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        # Written out, because torch's own norms are several times slower on channels-last features. Each row of
        # pixels is one vector: across a few channels alone, a CPU's vector instructions would stay half empty.
        scale, shift = self.affine(style).chunk(2, dim=1)
        last = features.movedim(1, -1)
        rows, width = last.flatten(-2).flatten(1, -2), last.shape[-2]

        def mean(values: Tensor) -> Tensor:
            return values.sum(1).unflatten(1, (width, -1)).sum(1) / (rows.shape[1] * width)

        def along_row(by_channel: Tensor) -> Tensor:
            return by_channel[:, None].repeat(1, 1, width)

        centred = rows + along_row(-mean(rows))
        gain = (1 + scale) * (mean(centred * centred) + 1e-5).rsqrt()
        styled = torch.addcmul(along_row(shift), centred, along_row(gain))
        return F.leaky_relu(styled, 0.2, inplace=True).view(last.shape).movedim(-1, 1)


class UNet(nn.Module):
    """Each layer is modulated by a style. Its output starts at zero, so that it can learn a residual."""

    def __init__(self, inputs: int, outputs: int, width: int, style_width: int, levels: int = 3) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(levels + 1)]
        self.first = nn.Sequential(nn.Conv2d(inputs, width, 3, padding=1), nn.LeakyReLU(0.2))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 4, 2, 1, bias=False) for a, b in pairwise(widths))
        self.across = nn.ModuleList(nn.Conv2d(a, a, 3, padding=1, bias=False) for a in widths[:0:-1])
        self.up = nn.ModuleList(Upsampler(a, b) for a, b in pairwise(widths[::-1]))
        self.down_styles, self.across_styles, self.up_styles = (
            nn.ModuleList(AdaIN(style_width, channels) for channels in some)
            for some in (widths[1:], widths[:0:-1], widths[-2::-1])
        )
        self.last = nn.Conv2d(width, outputs, 3, padding=1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor, style: Tensor) -> Tensor:
        skips = [self.first(images.contiguous(memory_format=torch.channels_last))]
        for layer, adain in zip(self.down, self.down_styles, strict=True):
            skips.append(adain(layer(skips[-1]), style))
        features = skips.pop()
        for across, first, up, second in zip(self.across, self.across_styles, self.up, self.up_styles, strict=True):
            features = second(up(first(across(features), style)), style) + skips.pop()
        return self.last(features).float()
