"""What a user would write without Bowtie: a plain timm loop over whole photos, stretched to 224 px."""

from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from pipeline_lib.core.backbone import Backbone
from pipeline_lib.core.compute import Compute

NETWORKS = {
    "DINOv2-S": "timm/vit_small_patch14_dinov2.lvd142m",
    "DINOv2-B": "timm/vit_base_patch14_reg4_dinov2.lvd142m",
    "SigLIP 2": "timm/ViT-B-16-SigLIP2",
}
SIZE_PX, BATCH = 224, 16


def plain_timm(backbone: Backbone) -> nn.Module:
    """The same transformer, of timm's own layers."""
    net = timm.create_model(**backbone.architecture, img_size=backbone.input_px, num_classes=0)
    net.load_state_dict(backbone.net.state_dict())
    return net.eval()


class TimmLoop:
    def __init__(self, name: str, compute: Compute) -> None:
        """Bowtie only finds the weights. The network and its preprocessing are timm's own."""
        backbone = Backbone(NETWORKS[name], True, SIZE_PX, num_classes=0)
        self.net, self.compute = plain_timm(backbone).to(compute.device), compute
        config = timm.data.resolve_model_data_config(backbone.net)
        self.transform = timm.data.create_transform(
            **config | {"input_size": (3, SIZE_PX, SIZE_PX), "crop_pct": 1.0, "crop_mode": "squash"}
        )

    @torch.no_grad()
    def __call__(self, paths: list[Path]) -> Tensor:
        """Unit features [N, D]."""
        features, device = [], self.compute.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.compute.bfloat16):
            for first in range(0, len(paths), BATCH):
                images = [self.transform(Image.open(path).convert("RGB")) for path in paths[first : first + BATCH]]
                features.append(self.net(torch.stack(images).to(device)).float().cpu())
        return F.normalize(torch.cat(features))
