"""Antialiased silhouettes whose gradients move a mesh's outline."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.geometry.raster import cross, to_pixels
from pipeline_lib.geometry.sphere import Sphere


def silhouette(points: Tensor, sphere: Sphere, face_ids: Tensor) -> Tensor:
    """The coverage [N, S, S] of projected meshes [N, V, 3], given their rasterised `face_ids`.

    Coverage is 0.5 on the outline and reaches 0 or 1 half a pixel from it, so the soft silhouette has
    the area of the hard one. Only pixels next to the outline are measured, against the nearest contour
    edge: an edge between a face turned towards the viewer and a face turned away.
    """
    covered = face_ids >= 0
    padded = F.pad(covered[:, None].float(), [1] * 4, mode="replicate")[:, 0]
    neighbours = padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]
    image, y, x = (neighbours != 4 * covered).nonzero(as_tuple=True)
    pixels = torch.stack([x, y], dim=1).to(points)
    vertices = to_pixels(points, face_ids.shape[-1])

    with torch.no_grad():
        a, b, c = vertices[:, sphere.faces].unbind(2)
        facing = (cross(b - a, c - a) > 0)[:, sphere.edge_faces]
        is_contour = facing[..., 0] != facing[..., 1]
        # Meshes differ in their number of contour edges; shorter lists repeat their first.
        real, edges = is_contour.float().topk(max(1, int(is_contour.sum(1).max())), dim=1)
        ends = sphere.edges[torch.where(real > 0, edges, edges[:, :1])]
        ends = ends + torch.arange(len(points), device=ends.device)[:, None, None] * points.shape[1]
        segments = vertices.flatten(0, 1)[ends].permute(2, 3, 0, 1).contiguous()
        nearest = _squared_distances(pixels.T[..., None], segments.index_select(2, image)).argmin(1)

    closest = vertices.flatten(0, 1).index_select(0, ends[image, nearest].flatten()).view(-1, 2, 2)
    distances = (_squared_distances(pixels.T, closest.permute(1, 2, 0)) + 1e-12).sqrt()
    coverage = 0.5 + torch.where(covered[image, y, x], distances, -distances)
    return covered.to(points).index_put((image, y, x), coverage.clamp(0, 1))


def _squared_distances(pixels: Tensor, segments: Tensor) -> Tensor:
    """From pixels [2, ...] to segments [2 ends, 2, ...]. The small axes lead, which keeps the loops long."""
    (dx, dy), (px, py) = segments[1] - segments[0], pixels - segments[0]
    along = ((px * dx + py * dy) / (dx * dx + dy * dy + 1e-12)).clamp(0, 1)
    return (px - along * dx).square() + (py - along * dy).square()
