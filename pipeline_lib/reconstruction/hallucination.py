"""New views and new poses of shots (Imaginary 3D section 3.2)."""

from dataclasses import replace

import torch
from torch import Tensor

from pipeline_lib.geometry.cameras import angles_to_rotations, mirror_rotations
from pipeline_lib.randomness import uniform
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.studio import Studio, Subjects


def base_poses(studio: Studio, rows: Tensor) -> Subjects:
    """The half of these base photos whose meshes are smoothest. The others show open wings, or a wrong mask."""
    subjects = Subjects.join([studio.reconstruct(batch) for batch in rows.split(32)])
    roughness = studio.network.sphere.laplacian(subjects.vertices).square().sum((1, 2))
    return subjects[roughness.argsort()[: (len(rows) + 1) // 2].cpu()]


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


def new_poses(studio: Studio, shots: Subjects, poses: Subjects) -> Renders:
    """X_pose: the shots' textures, each on an equal share of the base `poses`, in those poses' views and scenery.

    On its own background, a shot would teach that the background is part of the class.
    """
    shots = shots.repeated(len(poses.rows) // len(shots.rows))
    dressed = replace(poses, rows=shots.rows, recipes=shots.recipes, textures=shots.textures)
    return studio.render(dressed, poses.cameras.rotations)
