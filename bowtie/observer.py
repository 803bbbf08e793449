"""The pretrained backbone as `enroll` and `predict` use it: to find the object, and to describe it."""

from typing import Self

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from bowtie.finding import box_around, object_scores
from pipeline_lib.backbone import Backbone
from pipeline_lib.datasets.images import Box, crop
from pipeline_lib.pixels import to_unit
from pipeline_lib.recognition.transformer import feature_after, through, tokenise
from pipeline_lib.storage import Network

_MARGIN = 0.08


class Observer(Network):
    """Takes a glance at a small size, or a close look at a large one, with the same weights."""

    def __init__(self, backbone: str, glance_px: int, look_px: int, pretrained: bool = False) -> None:
        super().__init__(backbone=backbone, glance_px=glance_px, look_px=look_px)
        self.glance_px, self.look_px = glance_px, look_px
        self.backbone = Backbone(backbone, pretrained, look_px, num_classes=0, dynamic_img_size=True)

    @classmethod
    def default(cls) -> Self:
        return cls("timm/vit_small_patch14_dinov2.lvd142m", glance_px=168, look_px=308, pretrained=True)

    def forward(self, images: Tensor) -> Tensor:
        """The unit features [N, C] of 8-bit images."""
        net = self.backbone.net
        return F.normalize(feature_after(net, 0, tokenise(net, self.backbone.normalise(to_unit(images)))).float())

    def find(self, photo: Image.Image) -> tuple[Box, Tensor]:
        """The object's box, and the whole photo's unit feature [C], from one glance."""
        net, image = self.backbone.net, to_unit(crop(photo, None, self.glance_px)[None].to(self.device))
        last = net.blocks[-1]
        tokens = through(net.blocks[:-1], tokenise(net, self.backbone.normalise(image)))
        queries, keys, _ = last.attn.qkv(last.norm1(tokens[0])).unflatten(1, (3, last.attn.num_heads, -1)).unbind(1)
        attention = ((queries[:1] * keys).float().sum(-1) * last.attn.scale).softmax(0).mean(1).cpu()
        tokens = net.norm(through([last], tokens))[0].float().cpu()

        grid = net.patch_embed.dynamic_feat_size(image.shape[2:])
        patches, attention = (x[net.num_prefix_tokens :].unflatten(0, grid) for x in (tokens, attention))
        with torch.autocast("cpu", enabled=False):
            scores = object_scores(patches, attention)
        return box_around(scores, attention, photo.size, _MARGIN), F.normalize(tokens[0], dim=0)
