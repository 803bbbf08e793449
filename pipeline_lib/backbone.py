"""timm networks behind one interface: images from 0 to 1 in, at any size."""

from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from pipeline_lib.errors import BowtieError
from pipeline_lib.pixels import resize

_FBNET_SOURCES = {
    "fbnet/resnet10": "resnet18.tv_in1k",
    "fbnet/resnet18": "resnet18.tv_in1k",
    "fbnet/resnet34": "resnet34.tv_in1k",
    "fbnet/resnet50": "resnet50.tv_in1k",
}


class Backbone(nn.Module):
    """A frozen timm network with its own preprocessing. Its batch-norm statistics never move."""

    def __init__(
        self, name: str, pretrained: bool, input_px: int | None, interpolation: str = "bilinear", **options: Any
    ) -> None:
        """`input_px` of None is the size that the network was trained at."""
        super().__init__()
        try:
            self.net: Any = _create(name, pretrained, input_px, options)
        except Exception as error:  # timm and the hub client share no error type
            raise BowtieError(
                f"Cannot load the network {name!r}: {error}\n"
                "Check its name, and that huggingface.co can be reached for the first download."
            ) from error
        config: Any = self.net.pretrained_cfg
        self.input_px = input_px or config["input_size"][-1]
        self.interpolation = interpolation
        self.mean = nn.Buffer(torch.tensor(config["mean"])[:, None, None])
        self.std = nn.Buffer(torch.tensor(config["std"])[:, None, None])
        self.net.to(memory_format=torch.channels_last)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def normalise(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def preprocess(self, images: Tensor) -> Tensor:
        return resize(self.normalise(images), self.input_px, self.interpolation)

    def forward(self, images: Tensor) -> Any:
        return self.net(self.preprocess(images))


def _create(name: str, pretrained: bool, input_px: int | None, options: dict[str, Any]) -> nn.Module:
    source = _FBNET_SOURCES.get(name, name.removeprefix("timm/"))
    if input_px and getattr(timm.get_pretrained_cfg(source), "fixed_input_size", False):
        options = {"img_size": input_px, **options}
    net: Any = timm.create_model(source, pretrained=pretrained, **options)
    if name in _FBNET_SOURCES:
        # FBNet's stem for small photos is 5 x 5 without a stride. It starts as the 7 x 7 one, shrunk.
        stem = nn.Conv2d(3, net.conv1.out_channels, 5, padding=2, bias=False)
        stem.weight = nn.Parameter(resize(net.conv1.weight.detach(), 5) * 7**2 / 5**2)
        net.conv1 = stem
    if name == "fbnet/resnet10":
        for stage in (net.layer1, net.layer2, net.layer3, net.layer4):
            del stage[1:]
    return net
