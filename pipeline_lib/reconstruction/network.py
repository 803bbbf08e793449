"""CMR's mesh predictor (Kanazawa et al. 2018; Imaginary 3D section 3.2), on the trunk's cached tokens."""

from dataclasses import dataclass

import torch
from scipy.spatial import ConvexHull
from torch import Tensor, nn

from pipeline_lib.core.pixels import pixel_centres
from pipeline_lib.core.storage import Network
from pipeline_lib.geometry.cameras import Cameras, rows_to_rotations
from pipeline_lib.geometry.sphere import Sphere, symmetrise
from pipeline_lib.reconstruction.patches import to_patches

_HANDLE_REACH = 0.15
"""How far, on the unit sphere, one handle of the deformation pulls."""


@dataclass(frozen=True)
class Prediction:
    vertices: Tensor
    """[N, V, 3], in the object frame."""
    keypoints: Tensor
    """[N, K, 3], on the mesh."""
    cameras: Cameras
    detections: Tensor
    """[N, K, 2]: where the keypoints are seen, in the box frame."""


class MeshNetwork(Network):
    def __init__(self, token_width: int, width: int, n_keypoints: int, subdivisions: int) -> None:
        super().__init__(token_width=token_width, width=width, n_keypoints=n_keypoints, subdivisions=subdivisions)
        self.sphere = Sphere(subdivisions)
        vertices, code_width = self.sphere.vertices, 4 * width
        self.free_mean_shape = nn.Parameter(vertices.clone())
        self.assignment_logits = nn.Parameter(torch.zeros(n_keypoints, len(vertices)))
        # Vertices follow a coarser sphere of handles, so a deformation cannot grow a spike.
        distances = torch.cdist(vertices, Sphere(subdivisions - 1).vertices)
        self.handle_weights = nn.Buffer((-(distances / _HANDLE_REACH).square() / 2).softmax(1))

        self.reduce = nn.Linear(token_width + 2, width)
        self.context = nn.ModuleList(_convolution(width, width, dilation=dilation) for dilation in (1, 2))
        self.heatmaps = nn.Conv2d(width, n_keypoints, 1)
        self.summarise = nn.Sequential(
            _convolution(width, width, stride=2),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(16 * width, width),
        )
        self.code = nn.Sequential(
            nn.Linear(width + 2 * n_keypoints + 2, code_width),
            nn.LayerNorm(code_width),
            nn.GELU(),
            nn.Linear(code_width, code_width),
            nn.GELU(),
        )
        self.rotation = nn.Linear(code_width, 6)
        self.deformation = nn.Linear(code_width, 3 * distances.shape[1])
        for parameter in self.deformation.parameters():
            nn.init.zeros_(parameter)

    @property
    def mean_shape(self) -> Tensor:
        return symmetrise(self.free_mean_shape, self.sphere.mirror)

    @torch.no_grad()
    def start_from(self, shape: Tensor) -> None:
        """Wrap the mean shape round the convex hull of keypoints [K, 3], and attach each to nearby vertices."""
        values, axes = torch.linalg.eigh(shape.T.cov())
        rays = self.sphere.vertices @ (axes * values.clamp(min=values.max() / 25).sqrt()) @ axes.T
        # Each point is a small ball, so that keypoints in one plane still enclose a volume.
        balls = (shape[:, None] + 0.04 * self.sphere.vertices[:12]).flatten(0, 1)
        planes = torch.tensor(ConvexHull(balls.numpy()).equations).float()
        vertices = rays / (rays @ planes[:, :3].T / -planes[:, 3]).amax(1, keepdim=True)
        self.free_mean_shape.copy_(vertices - 0.5 * self.sphere.laplacian(vertices))
        self.assignment_logits.copy_(-(torch.cdist(shape, self.mean_shape) / 0.1).square())

    def forward(self, tokens: Tensor, extents: Tensor) -> Prediction:
        patches = to_patches(tokens)
        centres = pixel_centres(patches.shape[1], patches.device)
        features = self.reduce(torch.cat([patches, centres.expand(len(patches), -1, -1, -1)], -1)).permute(0, 3, 1, 2)
        for layer in self.context:
            features = features + layer(features)

        # Tips of beaks and tails lie on the box's edge, beyond the outermost patch centres.
        reach = 1.05 * centres.flatten(0, 1) / centres.max()
        detections = self.heatmaps(features).flatten(2).softmax(-1) @ reach * extents[:, None]
        code = self.code(torch.cat([self.summarise(features), 3 * detections.detach().flatten(1), extents], dim=1))

        offsets = self.handle_weights @ self.deformation(code).unflatten(1, (-1, 3)) / 4
        vertices = self.mean_shape + symmetrise(offsets, self.sphere.mirror)
        keypoints = self.assignment_logits.softmax(1) @ vertices
        cameras = _place(rows_to_rotations(self.rotation(code).view(-1, 2, 3)), keypoints, detections)
        return Prediction(vertices, keypoints, cameras, detections)


def _place(rotations: Tensor, keypoints: Tensor, detections: Tensor) -> Cameras:
    """The scale and shift that give the turned keypoints the centre and spread of the detected ones."""
    turned = (keypoints @ rotations.mT)[..., :2]
    scales = (detections.var(1).sum(1) / turned.var(1).sum(1)).sqrt()
    return Cameras(rotations, scales, detections.mean(1) - scales[:, None] * turned.mean(1))


def _convolution(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation), nn.GroupNorm(4, outputs), nn.GELU())
