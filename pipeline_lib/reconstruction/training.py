"""CMR's losses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import Cameras
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.geometry.silhouette import silhouette
from pipeline_lib.params import MeshLosses
from pipeline_lib.pixels import look_up, resize, to_unit
from pipeline_lib.randomness import sample
from pipeline_lib.reconstruction.fit import measure_fit, window_images, window_points
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Losses, Step, Task

_RENDER_PX = 32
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
        rows, fitted = self.structure.rows[chosen], self.structure.cameras[chosen].to(step.device)
        # Cached tokens cannot be mirrored or recropped; dropping channels is the augmentation left.
        kept = torch.rand(len(rows), 1, self.tokens.shape[-1], generator=step.rng) > _TOKEN_DROPOUT
        extents = self.data.extents[rows].to(step.device)
        found = self.network(self.tokens[rows].to(step.device) * kept.to(step.device), extents)
        photos, masks = (resize(to_unit(x[rows].to(step.device)), _RENDER_PX) for x in (self.data.low, self.masks))
        losses = (
            self._keypoint_losses(found, self.data.keypoints[rows].to(step.device), fitted)
            | self._render_losses(found, extents, photos, masks)
            | self._priors(found)
        )
        return {name: getattr(self.weights, name) * loss for name, loss in losses.items()}

    def _keypoint_losses(self, found: Prediction, keypoints: Tensor, fitted: Cameras) -> Losses:
        """Hidden points count a little, at the place where the rigid shape puts them."""
        visible = keypoints[..., 2]
        targets = fitted.project(self.structure.shape.to(keypoints))[..., :2].lerp(
            keypoints[..., :2], visible[..., None]
        )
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

    def _render_losses(self, found: Prediction, extents: Tensor, photos: Tensor, masks: Tensor) -> Losses:
        sphere = self.network.sphere
        target = window_images(masks)
        points = window_points(found.vertices, found.cameras, extents)
        face_ids = rasterise(points, sphere.faces, target.shape[-1])

        # As in CMR, colour does not move the geometry, and the flow is kept inside the mask.
        colours = look_up(photos, interpolate(found.flow, points.detach(), sphere.faces, face_ids))
        shared = target * (face_ids >= 0)[:, None]
        outside = 1 - F.grid_sample(F.avg_pool2d(masks, 5, 1, 2), found.flow[:, None], align_corners=False)
        return {
            "mask": F.mse_loss(silhouette(points, sphere, face_ids), target[:, 0]),
            "texture": (shared * (colours - window_images(photos)).abs()).mean() / shared.mean().clamp(min=1e-3)
            + outside.square().mean() / 2,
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
