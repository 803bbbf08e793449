"""The losses of CMR (Kanazawa et al. 2018), which Imaginary 3D's section 3.2 trains with. Each is [N], by photo."""

import torch
import torch.nn.functional as F
from torch import Tensor


def keypoint_loss(points: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """L_reproj: the weighted mean distance between points and targets [N, K, 2]. CMR squares it."""
    distances = ((points - targets).square().sum(-1) + 1e-4).sqrt()
    return (weights * distances).sum(1) / weights.sum(1)


def camera_loss(rotations: Tensor, targets: Tensor) -> Tensor:
    """L_cam, on the entries of rotation matrices [N, 3, 3] where CMR has quaternions."""
    return (rotations - targets).abs().mean((1, 2))


def visibility_loss(facing: Tensor, visible: Tensor, paired: Tensor) -> Tensor:
    """Not in CMR: a `paired` [K] keypoint faces the camera if it is `visible` [N, K], and else away.

    That tells a head that is turned to the camera from one that is turned away. `facing` [N, K] is a cosine.
    """
    return (paired * ((1 - 2 * visible) * facing).relu()).mean(1)


def mask_loss(silhouettes: Tensor, masks: Tensor) -> Tensor:
    """L_mask: the mean squared error between images [N, S, S]."""
    return (silhouettes - masks).square().mean((1, 2))


def outline_loss(points: Tensor, moves: Tensor, weights: Tensor) -> Tensor:
    """Not in CMR: the weighted mean length of the moves that `Outline.pulls` asks of points [N, V, 2]."""
    targets = points.detach() + moves / weights.clamp(min=1e-6)
    return (weights[..., 0] * (points - targets).norm(dim=-1)).sum(1) / weights.sum((1, 2)).clamp(min=1)


def deformation_loss(vertices: Tensor, mean_shape: Tensor) -> Tensor:
    """L_def: the mean distance of vertices [N, V, 3] from the mean shape's."""
    return (vertices - mean_shape).norm(dim=-1).mean(1)


def smoothness_loss(laplacians: Tensor) -> Tensor:
    """L_smooth, of [N, V, 3]. CMR's mean length lets a keypoint pull out a spike; the root mean square does not."""
    return laplacians.square().sum(-1).mean(1).sqrt()


def fold_loss(face_normals: Tensor, edge_faces: Tensor) -> Tensor:
    """Not in CMR: the mean of (1 - cos)^2 of the angle between the two faces [E, 2] at each edge."""
    first, second = (F.normalize(face_normals, dim=-1).index_select(1, faces) for faces in edge_faces.T)
    return (1 - (first * second).sum(-1)).square().mean(1)


def roundness_loss(side: Tensor, outline: Tensor) -> Tensor:
    """Not in CMR: how far points [N, V, 3] on a shape's left side lie from the balls that fit its side view.

    `outline` [N, M, 3] is where the shape meets its plane of symmetry. Few photos show a head's width, and smoothness
    shrinks it, so lying inside costs more than lying outside.
    """
    with torch.no_grad():
        flat = side[..., 1:]
        radii = torch.cdist(flat, outline[..., 1:]).amin(2)
        heights = (radii[:, None].square() - torch.cdist(flat, flat).square()).amax(2).clamp(min=0).sqrt()
    return F.leaky_relu(heights - side[..., 0], -0.3).mean(1)


def assignment_loss(logits: Tensor) -> Tensor:
    """L_vert2kp: the mean entropy of each keypoint's distribution [K, V] over vertices. It is one for all photos."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def completion_loss(charts: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """In place of L_texture: the absolute error of colours [N, 3, S, S] where `weights` [N, 1, S, S] hid them."""
    return (weights * (charts - targets).abs()).mean((1, 2, 3))
