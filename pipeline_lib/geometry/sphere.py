"""The icosphere whose connectivity every mesh shares."""

import torch
import torch.nn.functional as F
import trimesh
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence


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
        self.neighbours = _Sums(mesh.vertex_neighbors, average=True)
        self.corners = _Sums([faces[faces >= 0].tolist() for faces in mesh.vertex_faces])
        self.squared_distances = nn.Buffer(torch.cdist(vertices, vertices).square(), persistent=False)
        self._kernels: dict[tuple[float, torch.device], Tensor] = {}

    def kernel(self, reach: float) -> Tensor:
        """[V, V]: Gaussian weights between vertices."""
        key = reach, self.vertices.device
        if key not in self._kernels:
            exponents = self.squared_distances * (-0.5 / reach**2)
            self._kernels[key] = exponents.clamp_(min=-20).exp_()  # denormal numbers are slow
        return self._kernels[key]

    def laplacian(self, values: Tensor) -> Tensor:
        """Each vertex's value [..., V, C] minus the mean of its neighbours'."""
        return values - self.neighbours(values)

    def normals(self, points: Tensor) -> Tensor:
        """The unit outward normals [N, V, 3] of meshes with this connectivity."""
        return F.normalize(self.corners(self.face_normals(points)), dim=-1)

    def face_normals(self, points: Tensor) -> Tensor:
        """[N, F, 3], as long as twice the face's area."""
        by_vertex = points.movedim(0, -1).contiguous()
        a, b, c = (by_vertex.index_select(0, corner) for corner in self.faces.T)
        (x, y, z), (u, v, w) = (b - a).unbind(1), (c - a).unbind(1)
        return torch.stack([y * w - z * v, z * u - x * w, x * v - y * u], dim=1).movedim(-1, 0)


class _Sums(nn.Module):
    """For each vertex, the sum or the mean of a few of some values [..., A, C]."""

    def __init__(self, members: list[list[int]], average: bool = False) -> None:
        super().__init__()
        padded = pad_sequence([torch.tensor(x) for x in members], batch_first=True, padding_value=-1).T
        weights = (padded >= 0).float()
        self.members = nn.Buffer(padded.clamp(min=0).flatten(), persistent=False)
        self.weights = nn.Buffer((weights / weights.sum(0) if average else weights)[..., None], persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        first = values.movedim(-2, 0)  # then each member is one long row to copy
        taken = first.flatten(1).index_select(0, self.members).unflatten(0, self.weights.shape[:2])
        return (taken * self.weights).sum(0).unflatten(1, first.shape[1:]).movedim(0, -2).contiguous()


def blend(values: Tensor, weights: Tensor) -> Tensor:
    """Sums [..., B, C] of values [..., A, C] with weights [A, B], laid out so that a batch is one matrix product."""
    return (values.mT.contiguous() @ weights.to(values)).mT.contiguous()


def reflect(points: Tensor) -> Tensor:
    """Mirror points [..., 3] in the plane x = 0."""
    return torch.cat([-points[..., :1], points[..., 1:]], dim=-1)


def symmetrise(points: Tensor, mirror: Tensor) -> Tensor:
    """The nearest symmetric points [..., P, 3], where `mirror` [P] gives each point's partner."""
    return (points + reflect(points[..., mirror, :])) / 2
