"""New views and new poses of shots (Imaginary 3D section 3.2)."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.geometry.cameras import angles_to_rotations, mirror_rotations
from pipeline_lib.randomness import uniform
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.studio import Studio, Subjects


@dataclass(frozen=True)
class Poses:
    """The meshes and views of base photos."""

    rows: Tensor
    vertices: Tensor
    keypoints: Tensor
    rotations: Tensor

    @classmethod
    def of(cls, studio: Studio, rows: Tensor) -> Self:
        found = map(studio.sculpt, rows.split(32))
        columns = zip(*((x.vertices, x.keypoints, x.cameras.rotations) for x in found), strict=True)
        return cls(rows, *map(torch.cat, columns))


def new_views(
    studio: Studio, shots: Subjects, count: int, range_deg: tuple[float, float], mirror: bool, rng: torch.Generator
) -> Renders:
    """X_view: each shot's own mesh, with its camera turned about each axis by a uniform angle.

    With `mirror`, every second camera first moves to the object's other side.
    """
    shots = shots.repeated(count)
    rotations = shots.cameras.rotations.cpu()
    if mirror:
        rotations[::2] = mirror_rotations(rotations[::2])
    return studio.render(shots, angles_to_rotations(*uniform(*range_deg, 3, len(rotations), rng=rng)) @ rotations)


def new_poses(studio: Studio, shots: Subjects, poses: Poses, chosen: Tensor) -> Renders:
    """X_pose: each shot's texture on the `chosen` [shots, count] base meshes, each seen as in its own photo."""
    flat = chosen.flatten()
    dressed = replace(shots.repeated(chosen.shape[1]), vertices=poses.vertices[flat], keypoints=poses.keypoints[flat])
    return studio.render(dressed, poses.rotations[flat])
