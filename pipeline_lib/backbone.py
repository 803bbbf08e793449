"""timm networks behind one interface: images from 0 to 1 in, at any size."""

from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from pipeline_lib.errors import BowtieError
from pipeline_lib.pixels import resize


class Backbone(nn.Module):
    """A frozen timm network with its own preprocessing. Its batch-norm statistics never move."""

    def __init__(self, name: str, pretrained: bool, input_px: int | None, **options: Any) -> None:
        """`input_px` of None is the size that the network was trained at."""
        super().__init__()
        try:
            self.net: Any = timm.create_model(name.removeprefix("timm/"), pretrained=pretrained, **options)
        except Exception as error:  # timm and the hub client share no error type
            raise BowtieError(
                f"Cannot load the network {name!r}: {error}\n"
                "Check its name, and that huggingface.co can be reached for the first download."
            ) from error
        config: Any = self.net.pretrained_cfg
        self.input_px = input_px or config["input_size"][-1]
        self.mean = nn.Buffer(torch.tensor(config["mean"])[:, None, None])
        self.std = nn.Buffer(torch.tensor(config["std"])[:, None, None])
        self.net.to(memory_format=torch.channels_last)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def normalise(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def preprocess(self, images: Tensor) -> Tensor:
        return resize(self.normalise(images), self.input_px)

    def forward(self, images: Tensor) -> Any:
        return self.net(self.preprocess(images))
