"""The losses of CMR (Kanazawa et al. 2018), which Imaginary 3D's section 3.2 trains with. Each is [N], by photo."""

from torch import Tensor


def keypoint_loss(points: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """L_reproj: the weighted mean distance between points and targets [N, K, 2]. CMR squares it."""
    distances = ((points - targets).square().sum(-1) + 1e-4).sqrt()
    return (weights * distances).sum(1) / weights.sum(1)


def camera_loss(rotations: Tensor, targets: Tensor) -> Tensor:
    """L_cam, on the entries of rotation matrices [N, 3, 3] where CMR has quaternions."""
    return (rotations - targets).abs().mean((1, 2))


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


def assignment_loss(logits: Tensor) -> Tensor:
    """L_vert2kp: the mean entropy of each keypoint's distribution [K, V] over vertices. It is one for all photos."""
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()
