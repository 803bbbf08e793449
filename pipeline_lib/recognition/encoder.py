"""The feature network F of FBNet: a vision transformer, of which only the last blocks are trained."""

from typing import Self

import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from pipeline_lib.backbone import Backbone
from pipeline_lib.errors import BowtieError
from pipeline_lib.params import EncoderSize
from pipeline_lib.pixels import to_unit
from pipeline_lib.storage import Network


class Encoder(Network):
    """images -> `trunk` -> tokens -> `pool` -> `embed` -> unit features.

    The trunk is frozen, so its tokens can be cached and shared with the mask and mesh networks.
    """

    def __init__(
        self, backbone: str, input_px: int, tuned_blocks: int, feature_width: int, pretrained: bool = False
    ) -> None:
        super().__init__(backbone=backbone, input_px=input_px, tuned_blocks=tuned_blocks, feature_width=feature_width)
        self.backbone = Backbone(backbone, pretrained, input_px, num_classes=0, img_size=input_px)
        net = self.backbone.net
        if not isinstance(net, VisionTransformer) or tuned_blocks > len(net.blocks):
            raise BowtieError(f"{backbone} is not a plain vision transformer of {tuned_blocks} blocks or more")
        if feature_width > net.num_features:
            raise BowtieError(f"feature_width must not exceed {net.num_features}, the width of {backbone}")
        self.frozen_blocks = len(net.blocks) - tuned_blocks
        net.blocks[self.frozen_blocks :].requires_grad_(True)
        self.projection = nn.Linear(net.num_features, feature_width)

    @classmethod
    def create(cls, size: EncoderSize, feature_width: int, pretrained: bool) -> Self:
        return cls(size.backbone, size.input_px, size.tuned_blocks, feature_width, pretrained)

    @property
    def token_shape(self) -> tuple[int, int]:
        net = self.backbone.net
        return net.num_prefix_tokens + net.patch_embed.num_patches, net.num_features

    def trunk(self, images: Tensor) -> Tensor:
        """Images [N, 3, H, W] from 0 to 1, to tokens [N, T, C]."""
        net = self.backbone.net
        tokens = net.norm_pre(net._pos_embed(net.patch_embed(self.backbone.preprocess(images))))
        return net.blocks[: self.frozen_blocks](tokens)

    def pool(self, tokens: Tensor) -> Tensor:
        """The backbone's own feature [N, C]."""
        net = self.backbone.net
        return net.forward_head(net.norm(net.blocks[self.frozen_blocks :](tokens.float())))

    def embed(self, pooled: Tensor) -> Tensor:
        return F.normalize(self.projection(pooled).float(), dim=-1)

    def top(self, tokens: Tensor) -> Tensor:
        return self.embed(self.pool(tokens))

    def forward(self, images: Tensor) -> Tensor:
        return self.top(self.trunk(images))

    def describe(self, photos: Tensor) -> Tensor:
        """The features of 8-bit images."""
        return self(to_unit(photos))
