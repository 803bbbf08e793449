"""CMR's losses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import Cameras
from pipeline_lib.geometry.outline import Outline
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.geometry.silhouette import silhouette
from pipeline_lib.params import MeshLosses
from pipeline_lib.pixels import resize, to_unit
from pipeline_lib.randomness import sample
from pipeline_lib.reconstruction.fit import measure_fit, window_images, window_points
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Losses, Step, Task

_RENDER_PX = 48
_TOKEN_DROPOUT = 0.15


class MeshTraining(Task):
    def __init__(
        self,
        network: MeshNetwork,
        data: Prepared,
        tokens: Tensor,
        masks: Tensor,
        structure: Structure,
        weights: MeshLosses,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.network, self.data, self.tokens, self.masks = network, data, tokens, masks
        self.structure, self.weights, self.batch_size = structure, weights, batch_size
        held = torch.isin(structure.rows, data.held_photos)
        self.trainable, self.held_rows = (~held).nonzero()[:, 0], structure.rows[held]
        network.start_from(structure.shape)

    def forward(self, step: Step) -> Losses:
        chosen = sample(self.trainable, self.batch_size, step.rng)
        rows = self.structure.rows[chosen]
        fitted = Cameras(*(step.take(part, chosen) for part in vars(self.structure.cameras).values()))
        # Cached tokens cannot be mirrored or recropped; dropping channels is the augmentation left.
        kept = torch.rand(len(rows), 1, self.tokens.shape[-1], generator=step.rng) > _TOKEN_DROPOUT
        extents, shape = step.take(self.data.extents, rows), step.take(self.structure.shape)
        found = self.network(step.take(self.tokens, rows) * step.put(kept), extents)
        losses = (
            self._keypoint_losses(found, step.take(self.data.keypoints, rows), fitted, shape)
            | self._mask_losses(found, extents, to_unit(step.take(self.masks, rows)))
            | self._priors(found)
        )
        return {name: getattr(self.weights, name) * loss for name, loss in losses.items()}

    def _keypoint_losses(self, found: Prediction, keypoints: Tensor, fitted: Cameras, shape: Tensor) -> Losses:
        """Hidden points count a little, at the place where the rigid shape puts them."""
        visible = keypoints[..., 2]
        targets = fitted.project(shape)[..., :2].lerp(keypoints[..., :2], visible[..., None])
        weights = visible.clamp(min=0.1)

        def error(points: Tensor) -> Tensor:
            distances = ((points[..., :2] - targets).square().sum(-1) + 1e-4).sqrt()
            return (weights * distances).sum() / weights.sum()

        # CMR projects with the fitted camera alone. Using the predicted one too trains what is deployed.
        on_mesh = (error(found.cameras.project(found.keypoints)) + error(fitted.project(found.keypoints))) / 2
        return {
            "keypoints": (on_mesh + error(found.detections)) / 2,
            "camera": (found.cameras.rotations - fitted.rotations).abs().mean(),
        }

    def _mask_losses(self, found: Prediction, extents: Tensor, masks: Tensor) -> Losses:
        sphere, target = self.network.sphere, window_images(resize(masks, _RENDER_PX))[:, 0]
        drawn = silhouette(window_points(found.vertices, found.cameras, extents), sphere, target.shape[-1])

        placed = found.cameras.project(found.vertices)
        weights, moves = Outline.of(masks, extents).pulls(placed, sphere)
        gaps = placed[..., :2] - (placed[..., :2].detach() + moves / weights.clamp(min=1e-6))
        return {
            "mask": F.mse_loss(drawn, target),
            "outline": (weights[..., 0] * gaps.norm(dim=-1)).sum() / weights.sum().clamp(min=1),
        }

    def _priors(self, found: Prediction) -> Losses:
        network = self.network
        logits = network.assignment_logits
        return {
            "deformation": (found.vertices - network.mean_shape).norm(dim=-1).mean(),
            # CMR's mean length lets a keypoint pull out one long spike; the root mean square does not.
            "smoothness": network.sphere.laplacian(found.vertices).square().sum(-1).mean().sqrt(),
            "assignment": -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean(),
        }

    def validate(self, compute: Compute) -> float | None:
        if not len(self.held_rows):
            return None
        data = self.data
        fit = measure_fit(self.network, compute, self.held_rows, self.tokens, data.extents, data.keypoints, self.masks)
        return (fit["pck10"] + fit["mask_iou"]) / 2
