"""New views and new poses of shots (Imaginary 3D section 3.2)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import resize
from pipeline_lib.core.randomness import uniform
from pipeline_lib.core.threads import Result
from pipeline_lib.geometry.cameras import angles_to_rotations, mirror_rotations
from pipeline_lib.geometry.views import random_rotations
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor, TexturedMeshes, paint_out
from pipeline_lib.reconstruction.params import Hallucination
from pipeline_lib.reconstruction.rendering import Windows, render
from pipeline_lib.reconstruction.renders import Renders

BATCH = 16
"""Photos that are reconstructed together."""


@dataclass(frozen=True)
class Renderer:
    """Renders of a data set's photos, at the low resolution."""

    reconstructor: Reconstructor
    inputs: MeshInputs
    size_px: int

    def reconstruct(self, rows: Tensor) -> TexturedMeshes:
        return self.reconstructor.reconstruct(self.inputs[rows], 2 * self.size_px)

    def each(
        self, function: Callable[[TexturedMeshes, Tensor], Result], rows: Tensor, compute: Compute
    ) -> Iterable[Result]:
        """`function` of each photo's mesh and row [1]."""

        def of_batch(batch: Tensor) -> list[Result]:
            meshes = self.reconstruct(batch)
            return [function(meshes[place], batch[place]) for place in torch.arange(len(batch))[:, None]]

        return compute.in_batches(of_batch, rows, BATCH, "rendering")

    def views(self, meshes: TexturedMeshes, rows: Tensor, rotations: Tensor) -> Renders:
        """An equal share of `rotations` for each mesh. `rows` are the photos that gave the textures."""
        count = len(rotations) // len(meshes)
        meshes, sphere = meshes.repeated(count), self.reconstructor.network.sphere
        return render(meshes, sphere, Windows.around(meshes, rotations), rows.repeat_interleave(count), self.size_px)

    def own_views(self, meshes: TexturedMeshes, rows: Tensor, rng: torch.Generator) -> Renders:
        """Each photo's own view with the faults of a new one, so that the photo is what it should look like.

        It loses what another camera would not have seen or, every other time, takes the texture of the most similar of
        the other photos, which should be of its class. It also loses the background that the next object hides.
        """
        lost = self.reconstructor.as_seen_from(meshes, random_rotations(len(meshes), rng))
        looks = resize(meshes.charts, 8).flatten(1)
        twins = torch.cdist(looks, looks).fill_diagonal_(torch.inf).argmin(1).cpu()
        places = torch.arange(len(meshes))
        lost = lost.dressed_as(TexturedMeshes.join([lost, meshes])[places.where(places % 2 == 0, len(meshes) + twins)])
        colours, clear = meshes.backgrounds.split(3, dim=1)
        lost = replace(lost, backgrounds=paint_out(colours, clear * clear.roll(1, 0)))
        return render(lost, self.reconstructor.network.sphere, Windows.of_photos(meshes), rows, self.size_px)

    def base_poses(self, rows: Tensor, compute: Compute) -> tuple[TexturedMeshes, Tensor]:
        """The half of these base photos whose meshes are smoothest. The others show open wings, or a wrong mask."""
        meshes = TexturedMeshes.join(list(compute.each(self.reconstruct, rows.split(BATCH))))
        roughness = self.reconstructor.network.sphere.laplacian(meshes.vertices).square().sum((1, 2))
        kept = roughness.argsort()[: (len(rows) + 1) // 2].cpu()
        return meshes[kept], rows[kept]


def turned_cameras(rotations: Tensor, count: int, rules: Hallucination, rng: torch.Generator) -> Tensor:
    """For X_view: each camera, `count` times, turned about each axis by a uniform angle.

    With `mirror`, every second one first moves to the object's other side.
    """
    rotations = rotations.repeat_interleave(count, 0)
    if rules.mirror:
        rotations[::2] = mirror_rotations(rotations[::2])
    return angles_to_rotations(*uniform(*rules.view_range_deg, 3, len(rotations), rng=rng)) @ rotations


class Candidates(NamedTuple):
    branch: str
    renders: Renders
    shape_rows: Tensor
    """The photos that gave the renders' shapes."""


@dataclass(frozen=True)
class Hallucinator:
    renderer: Renderer
    poses: TexturedMeshes
    pose_rows: Tensor
    rules: Hallucination

    def candidates(
        self, shots: TexturedMeshes, rows: Tensor, n_views: int, n_poses: int, rng: torch.Generator
    ) -> list[Candidates]:
        """X_view is each shot's own mesh from new cameras. X_pose is its texture on base photos' meshes.

        Those bring their own scenery: on its own background, a shot would teach that this is part of the class.
        """
        rotations = turned_cameras(shots.cameras.rotations.cpu(), n_views, self.rules, rng)
        turned = self.renderer.views(shots, rows, rotations)
        chosen = torch.randint(len(self.poses), (len(rows) * n_poses,), generator=rng)
        dressed = self.poses[chosen].dressed_as(shots.repeated(n_poses))
        posed = self.renderer.views(dressed, rows.repeat_interleave(n_poses), dressed.cameras.rotations)
        return [Candidates("view", turned, turned.sources), Candidates("pose", posed, self.pose_rows[chosen])]
