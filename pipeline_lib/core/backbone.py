"""timm networks behind one interface: images from 0 to 1 in, at any size."""

import json
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.hub import download
from pipeline_lib.core.pixels import resize
from pipeline_lib.core.storage import load_tensors, unnest
from pipeline_lib.core.transformer import has_plain_blocks, widen

_FBNET_SOURCES = {
    "fbnet/resnet10": "resnet18.tv_in1k",
    "fbnet/resnet18": "resnet18.tv_in1k",
    "fbnet/resnet34": "resnet34.tv_in1k",
    "fbnet/resnet50": "resnet50.tv_in1k",
}
OPEN_CLIP_TOWERS = {"timm/ViT-B-16-SigLIP2": "vit_base_patch16_siglip_224"}
"""Hub repositories in open_clip's layout, with the timm architecture of each one's image tower."""
OPEN_CLIP_WEIGHTS = "open_clip_model.safetensors"

Architecture = dict[str, Any]
"""What `timm.create_model` needs to build a network without asking the hub."""


class Backbone(nn.Module):
    """A frozen timm network with its own preprocessing. Its batch-norm statistics never move."""

    def __init__(
        self,
        name: str,
        pretrained: bool,
        input_px: int | None,
        interpolation: str = "bilinear",
        architecture: Architecture | None = None,
        **options: Any,
    ) -> None:
        """`input_px` of None is the size that the network was trained at."""
        super().__init__()
        self.name = name = canonical_name(name)
        try:
            self.architecture = architecture or _find_architecture(name)
            self.net: Any = _create(name, self.architecture, pretrained, input_px, options)
        except BowtieError:
            raise
        except Exception as error:  # timm has no error type of its own
            raise BowtieError(f"Cannot load the network {name!r}: {error}\nName a timm model.") from error
        config: Any = self.net.pretrained_cfg
        self.input_px: int = input_px or config["input_size"][-1]
        self.interpolation = interpolation
        self.mean = nn.Buffer(torch.tensor(config["mean"])[:, None, None])
        self.std = nn.Buffer(torch.tensor(config["std"])[:, None, None])
        if has_plain_blocks(self.net):
            widen(self.net)
        self.net.to(memory_format=torch.channels_last)
        self.requires_grad_(False).eval()

    @property
    def width(self) -> int:
        """Of the pooled feature."""
        return getattr(self.net, "head_hidden_size", self.net.num_features)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def normalise(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def preprocess(self, images: Tensor) -> Tensor:
        return resize(self.normalise(images), self.input_px, self.interpolation)

    def forward(self, images: Tensor) -> Any:
        return self.net(self.preprocess(images))

    def require_usable(self) -> None:
        """For a network that a user has just chosen: it must take images of its size, and see all of each."""
        for layer in self.net.modules():
            if isinstance(layer, timm.layers.PatchEmbed) and self.input_px % (patch := layer.patch_size[0]):
                below = self.input_px // patch * patch
                raise BowtieError(
                    f"{self.name} cuts a photo into patches of {patch} px, so at {self.input_px} px it would lose "
                    f"the edge; set input_px to {below or 2 * patch} or {below + patch}"
                )
        try:
            with torch.no_grad():
                self(torch.zeros(1, 3, self.input_px, self.input_px))
        except Exception as error:  # each architecture objects in its own way
            raise BowtieError(
                f"{self.name} does not take photos of {self.input_px} px ({error}); change input_px or the backbone"
            ) from error


def canonical_name(name: str) -> str:
    """timm's own repositories are named without the hub's prefix."""
    repository = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if f"timm/{repository}" in OPEN_CLIP_TOWERS:
        return f"timm/{repository}"
    return repository


def usual_size_px(name: str) -> int | None:
    """None for the size that the network was trained at. DINOv2's 518 px costs six times what its usual 224 does."""
    return 224 if "dinov2" in name else None


def _find_architecture(name: str) -> Architecture:
    source = _FBNET_SOURCES.get(name) or OPEN_CLIP_TOWERS.get(name) or name.removeprefix("timm/")
    if "/" not in source:
        return {"model_name": source}
    config = json.loads(download(name, "config.json").read_bytes())
    usual = {key: config["pretrained_cfg"][key] for key in ("input_size", "mean", "std")}
    usual["num_classes"] = config["num_classes"]
    return {"model_name": config["architecture"], "pretrained_cfg_overlay": usual, **config.get("model_args", {})}


def _create(name: str, architecture: Architecture, pretrained: bool, input_px: int | None, options: Any) -> nn.Module:
    options = architecture | options
    if not timm.is_model(options["model_name"]):
        raise ValueError("timm has no such model")
    config: Any = timm.get_pretrained_cfg(options["model_name"])
    if input_px and getattr(config, "fixed_input_size", False):
        options["img_size"] = input_px
    if pretrained:
        options["pretrained_cfg_overlay"] = options.get("pretrained_cfg_overlay", {}) | _weights(name, config)
    net: Any = timm.create_model(pretrained=pretrained, **options)
    if name in _FBNET_SOURCES:
        # FBNet's stem for small photos is 5 x 5 without a stride. It starts as the 7 x 7 one, shrunk.
        stem = nn.Conv2d(3, net.conv1.out_channels, 5, padding=2, bias=False)
        stem.weight = nn.Parameter(resize(net.conv1.weight.detach(), 5) * 7**2 / 5**2)
        net.conv1 = stem
    if name == "fbnet/resnet10":
        for stage in (net.layer1, net.layer2, net.layer3, net.layer4):
            del stage[1:]
    return net


def _weights(name: str, config: Any) -> dict[str, Any]:
    """Where timm is to load from. Left to itself, it would fall back on a pickle."""
    if name in OPEN_CLIP_TOWERS:
        return {"state_dict": unnest("visual.trunk", load_tensors(download(name, OPEN_CLIP_WEIGHTS)), ".")}
    own_repository = "/" in name and not name.startswith(("timm/", "fbnet/"))
    if not (repository := name if own_repository else getattr(config, "hf_hub_id", None)):
        raise ValueError("it has no published weights on the hub")
    return {"state_dict": load_tensors(download(repository, "model.safetensors"))}
