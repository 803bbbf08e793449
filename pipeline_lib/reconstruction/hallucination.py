"""New views and new poses of shots (Imaginary 3D section 3.2)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline_lib.core.compute import batches
from pipeline_lib.core.randomness import uniform
from pipeline_lib.geometry.cameras import angles_to_rotations, mirror_rotations
from pipeline_lib.geometry.views import Views
from pipeline_lib.reconstruction.meshes import Reconstructor, TexturedMeshes
from pipeline_lib.reconstruction.params import Hallucination
from pipeline_lib.reconstruction.renders import Renders


def base_poses(reconstructor: Reconstructor, rows: Tensor) -> TexturedMeshes:
    """The half of these base photos whose meshes are smoothest. The others show open wings, or a wrong mask."""
    meshes = TexturedMeshes.join([reconstructor.reconstruct(batch) for batch in rows.split(32)])
    roughness = reconstructor.network.sphere.laplacian(meshes.vertices).square().sum((1, 2))
    return meshes[roughness.argsort()[: (len(rows) + 1) // 2].cpu()]


def new_views(
    reconstructor: Reconstructor,
    shots: TexturedMeshes,
    count: int,
    range_deg: tuple[float, float],
    mirror: bool,
    rng: torch.Generator,
) -> Renders:
    """X_view: each shot's own mesh, with its camera turned about each axis by a uniform angle.

    With `mirror`, every second camera first moves to the object's other side.
    """
    shots = shots.repeated(count)
    rotations = shots.cameras.rotations.cpu()
    if mirror:
        rotations[::2] = mirror_rotations(rotations[::2])
    return reconstructor.render(
        shots, angles_to_rotations(*uniform(*range_deg, 3, len(rotations), rng=rng)) @ rotations
    )


def new_poses(reconstructor: Reconstructor, shots: TexturedMeshes, poses: TexturedMeshes) -> Renders:
    """X_pose: the shots' textures, each on an equal share of the base `poses`, in those poses' views and scenery.

    On its own background, a shot would teach that the background is part of the class.
    """
    shots = shots.repeated(len(poses.rows) // len(shots.rows))
    dressed = replace(poses, rows=shots.rows, flow=shots.flow, textures=shots.textures)
    return reconstructor.render(dressed, poses.cameras.rotations)


class Candidates(NamedTuple):
    branch: str
    renders: Renders
    shape_rows: Tensor
    """The photos that gave the renders' shapes."""


@dataclass(frozen=True)
class Hallucinator:
    reconstructor: Reconstructor
    poses: TexturedMeshes
    rules: Hallucination
    views: Views
    """Where each shot's own camera is recorded."""

    def candidates(self, shots: Tensor, n_views: int, n_poses: int, rng: torch.Generator) -> Iterator[Candidates]:
        for rows in batches(shots, "rendering", size=8):
            meshes = self.reconstructor.reconstruct(rows)
            self.views.record(rows, meshes.cameras.rotations.cpu())
            poses = self.poses[torch.randint(len(self.poses.rows), (len(rows) * n_poses,), generator=rng)]
            turned = new_views(self.reconstructor, meshes, n_views, self.rules.view_range_deg, self.rules.mirror, rng)
            yield Candidates("view", turned, turned.sources)
            yield Candidates("pose", new_poses(self.reconstructor, meshes, poses), poses.rows)
