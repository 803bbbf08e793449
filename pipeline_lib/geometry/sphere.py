"""The icosphere whose connectivity every mesh shares."""

import torch
import trimesh
from torch import Tensor, nn


class Sphere(nn.Module):
    """A unit icosphere that is its own mirror image in x."""

    def __init__(self, subdivisions: int) -> None:
        super().__init__()
        mesh = trimesh.creation.icosphere(subdivisions)
        vertices = torch.tensor(mesh.vertices, dtype=torch.float32)
        self.vertices = nn.Buffer(vertices)
        self.faces = nn.Buffer(torch.tensor(mesh.faces))
        self.edges = nn.Buffer(torch.tensor(mesh.face_adjacency_edges))
        self.edge_faces = nn.Buffer(torch.tensor(mesh.face_adjacency))
        self.mirror = nn.Buffer(torch.cdist(reflect(vertices), vertices).argmin(1))

    def laplacian(self, values: Tensor) -> Tensor:
        """Each vertex's value [..., V, C] minus the mean of its neighbours'."""
        here, there = torch.cat([self.edges, self.edges.flip(1)]).T
        totals = torch.zeros_like(values).index_add(-2, here, values.index_select(-2, there))
        return values - totals / here.bincount()[:, None]


def reflect(points: Tensor) -> Tensor:
    """Mirror points [..., 3] in the plane x = 0."""
    return points * points.new_tensor([-1, 1, 1])


def symmetrise(points: Tensor, mirror: Tensor) -> Tensor:
    """The nearest symmetric points [..., P, 3], where `mirror` [P] gives each point's partner."""
    return (points + reflect(points[..., mirror, :])) / 2
