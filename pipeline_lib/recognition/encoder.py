"""The feature network F of FBNet: any timm network, of which the last blocks are trained."""

from typing import Self

import torch.nn.functional as F
from timm.models import group_parameters
from torch import Tensor, nn

from pipeline_lib.backbone import Backbone
from pipeline_lib.errors import BowtieError
from pipeline_lib.params import EncoderSize
from pipeline_lib.pixels import to_unit
from pipeline_lib.recognition.transformer import feature_after, is_plain, through, tokenise
from pipeline_lib.storage import Network


class Encoder(Network):
    """images -> `pooled` -> `embed` -> unit features.

    `trunk` gives tokens that can be cached, and shared with the mask and mesh networks. In a plain vision
    transformer they are the input of the first tuned block, so that training can start from the cache.
    In any other network they are the last feature map, and training starts from pixels.
    """

    def __init__(
        self,
        backbone: str,
        input_px: int,
        tuned_blocks: int | str,
        feature_width: int,
        interpolation: str = "bilinear",
        pretrained: bool = False,
    ) -> None:
        super().__init__(
            backbone=backbone,
            input_px=input_px,
            tuned_blocks=tuned_blocks,
            feature_width=feature_width,
            interpolation=interpolation,
        )
        self.backbone = Backbone(backbone, pretrained, input_px, interpolation, num_classes=0)
        net = self.backbone.net
        width = getattr(net, "head_hidden_size", net.num_features)
        if feature_width > width:
            raise BowtieError(f"feature_width must not exceed {width}, the width of {backbone}")
        self.projection = nn.Linear(width, feature_width)

        self.frozen_blocks: int | None = None
        """Those before the tokens, if the network can go on from its tokens."""
        if isinstance(tuned_blocks, str):
            net.requires_grad_(True)
            return
        groups = [] if is_plain(net) else group_parameters(net, net.group_matcher(coarse=False), return_values=True)
        blocks = [groups[key] for key in sorted(groups)] or [list(block.parameters()) for block in net.blocks]
        if tuned_blocks > len(blocks):
            raise BowtieError(f"{backbone} has {len(blocks)} blocks; lower tuned_blocks, or set it to all")
        nn.ParameterList(parameter for block in blocks[-tuned_blocks:] for parameter in block).requires_grad_(True)
        if is_plain(net):
            self.frozen_blocks = len(blocks) - tuned_blocks

    @classmethod
    def create(cls, size: EncoderSize, feature_width: int, pretrained: bool) -> Self:
        pretrained = pretrained and not size.from_scratch
        return cls(size.backbone, size.input_px, size.tuned_blocks, feature_width, "bicubic", pretrained)

    @property
    def resumable(self) -> bool:
        """Whether the trunk is frozen, and `pool` can go on from its tokens."""
        return self.frozen_blocks is not None

    def train(self, mode: bool = True) -> Self:
        """Only the batch norms that learn follow their batches."""
        super().train(mode)
        for layer in self.backbone.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.weight.requires_grad:
                layer.train(mode)
        return self

    def trunk(self, images: Tensor) -> Tensor:
        """Images [N, 3, H, W] from 0 to 1, to tokens [N, T, C]."""
        net, images = self.backbone.net, self.backbone.preprocess(images)
        if self.resumable:
            return through(net.blocks[: self.frozen_blocks], tokenise(net, images))
        last = net.forward_features(images)
        channels_first = last.dim() == 4 and getattr(net, "output_fmt", "NCHW") != "NHWC"
        return (last.movedim(1, -1) if channels_first else last).flatten(1, -2)

    def pool(self, tokens: Tensor) -> Tensor:
        """`pooled`, from the tokens of a resumable network."""
        assert self.frozen_blocks is not None
        return feature_after(self.backbone.net, self.frozen_blocks, tokens.float())

    def pooled(self, images: Tensor) -> Tensor:
        """The backbone's own feature [N, C]."""
        return self.pool(self.trunk(images)) if self.resumable else self.backbone(images)

    def pool_cached(self, cached: Tensor) -> Tensor:
        """`pooled`, from cached tokens [N, T, C] or from 8-bit images [N, 3, H, W]."""
        return self.pool(cached) if cached.dim() == 3 else self.pooled(to_unit(cached))

    def embed(self, pooled: Tensor) -> Tensor:
        return F.normalize(self.projection(pooled).float(), dim=-1)

    def forward(self, images: Tensor) -> Tensor:
        return self.embed(self.pooled(images))

    def describe(self, cached: Tensor) -> Tensor:
        """The features of 8-bit images, or of cached tokens."""
        return self.embed(self.pool_cached(cached))
