"""Completing a texture, once, on the surface: what the photo does not show is predicted from what it does."""

import torch
from torch import Tensor, nn

from pipeline_lib.core.inpainting import borrow_detail
from pipeline_lib.core.layers import UNet
from pipeline_lib.core.pixels import fill, resize, to_bytes, to_unit
from pipeline_lib.core.storage import Network
from pipeline_lib.reconstruction.losses import completion_loss
from pipeline_lib.training.loop import Losses, Step, Task
from pipeline_lib.training.replicas import parallel

CHART_PX = 32
"""The network's. Finer detail is borrowed from what is shown."""
_DETAIL_CELLS, _MOST_DETAIL = 20, 0.1
_PLACE_WIDTH = 4


class CompletionNetwork(Network):
    def __init__(self, width: int) -> None:
        super().__init__(width=width)
        self.places = nn.Parameter(torch.randn(1, _PLACE_WIDTH, CHART_PX, CHART_PX) / 4)
        self.summarise = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(4 * 16, 4 * width), nn.GELU())
        self.unet = UNet(4 + _PLACE_WIDTH, 3, width, 4 * width)

    def forward(self, charts: Tensor, shown: Tensor) -> Tensor:
        """Whole charts [N, 3, 32, 32], from those whose colours hold where they are `shown` [N, 1, 32, 32]."""
        filled = fill(charts, shown)
        inputs = torch.cat([4 * filled - 2, shown], dim=1)
        places = self.places.expand(len(charts), -1, -1, -1)
        return filled + self.unet(torch.cat([inputs, places], dim=1), self.summarise(inputs)) / 4


def complete(charts: Tensor, shown: Tensor, network: CompletionNetwork | None) -> Tensor:
    """At any size. Without a network, the colours that are shown spread over the rest."""
    coarse = shrink(charts, shown)
    guessed = resize((network or fill)(*coarse), charts.shape[-1], "bicubic")
    return (guessed.lerp(charts, shown) + borrow_detail(charts, shown, _DETAIL_CELLS, _MOST_DETAIL)).clamp(0, 1)


def shrink(charts: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
    share = resize(shown, CHART_PX)
    return resize(charts * shown, CHART_PX) / share.clamp(min=1e-3), share


def training_charts(charts: Tensor, shown: Tensor) -> Tensor:
    """8-bit [N, 4, 32, 32]: the colours, and how far each is shown."""
    return to_bytes(torch.cat(shrink(charts, shown), dim=1)).cpu()


class CompletionTraining(Task):
    """A photo's chart loses what another photo's camera would not have shown, and the network puts it back."""

    def __init__(self, network: CompletionNetwork, charts: Tensor, batch_size: int) -> None:
        super().__init__()
        self.network, self.charts, self.batch_size = network, charts, batch_size
        # Photos that show what few others do teach the most.
        shown = to_unit(charts[:, 3]).flatten(1)
        self.odds = (shown @ (1 / (shown.mean(0) + 0.02))).square()

    def forward(self, step: Step) -> Losses:
        def error(charts: Tensor, others: Tensor) -> Tensor:
            colours, shown = to_unit(charts).split(3, dim=1)
            kept = shown * to_unit(others[:, 3:])
            return completion_loss(self.network(colours, kept), colours, shown - kept)

        chosen = torch.multinomial(self.odds, self.batch_size, replacement=True, generator=step.rng)
        others = torch.randint(len(self.charts), (self.batch_size,), generator=step.rng)
        return {"completion": parallel(error, step.take(self.charts, chosen), step.take(self.charts, others)).mean()}
