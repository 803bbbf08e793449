"""CMR's mesh predictor (Kanazawa et al. 2018; Imaginary 3D section 3.2), on the trunk's cached tokens.

CMR predicts one symmetric deformation, in which the depth that a photo does not show collapses. Here that shape is
trained to explain other photos of the class. It is then posed, and aligned with its own photo in the image plane.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from scipy.spatial import ConvexHull
from torch import Tensor, nn

from pipeline_lib.core.pixels import pixel_centres
from pipeline_lib.core.storage import Network
from pipeline_lib.geometry.cameras import Cameras, rows_to_rotations
from pipeline_lib.geometry.sphere import Sphere, blend, symmetrise
from pipeline_lib.reconstruction.alignment import Alignment, KeypointPulls
from pipeline_lib.reconstruction.articulation import Articulation
from pipeline_lib.reconstruction.patches import to_patches

_HANDLE_REACH = 0.15
"""How far, on the unit sphere, one handle of the deformation pulls."""
_CROWDING = 0.15
"""Vertices lie closer together where the keypoints do, so that a bird's head has enough for a bill."""


@dataclass(frozen=True)
class Prediction:
    shapes: Tensor
    """[N, V, 3], in the object frame: symmetric, and in no pose."""
    posed: Tensor
    vertices: Tensor
    """Posed, and aligned with the photo."""
    limbs: Tensor
    """[N, K, 3]: where the keypoints that are not on the mesh lie."""
    rotations: Tensor
    """As they were regressed. Those of `cameras` are then turned to fit the detections."""
    cameras: Cameras
    detections: Tensor
    """[N, K, 2]: where the keypoints are seen, in the box frame."""


class MeshNetwork(Network):
    def __init__(
        self,
        token_width: int,
        width: int,
        n_keypoints: int,
        subdivisions: int,
        limbs: Sequence[int] = (),
        articulated: bool = False,
    ) -> None:
        """`limbs` are the keypoints that are not on the mesh. Unless it is `articulated`, the shape is the mesh."""
        super().__init__(
            token_width=token_width,
            width=width,
            n_keypoints=n_keypoints,
            subdivisions=subdivisions,
            limbs=list(limbs),
            articulated=articulated,
        )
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
        self.articulation = Articulation(code_width, n_keypoints) if articulated else None
        self.alignment = Alignment(width) if articulated else None
        self.limbs = nn.Linear(code_width, 3 * n_keypoints) if limbs else None
        self.is_limb = nn.Buffer(torch.tensor([n in limbs for n in range(n_keypoints)]), persistent=False)

    @property
    def mean_shape(self) -> Tensor:
        return symmetrise(self.free_mean_shape, self.sphere.mirror)

    @property
    def attachments(self) -> Tensor:
        """[K, V]: each keypoint as a mean of vertices. A limb's has none."""
        return self.assignment_logits.softmax(1) * ~self.is_limb[:, None]

    def keypoints(self, vertices: Tensor, limbs: Tensor) -> Tensor:
        """[N, K, 3]"""
        return self.attachments @ vertices + limbs

    @torch.no_grad()
    def start_from(self, keypoints: Tensor) -> None:
        """Wrap the mean shape round the convex hull of keypoints [K, 3], and attach each to nearby vertices."""
        shape = keypoints[~self.is_limb]
        shape = shape - (centre := shape.mean(0))
        values, axes = torch.linalg.eigh(shape.T.cov())
        stretching = (axes * values.clamp(min=values.max() / 25).sqrt()) @ axes.T
        busiest = F.normalize(F.normalize(shape @ stretching.inverse()).mean(0), dim=0)
        rays = _crowd(self.sphere.vertices, _CROWDING * busiest) @ stretching
        # Each point is a small ball, so that keypoints in one plane still enclose a volume.
        balls = (shape[:, None] + 0.06 * self.sphere.vertices[:12]).flatten(0, 1)
        planes = torch.tensor(ConvexHull(balls.numpy()).equations).float()
        vertices = rays / (rays @ planes[:, :3].T / -planes[:, 3]).amax(1, keepdim=True)
        self.free_mean_shape.copy_(centre + vertices - 0.5 * self.sphere.laplacian(vertices))
        self.assignment_logits.copy_(-(torch.cdist(keypoints, self.mean_shape) / 0.1).square())
        if self.articulation:
            self.articulation.start_from(keypoints, self.is_limb)
        if self.limbs:
            self.limbs.weight.zero_()
            self.limbs.bias.copy_(keypoints.flatten())

    def forward(self, tokens: Tensor, extents: Tensor, swapped: bool = False) -> Prediction:
        """If `swapped`, photos 0 and 1 take each other's shapes, as do 2 and 3, and so on."""
        patches = to_patches(tokens)
        centres = pixel_centres(patches.shape[1], patches.device)
        of_tokens, of_places = self.reduce.weight.split(patches.shape[-1], dim=1)
        features = F.conv2d(patches.permute(0, 3, 1, 2), of_tokens[..., None, None])
        features = features + F.linear(centres, of_places, self.reduce.bias).permute(2, 0, 1)
        for layer in self.context:
            features = features + layer(features)

        # Tips of beaks and tails lie on the box's edge, beyond the outermost patch centres.
        reach = 1.05 * centres.flatten(0, 1) / centres.max()
        detections = self.heatmaps(features).flatten(2).softmax(-1) @ reach * extents[:, None]
        code = self.code(torch.cat([self.summarise(features), 3 * detections.detach().flatten(1), extents], dim=1))

        offsets = blend(self.deformation(code).unflatten(1, (-1, 3)), self.handle_weights.T) / 4
        shapes = self.mean_shape + symmetrise(offsets, self.sphere.mirror)
        shapes = shapes.unflatten(0, (-1, 2)).flip(1).flatten(0, 1) if swapped else shapes
        posed = self.articulation(shapes, self.mean_shape, code) if self.articulation else shapes
        limbs = self.limbs(code).unflatten(1, (-1, 3)) if self.limbs else shapes.new_zeros(len(shapes), 1, 3)
        limbs = limbs * self.is_limb[:, None]
        rotations = rows_to_rotations(self.rotation(code).view(-1, 2, 3))
        keypoints = self.keypoints(posed, limbs)
        cameras = Cameras.placed(rotations, keypoints, detections)
        if self.articulation:
            cameras = cameras.refitted(keypoints, detections).refitted(keypoints, detections)

        vertices = posed
        if self.alignment:  # it must not excuse a wrong shape or camera, so no gradient goes back to those
            pulls = KeypointPulls(self.sphere, self.attachments.detach(), detections.detach())
            vertices = self.alignment(posed.detach(), features, cameras.detach(), extents, pulls)
        return Prediction(shapes, posed, vertices, limbs, rotations, cameras, detections)


def _crowd(points: Tensor, pole: Tensor) -> Tensor:
    """The Moebius map of the unit sphere that draws points [V, 3] towards a `pole` inside it."""
    return pole + (1 - pole @ pole) * (points + pole) / (points + pole).square().sum(1, keepdim=True)


def _convolution(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation), nn.GroupNorm(4, outputs), nn.GELU())
