"""Training the mesh network on base photos."""

import torch
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import resize, to_unit
from pipeline_lib.core.randomness import sample
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import Cameras
from pipeline_lib.geometry.outline import Outline
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.geometry.silhouette import silhouette
from pipeline_lib.reconstruction import losses
from pipeline_lib.reconstruction.metrics import measure_fit, window_images, window_points
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.reconstruction.params import MeshLossWeights
from pipeline_lib.training.loop import Losses, Step, Task
from pipeline_lib.training.replicas import parallel

_RENDER_PX = 48
_TOKEN_DROPOUT = 0.15
_HIDDEN_KEYPOINT_WEIGHT = 0.1


class MeshTraining(Task):
    def __init__(
        self,
        network: MeshNetwork,
        data: Prepared,
        tokens: Tensor,
        masks: Tensor,
        structure: Structure,
        weights: MeshLossWeights,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.network, self.data, self.tokens, self.masks = network, data, tokens, masks
        self.structure, self.weights, self.batch_size = structure, weights, batch_size
        held = torch.isin(structure.rows, data.supervised_val)
        self.trainable, self.held_rows = (~held).nonzero()[:, 0], structure.rows[held]
        network.start_from(structure.shape)

    def forward(self, step: Step) -> Losses:
        def by_photo(chosen: Tensor, kept: Tensor) -> Losses:
            rows = self.structure.rows[chosen]
            fitted = Cameras(*(step.take(part, chosen) for part in vars(self.structure.cameras).values()))
            extents, shape = step.take(self.data.extents, rows), step.take(self.structure.shape)
            found = self.network(step.take(self.tokens, rows) * step.put(kept), extents)
            return (
                self._keypoint_losses(found, step.take(self.data.keypoints, rows), fitted, shape)
                | self._mask_losses(found, extents, to_unit(step.take(self.masks, rows)))
                | self._priors(found)
            )

        chosen = sample(self.trainable, self.batch_size, step.rng)
        # Cached tokens cannot be mirrored or recropped; dropping channels is the augmentation left.
        kept = torch.rand(len(chosen), 1, self.tokens.shape[-1], generator=step.rng) > _TOKEN_DROPOUT
        terms = parallel(by_photo, chosen, kept) | {
            "assignment": losses.assignment_loss(self.network.assignment_logits)
        }
        return {name: getattr(self.weights, name) * loss.mean() for name, loss in terms.items()}

    def _keypoint_losses(self, found: Prediction, keypoints: Tensor, fitted: Cameras, shape: Tensor) -> Losses:
        """Hidden points count a little, at the place where the rigid shape puts them."""
        visible = keypoints[..., 2]
        targets = fitted.project(shape)[..., :2].lerp(keypoints[..., :2], visible[..., None])

        def error(points: Tensor) -> Tensor:
            return losses.keypoint_loss(points[..., :2], targets, visible.clamp(min=_HIDDEN_KEYPOINT_WEIGHT))

        # CMR projects with the fitted camera alone. Using the predicted one too trains what is deployed.
        on_mesh = (error(found.cameras.project(found.keypoints)) + error(fitted.project(found.keypoints))) / 2
        return {
            "keypoints": (on_mesh + error(found.detections)) / 2,
            "camera": losses.camera_loss(found.cameras.rotations, fitted.rotations),
        }

    def _mask_losses(self, found: Prediction, extents: Tensor, masks: Tensor) -> Losses:
        sphere, target = self.network.sphere, window_images(resize(masks, _RENDER_PX))[:, 0]
        drawn = silhouette(window_points(found.vertices, found.cameras, extents), sphere, target.shape[-1])
        placed = found.cameras.project(found.vertices)
        weights, moves = Outline.of(masks, extents).pulls(placed, sphere)
        return {
            "mask": losses.mask_loss(drawn, target),
            "outline": losses.outline_loss(placed[..., :2], moves, weights),
        }

    def _priors(self, found: Prediction) -> Losses:
        return {
            "deformation": losses.deformation_loss(found.vertices, self.network.mean_shape),
            "smoothness": losses.smoothness_loss(self.network.sphere.laplacian(found.vertices)),
        }

    def validate(self, compute: Compute) -> float | None:
        if not len(self.held_rows):
            return None
        data = self.data
        fit = measure_fit(self.network, compute, self.held_rows, self.tokens, data.extents, data.keypoints, self.masks)
        return (fit["pck10"] + fit["mask_iou"]) / 2
