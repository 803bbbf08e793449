"""Judges of a picture's class and azimuth. They learn from real photos only, and no generator loss passes them."""

from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.core.backbone import Backbone
from pipeline_lib.core.compute import LIGHT_BATCH, Compute
from pipeline_lib.core.labels import class_means, dense
from pipeline_lib.core.linear import fit_whitening
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.storage import Network
from pipeline_lib.evaluation.metrics import sectors
from pipeline_lib.geometry.cameras import azimuth_gaps_deg
from pipeline_lib.training.loop import Losses, Step, Task

_GRID = 4
_BINS = 36
_CLASS_WIDTH = 128


@dataclass(frozen=True)
class JudgeFeatures:
    """In float16."""

    pooled: Tensor
    """[N, C], for the class."""
    layouts: Tensor
    """[N, 4, 4, C], for the view."""


class Judges(Network):
    def __init__(self, backbone: str, input_px: int, n_way: int, pretrained: bool = False) -> None:
        super().__init__(backbone=backbone, input_px=input_px, n_way=n_way)
        self.backbone = Backbone(backbone, pretrained, input_px, features_only=True, out_indices=(-2, -1))
        layout_width, pooled_width = self.backbone.net.feature_info.channels()
        self.whitening = nn.Linear(pooled_width, min(_CLASS_WIDTH, pooled_width))
        self.prototypes = nn.Buffer(torch.zeros(n_way, self.whitening.out_features))
        self.view_head = nn.Sequential(
            nn.LayerNorm(layout_width),
            nn.Linear(layout_width, 48),
            nn.GELU(),
            nn.Flatten(),
            nn.Linear(48 * _GRID**2, 256),
            nn.GELU(),
            nn.Linear(256, _BINS),
        )

    def encode(self, images: Tensor, compute: Compute, label: str, into: Path | None = None) -> JudgeFeatures:
        """What the frozen backbone sees in 8-bit images."""

        def look(batch: Tensor) -> Tensor:
            middle, last = self.backbone(to_unit(batch))
            layout = F.adaptive_avg_pool2d(middle.float(), _GRID).permute(0, 2, 3, 1)
            return torch.cat([last.float().mean((2, 3)), layout.flatten(1)], dim=1).half()

        self.backbone.to(compute.device)
        width = self.whitening.in_features
        seen = compute.map(look, images, label=label, into=into, cpu_batch=LIGHT_BATCH)
        return JudgeFeatures(seen[:, :width], seen[:, width:].unflatten(1, (_GRID, _GRID, -1)))

    @torch.no_grad()
    def learn_classes(self, base: Tensor, base_labels: Tensor, novel: Tensor, novel_labels: Tensor) -> None:
        """From pooled features."""
        fit_whitening(self.whitening, base.float(), base_labels)
        self.prototypes.copy_(F.normalize(class_means(self._embed(novel), dense(novel_labels))))

    @torch.no_grad()
    def class_scores(self, pooled: Tensor) -> Tensor:
        """[N, novel classes]"""
        return self._embed(pooled) @ self.prototypes.T

    def _embed(self, pooled: Tensor) -> Tensor:
        return F.normalize(self.whitening(pooled.float()))

    def azimuths_deg(self, layouts: Tensor, compute: Compute, rows: Tensor | None = None) -> Tensor:
        """The circular mean of the likeliest bins. A plain mean would put a toss-up between two views between them."""
        head = self.view_head.to(compute.device)
        logits = compute.exact().map(lambda batch: head(batch.float()), layouts, rows=rows, cpu_batch=LIGHT_BATCH)
        probabilities = logits.softmax(1)
        bins = _bin_centres_deg()
        near = azimuth_gaps_deg(bins, bins[probabilities.argmax(1), None]) <= 45
        directions = (probabilities * near).to(torch.cfloat) @ torch.exp(1j * torch.deg2rad(bins))
        return torch.rad2deg(directions.angle()) % 360


def _bin_centres_deg() -> Tensor:
    return torch.arange(_BINS) * 360 / _BINS


class ViewJudgeTraining(Task):
    """Sectors are drawn equally often, or the judge would never answer "from behind"."""

    def __init__(self, judges: Judges, layouts: Tensor, rows: Tensor, azimuths_deg: Tensor, batch_size: int) -> None:
        """`layouts` are every photo's, and `azimuths_deg` belong to the `rows` of them."""
        super().__init__()
        self.head, self.layouts, self.rows, self.batch_size = judges.view_head, layouts, rows, batch_size
        self.targets = (-(azimuth_gaps_deg(_bin_centres_deg(), azimuths_deg[:, None]) / 15).square() / 2).softmax(1)
        sector = sectors(azimuths_deg)
        self.odds = 1 / sector.bincount()[sector]

    def forward(self, step: Step) -> Losses:
        chosen = torch.multinomial(self.odds, self.batch_size, replacement=True, generator=step.rng)
        kept = torch.rand(len(chosen), 1, 1, self.layouts.shape[-1], generator=step.rng) > 0.3
        layouts = step.take(self.layouts, self.rows[chosen]).float() * step.put(kept)
        return {"azimuth": F.cross_entropy(self.head(layouts), step.take(self.targets, chosen))}
