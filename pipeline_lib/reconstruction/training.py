"""Training the mesh network on base photos."""

import math

import torch
from torch import Tensor, nn

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import resize, to_unit
from pipeline_lib.core.randomness import spread
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.fewshot.episodes import ClassSampler
from pipeline_lib.geometry.cameras import Cameras
from pipeline_lib.geometry.outline import Outline
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.geometry.silhouette import silhouette
from pipeline_lib.reconstruction import losses
from pipeline_lib.reconstruction.limbs import without_limbs
from pipeline_lib.reconstruction.metrics import measure_fit, window_images, window_points
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.reconstruction.params import MeshLossWeights
from pipeline_lib.training.loop import Losses, Step, Task
from pipeline_lib.training.replicas import parallel

_RENDER_PX = 48
_VALIDATED = 256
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
        is_held = torch.isin(structure.rows, data.meta_val)
        self.trainable, self.held_rows = (~is_held).nonzero()[:, 0], spread(structure.rows[is_held], _VALIDATED)
        self.classmates = ClassSampler(data.labels[structure.rows[self.trainable]])
        self.is_paired = nn.Buffer((data.keypoint_symmetry()[1] != 0) & ~network.is_limb, persistent=False)
        across = network.sphere.vertices[:, 0]
        self.left, self.middle = (nn.Buffer(x.nonzero()[:, 0]) for x in (across > 0.1, across.abs() <= 0.1))
        network.start_from(structure.shape)

    def forward(self, step: Step) -> Losses:
        """Each photo is explained by the shape that was predicted from another photo of its class."""

        def by_pair(pairs: Tensor, kept: Tensor) -> Losses:
            chosen = pairs.flatten()
            rows = self.structure.rows[chosen]
            fitted = Cameras(*(step.take(part, chosen) for part in vars(self.structure.cameras).values()))
            extents, keypoints = step.take(self.data.extents, rows), step.take(self.data.keypoints, rows)
            found = self.network(step.take(self.tokens, rows) * step.put(kept.flatten(0, 1)), extents, swapped=True)
            terms = (
                self._keypoint_losses(found, keypoints, fitted, step.take(self.structure.shape))
                | self._mask_losses(found, extents, to_unit(step.take(self.masks, rows)))
                | self._priors(found)
            )
            return {name: loss.view(-1, 2) for name, loss in terms.items()}

        first = torch.randint(len(self.trainable), (math.ceil(self.batch_size / 2),), generator=step.rng)
        pairs = self.trainable[torch.stack([first, self.classmates.classmates(first, step.rng)], dim=1)]
        # Cached tokens cannot be mirrored or recropped; dropping channels is the augmentation left.
        kept = torch.rand(len(pairs), 2, 1, self.tokens.shape[-1], generator=step.rng) > _TOKEN_DROPOUT
        terms = parallel(by_pair, pairs, kept) | {"assignment": losses.assignment_loss(self.network.assignment_logits)}
        return {name: getattr(self.weights, name) * loss.mean() for name, loss in terms.items()}

    def _keypoint_losses(self, found: Prediction, keypoints: Tensor, fitted: Cameras, shape: Tensor) -> Losses:
        """Hidden points are detected too, at the place where the rigid shape puts them."""
        network, visible = self.network, keypoints[..., 2]
        targets = fitted.project(shape)[..., :2].lerp(keypoints[..., :2], visible[..., None])

        def error(points: Tensor, hidden_weight: float = 0.0) -> Tensor:
            return losses.keypoint_loss(points[..., :2], targets, visible.clamp(min=hidden_weight))

        posed = found.cameras.project(network.keypoints(found.posed, found.limbs))
        aligned = found.cameras.detach().project(network.keypoints(found.vertices, found.limbs))
        normals = network.sphere.normals(found.cameras.detach().project(found.posed))
        facing = -(network.attachments.detach() @ normals)[..., 2]
        return {
            "keypoints": (error(posed) + error(aligned) / 2 + error(found.detections, _HIDDEN_KEYPOINT_WEIGHT)) / 2,
            "camera": losses.camera_loss(found.rotations, fitted.rotations),
            "visibility": losses.visibility_loss(facing, visible, self.is_paired),
        }

    def _mask_losses(self, found: Prediction, extents: Tensor, masks: Tensor) -> Losses:
        """The silhouette counts both before and after the alignment."""
        sphere, bodies = self.network.sphere, without_limbs(masks, found.detections, self.network.is_limb, extents)
        target = window_images(resize((bodies + masks) / 2, _RENDER_PX))[:, 0]  # a limb neither draws nor repels much
        meshes = (found.posed, found.cameras), (found.vertices, found.cameras.detach())
        drawn = [silhouette(window_points(*mesh, extents), sphere, target.shape[-1]) for mesh in meshes]
        placed = found.cameras.detach().project(found.vertices)
        weights, moves = Outline.of(bodies, extents).pulls(placed, sphere)
        return {
            "mask": (losses.mask_loss(drawn[0], target) + 2 * losses.mask_loss(drawn[1], target)) / 2,
            "outline": losses.outline_loss(placed[..., :2], moves, weights),
        }

    def _priors(self, found: Prediction) -> Losses:
        """Smoothing by the Laplacian shrinks whatever no silhouette holds out. Smoothing by its square does not."""
        laplacian, moves = self.network.sphere.laplacian, found.vertices - found.posed.detach()
        roughness = losses.smoothness_loss(laplacian(laplacian(found.shapes))), losses.smoothness_loss(laplacian(moves))
        return {
            "deformation": losses.deformation_loss(found.shapes, self.network.mean_shape),
            "folds": losses.fold_loss(self.network.sphere.face_normals(found.shapes), self.network.sphere.edge_faces),
            "pose": losses.deformation_loss(found.posed, found.shapes),
            "roundness": losses.roundness_loss(found.shapes[:, self.left], found.shapes[:, self.middle]),
            "smoothness": 2 * roughness[0] + roughness[1],
        }

    def validate(self, compute: Compute) -> float | None:
        if not len(self.held_rows):
            return None
        data = self.data

        def predict(rows: Tensor) -> Prediction:
            return self.network(self.tokens[rows].to(compute.device), data.extents[rows].to(compute.device))

        fit = measure_fit(predict, self.network, self.held_rows, data.extents, data.keypoints, self.masks)
        return (fit["pck10"] + fit["mask_iou"]) / 2
