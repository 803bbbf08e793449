"""The feature network F of FBNet: any timm network, frozen or with its last blocks trained."""

import math
from typing import Any, Self

import torch
import torch.nn.functional as F
from timm.models import group_parameters
from torch import Tensor, nn

from pipeline_lib.core.backbone import Architecture, Backbone, usual_size_px
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.storage import Network
from pipeline_lib.core.transformer import class_attention, feature_after, has_plain_blocks, is_plain, through, tokenise
from pipeline_lib.recognition.params import EncoderSize


class Encoder(Network):
    """images -> `pooled` -> `embed` -> unit features.

    `trunk` gives tokens that can be cached, and shared with the mask and mesh networks. In a plain vision
    transformer they are the input of the first tuned block, so that training can start from the cache.
    In any other network they are the last feature map, and training starts from pixels.
    """

    def __init__(
        self,
        backbone: str,
        input_px: int | None,
        tuned_blocks: int | str = 0,
        feature_width: int | None = None,
        interpolation: str = "bilinear",
        any_size: bool = False,
        architecture: Architecture | None = None,
        pretrained: bool = False,
    ) -> None:
        """Without a `feature_width` there is no projection. With `any_size`, a transformer takes images as they are."""
        options = {"dynamic_img_size": True} if any_size else {}
        network = Backbone(backbone, pretrained, input_px, interpolation, architecture, num_classes=0, **options)
        super().__init__(
            backbone=network.name,
            input_px=network.input_px,
            tuned_blocks=tuned_blocks,
            feature_width=feature_width,
            interpolation=interpolation,
            any_size=any_size,
            architecture=network.architecture,
        )
        self.backbone, net, width = network, network.net, network.width
        if feature_width and feature_width > width:
            raise BowtieError(f"feature_width must not exceed {width}, the width of {backbone}")
        self.projection: Any = nn.Linear(width, feature_width) if feature_width else nn.Identity()

        self.frozen_blocks: int | None = None
        """Those before the tokens, if the network can go on from its tokens."""
        if isinstance(tuned_blocks, str):
            net.requires_grad_(True)
        elif tuned_blocks:
            groups = [] if is_plain(net) else group_parameters(net, net.group_matcher(coarse=False), return_values=True)
            blocks = [groups[key] for key in sorted(groups)] or [list(block.parameters()) for block in net.blocks]
            if tuned_blocks > len(blocks):
                raise BowtieError(f"{backbone} has {len(blocks)} blocks; lower tuned_blocks, or set it to all")
            nn.ParameterList(parameter for block in blocks[-tuned_blocks:] for parameter in block).requires_grad_(True)
            self.frozen_blocks = len(blocks) - tuned_blocks if is_plain(net) else None

    @classmethod
    def create(cls, size: EncoderSize, feature_width: int, pretrained: bool) -> Self:
        pretrained = pretrained and not size.from_scratch
        encoder = cls(size.backbone, size.input_px, size.tuned_blocks, feature_width, "bicubic", pretrained=pretrained)
        encoder.backbone.require_usable()
        return encoder

    @classmethod
    def frozen(cls, backbone: str, pretrained: bool) -> Self:
        """With no layer that learns, and no projection."""
        encoder = cls(backbone, usual_size_px(backbone), interpolation="bicubic", pretrained=pretrained)
        encoder.backbone.require_usable()
        return encoder

    @property
    def keeps_float32(self) -> list[nn.Module]:
        """The layers that `Compute.for_inference` leaves as they are."""
        return [self.projection]

    @property
    def has_frozen_trunk(self) -> bool:
        """Whether training leaves the tokens as they are, so that `pool` can go on from cached ones."""
        return self.frozen_blocks is not None

    def train(self, mode: bool = True) -> Self:
        """Only the batch norms that learn follow their batches."""
        super().train(mode)
        for layer in self.backbone.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.weight.requires_grad:
                layer.train(mode)
        return self

    def _preprocess(self, images: Tensor) -> Tensor:
        return self.backbone.normalise(images) if self.config["any_size"] else self.backbone.preprocess(images)

    def trunk(self, images: Tensor) -> Tensor:
        """Images [N, 3, H, W] from 0 to 1, to tokens [N, T, C]."""
        net, images = self.backbone.net, self._preprocess(images)
        if self.has_frozen_trunk:
            return through(net.blocks[: self.frozen_blocks], tokenise(net, images))
        return self._as_tokens(net.forward_features(images))

    def _as_tokens(self, last: Tensor) -> Tensor:
        channels_first = last.dim() == 4 and getattr(self.backbone.net, "output_fmt", "NCHW") != "NHWC"
        return (last.movedim(1, -1) if channels_first else last).flatten(1, -2)

    def cacheable_tokens(self, photos: Tensor) -> Tensor:
        """The tokens of 8-bit photos, in float16."""
        return self.trunk(to_unit(photos)).half()

    def pooled(self, images: Tensor) -> Tensor:
        """The backbone's own feature [N, C]."""
        net, images = self.backbone.net, self._preprocess(images)
        return feature_after(net, 0, tokenise(net, images)) if has_plain_blocks(net) else net(images)

    def pool(self, inputs: Tensor) -> Tensor:
        """`pooled`, of 8-bit photos [N, 3, H, W] or of their cached tokens [N, T, C]. Both give the same feature."""
        if self.frozen_blocks is None:
            return self.pooled(to_unit(inputs))
        tokens = inputs if inputs.dim() == 3 else self.cacheable_tokens(inputs)
        return feature_after(self.backbone.net, self.frozen_blocks, tokens.float())

    def embed(self, pooled: Tensor) -> Tensor:
        with torch.autocast(pooled.device.type, enabled=False):
            return F.normalize(self.projection(pooled.float()), dim=-1)

    def forward(self, images: Tensor) -> Tensor:
        return self.embed(self.pooled(images))

    def encode(self, inputs: Tensor) -> Tensor:
        """The features of 8-bit photos, or of their cached tokens."""
        return self.embed(self.pool(inputs))

    def patches(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of 8-bit photos: the last layer's patches [N, G, G, C], their saliency [N, G, G], and `pooled`.

        Saliency is the class token's attention or, in a network without one, the length of a patch's feature.
        """
        net, images = self.backbone.net, self._preprocess(to_unit(photos))
        if is_plain(net):
            tokens = through(net.blocks[:-1], tokenise(net, images))
            saliency = class_attention(net.blocks[-1], net.blocks[-1].norm1(tokens)).mean(1)
            tokens = last = net.norm(through(net.blocks[-1:], tokens))
        else:
            tokens = self._as_tokens(last := net.forward_features(images))
            saliency = tokens.norm(dim=-1)
        grid = math.isqrt(tokens.shape[1])
        patches, saliency = (x[:, -(grid**2) :].unflatten(1, (grid, grid)) for x in (tokens, saliency))
        return patches, saliency, net.forward_head(last)
