"""The icosphere whose connectivity every mesh shares."""

import torch
import torch.nn.functional as F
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
        corners = self.faces[self.edge_faces[:, 0]]
        follows = (corners == self.edges[:, :1]) & (corners.roll(-1, 1) == self.edges[:, 1:])
        self.edge_directions = nn.Buffer(2.0 * follows.any(1) - 1, persistent=False)  # 1 if as in the edge's first face
        self.mirror = nn.Buffer(torch.cdist(reflect(vertices), vertices).argmin(1))
        # At these sizes a dense product is quicker than a scatter, and repeats exactly on a GPU too.
        neighbours = torch.tensor(mesh.edges_sparse.toarray(), dtype=torch.float32)
        self.averaging = nn.Buffer(neighbours / neighbours.sum(0), persistent=False)
        self.incidence = nn.Buffer(F.one_hot(self.faces, len(vertices)).sum(1).float(), persistent=False)
        self.squared_distances = nn.Buffer(torch.cdist(vertices, vertices).square(), persistent=False)

    def kernel(self, reach: float) -> Tensor:
        """[V, V]: Gaussian weights between vertices."""
        return (self.squared_distances * (-0.5 / reach**2)).clamp_(min=-20).exp_()  # denormal numbers are slow

    def laplacian(self, values: Tensor) -> Tensor:
        """Each vertex's value [..., V, C] minus the mean of its neighbours'."""
        return values - blend(values, self.averaging)

    def normals(self, points: Tensor) -> Tensor:
        """The unit outward normals [N, V, 3] of meshes with this connectivity."""
        return F.normalize(blend(self.face_normals(points), self.incidence), dim=-1)

    def face_normals(self, points: Tensor) -> Tensor:
        """[N, F, 3], as long as twice the face's area."""
        a, b, c = (points.index_select(1, corner) for corner in self.faces.T)
        return torch.linalg.cross(b - a, c - a)


def blend(values: Tensor, weights: Tensor) -> Tensor:
    """Sums [..., B, C] of values [..., A, C] with weights [A, B], laid out so that a batch is one matrix product."""
    return (values.mT.contiguous() @ weights.to(values)).mT.contiguous()


def reflect(points: Tensor) -> Tensor:
    """Mirror points [..., 3] in the plane x = 0."""
    return torch.cat([-points[..., :1], points[..., 1:]], dim=-1)


def symmetrise(points: Tensor, mirror: Tensor) -> Tensor:
    """The nearest symmetric points [..., P, 3], where `mirror` [P] gives each point's partner."""
    return (points + reflect(points[..., mirror, :])) / 2
