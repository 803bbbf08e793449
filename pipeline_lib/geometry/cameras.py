"""Weak-perspective cameras.

In a camera's frame x points right, y down and z away. The identity rotation shows the object upright
and from the front, so its own left is +x and it faces -z. Rotations act on column vectors.
"""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

_DAMPING = 0.02


@dataclass(frozen=True)
class Cameras:
    rotations: Tensor
    """[N, 3, 3], from the object's frame to the camera's."""
    scales: Tensor
    """[N]"""
    shifts: Tensor
    """[N, 2], in the box frame: the box is centred, and its longer side spans -1 to 1."""

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(self.rotations[index], self.scales[index], self.shifts[index])

    def to(self, device: torch.device | str) -> Self:
        return type(self)(self.rotations.to(device), self.scales.to(device), self.shifts.to(device))

    @classmethod
    def placed(cls, rotations: Tensor, points: Tensor, targets: Tensor) -> Self:
        """With the scale and shift that give points [N, P, 3] the centre and spread of their targets [N, P, 2]."""
        turned = (points @ rotations.mT)[..., :2]
        scales = (targets.var(1).sum(1) / turned.var(1).sum(1)).sqrt()
        return cls(rotations, scales, targets.mean(1) - scales[:, None] * turned.mean(1))

    def refitted(self, points: Tensor, targets: Tensor) -> Self:
        """Turned by one damped Gauss-Newton step on the reprojection error, and placed again."""
        seen, axes = self.project(points), torch.eye(3, device=points.device)
        errors, arms = (targets.detach() - seen[..., :2]).flatten(1)[..., None], seen - seen.mean(1, keepdim=True)
        jacobians = torch.linalg.cross(axes[None, :, None], arms[:, None])[..., :2].flatten(2).detach()
        normal = jacobians @ jacobians.mT + _DAMPING * points.shape[1] * axes
        turns = torch.linalg.solve_ex(normal, jacobians @ errors).result.mT
        return self.placed(rotate(self.rotations.mT, turns.expand(-1, 3, -1)).mT, points, targets)

    def back_project(self, moves: Tensor) -> Tensor:
        """Moves [N, P, 2] in the box frame, as moves [N, P, 3] in the object frame that keep their depth."""
        return F.pad(moves, (0, 1)) @ self.rotations / self.scales[:, None, None]

    def detach(self) -> Self:
        return type(self)(self.rotations.detach(), self.scales.detach(), self.shifts.detach())

    def project(self, points: Tensor) -> Tensor:
        """Object points [N, P, 3] or [P, 3] to box-frame x, y and depth [N, P, 3]."""
        return self.scales[:, None, None] * (points @ self.rotations.mT) + F.pad(self.shifts, (0, 1))[:, None]


def stretch(points: Tensor, extents: Tensor) -> Tensor:
    """Box-frame points [N, P, 2 or 3] to the frame of the square crop, given the boxes' half-sides [N, 2]."""
    return points / F.pad(extents, (0, points.shape[-1] - 2), value=1)[:, None]


def _about(axis: int, angles_deg: Tensor) -> Tensor:
    angles = torch.deg2rad(angles_deg)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    rotations = torch.eye(3, dtype=angles.dtype, device=angles.device).repeat(*angles.shape, 1, 1)
    rotations[..., first, first] = rotations[..., second, second] = angles.cos()
    rotations[..., second, first] = angles.sin()
    rotations[..., first, second] = -angles.sin()
    return rotations


def angles_to_rotations(
    azimuth_deg: Tensor, elevation_deg: Tensor | float = 0.0, roll_deg: Tensor | float = 0.0
) -> Tensor:
    """[..., 3, 3]. Azimuth 90 shows the object's left side; positive elevation looks down on it."""
    elevation, roll = (torch.as_tensor(angle).to(azimuth_deg) for angle in (elevation_deg, roll_deg))
    return _about(2, roll) @ _about(0, elevation) @ _about(1, azimuth_deg)


def rotations_to_azimuths_deg(rotations: Tensor) -> Tensor:
    """From 0 to 360."""
    return torch.rad2deg(torch.atan2(-rotations[..., 2, 0], rotations[..., 2, 2])) % 360


def turntable_azimuths_deg(count: int) -> Tensor:
    return torch.arange(count) * 360 / count


def azimuth_gaps_deg(first_deg: Tensor, second_deg: Tensor) -> Tensor:
    """The shorter way round, from 0 to 180."""
    return ((first_deg - second_deg + 180) % 360 - 180).abs()


def rotation_gaps_deg(first: Tensor, second: Tensor) -> Tensor:
    """The angle of the one turn that takes each first rotation to the second."""
    return torch.rad2deg((((first * second).sum((-2, -1)) - 1) / 2).clamp(-1, 1).acos())


def mirror_rotations(rotations: Tensor) -> Tensor:
    """The views that mirrored photos of a symmetric object appear to have."""
    flip = rotations.new_tensor([-1, 1, 1])
    return flip[:, None] * rotations * flip


def rows_to_rotations(rows: Tensor) -> Tensor:
    """Orthonormalise two rough rows [..., 2, 3]: a form without jumps, for a network to predict."""
    right = F.normalize(rows[..., 0, :], dim=-1)
    away = F.normalize(torch.linalg.cross(right, rows[..., 1, :]), dim=-1)
    return torch.stack([right, torch.linalg.cross(away, right), away], dim=-2)


def rotate(points: Tensor, turns: Tensor) -> Tensor:
    """Rodrigues' formula: points [..., 3] about the axes `turns` [..., 3], by their length in radians."""
    angles = (turns.square().sum(-1, keepdim=True) + 1e-12).sqrt()
    across = torch.linalg.cross(turns, points)
    inwards = torch.linalg.cross(turns, across)
    return points + (angles / torch.pi).sinc() * across + (angles / (2 * torch.pi)).sinc().square() / 2 * inwards
