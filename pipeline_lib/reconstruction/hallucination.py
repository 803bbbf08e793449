"""New views and new poses of one shot (Imaginary 3D section 3.2)."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.geometry.cameras import angles_to_rotations
from pipeline_lib.randomness import uniform
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.studio import Studio, Subjects


@dataclass(frozen=True)
class Poses:
    """The meshes and views of base photos."""

    vertices: Tensor
    keypoints: Tensor
    rotations: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, network: MeshNetwork, rows: Tensor, tokens: Tensor, extents: Tensor) -> Self:
        found = [
            network(tokens[batch].to(network.device), extents[batch].to(network.device)) for batch in rows.split(64)
        ]
        columns = zip(*((x.vertices, x.keypoints, x.cameras.rotations) for x in found), strict=True)
        return cls(*map(torch.cat, columns))


def new_views(
    studio: Studio, shot: Subjects, count: int, range_deg: tuple[float, float], rng: torch.Generator
) -> Renders:
    """X_view: the shot's own mesh, with its camera turned about each axis by a uniform angle."""
    turns = angles_to_rotations(*uniform(*range_deg, 3, count, rng=rng))
    return studio.render(shot[torch.zeros(count).long()], turns @ shot.rotations.cpu())


def new_poses(studio: Studio, shot: Subjects, poses: Poses, chosen: Tensor) -> Renders:
    """X_pose: the shot's texture on the chosen base meshes, each seen as in its own photo."""
    dressed = replace(
        shot[torch.zeros_like(chosen)], vertices=poses.vertices[chosen], keypoints=poses.keypoints[chosen]
    )
    return studio.render(dressed, poses.rotations[chosen])
