"""The network whose features FID, KID and IS are computed from."""

import torch
from torch import Tensor, nn
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from pipeline_lib.core.backbone import Backbone
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.storage import Network

STANDARD = "torch-fidelity"
"""The network of published FID figures. Scores from a timm network do not compare with those."""


class FidNetwork(Network):
    def __init__(self, name: str, input_px: int | None = None, pretrained: bool = False) -> None:
        super().__init__(name=name, input_px=input_px)
        self.net: nn.Module
        if name == STANDARD:
            self.width = 2048
            try:
                self.net = FeatureExtractorInceptionV3(name, ["2048", "logits_unbiased"])
            except OSError as error:
                raise BowtieError(
                    f"Cannot download {name}'s weights ({error}); set fid_network to a timm model"
                ) from error
        else:
            self.net = Backbone(name, pretrained, input_px)
            self.width = self.net.width

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled features and the logits of 8-bit images."""
        if not isinstance(self.net, Backbone):
            return self.net(images)
        timm_net = self.net.net
        pooled = timm_net.forward_head(timm_net.forward_features(self.net.preprocess(to_unit(images))), pre_logits=True)
        return pooled, timm_net.get_classifier()(pooled)

    def measure(self, images: Tensor, compute: Compute, label: str) -> dict[str, Tensor]:
        """The standard network runs in float32 whatever the precision, as it did for published figures."""
        compute = compute if isinstance(self.net, Backbone) else compute.exact()
        self.to(compute.device)
        both = compute.map(lambda batch: torch.cat(self(batch), dim=1), images, label=label)
        return {"features": both[:, : self.width], "logits": both[:, self.width :]}
