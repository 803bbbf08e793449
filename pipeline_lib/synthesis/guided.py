"""A generator that is guided by the photo's own mesh: it retouches the render, and paints what no photo gave."""

import torch
from torch import Tensor, nn

from pipeline_lib.core.layers import UNet
from pipeline_lib.reconstruction.renders import GUIDE_CHANNELS


class GuidedGenerator(nn.Module):
    is_guided = True
    noise_width = 0
    """The photo settles which individual it is, so there is nothing to leave to chance."""

    def __init__(self, latent_width: int, width: int, image_px: int) -> None:
        super().__init__()
        self.mapping = nn.Sequential(nn.Linear(latent_width, 4 * width), nn.LeakyReLU(0.2))
        self.view = nn.Sequential(nn.Flatten(), nn.Linear(9, width), nn.LeakyReLU(0.2))
        self.unet = UNet(GUIDE_CHANNELS, 3, width, 5 * width)

    def forward(
        self, latents: Tensor, rotations: Tensor, guides: Tensor | None = None, style_latents: Tensor | None = None
    ) -> Tensor:
        """Images [N, 3, S, S], from about 0 to 1. Colours come with the `guides`, so a style replaces the latents."""
        assert guides is not None
        code = self.mapping(latents if style_latents is None else style_latents)
        style = torch.cat([code / 2, self.view(3 * rotations)], dim=1)
        return guides[:, :3] + self.unet(4 * guides - 2, style) / 4
