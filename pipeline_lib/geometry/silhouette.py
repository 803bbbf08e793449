"""Antialiased silhouettes whose gradients move a mesh's outline. No tensor's shape depends on a value."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline_lib.geometry.raster import cross, to_pixels
from pipeline_lib.geometry.sphere import Sphere

_CROSSINGS_PER_ROW = 16
"""On average over a batch. A bird has about three. Past this budget, `silhouette` raises an error."""


def silhouette(points: Tensor, sphere: Sphere, size_px: int) -> Tensor:
    """The coverage [N, S, S] of projected meshes [N, V, 3], from 0 to 1.

    Contour edges, between a face turned towards the viewer and one turned away, form closed loops. A pixel is
    covered if they wind round it, which needs no z-buffer. Where a loop passes through a pixel, that pixel is
    shaded by how far: along rows where the edge is steep, and along columns where it is level.
    """
    vertices = to_pixels(points, size_px)
    a, b, c = (vertices.detach().index_select(1, corner) for corner in sphere.faces.T)
    facing = (cross(b - a, c - a) > 0).to(points)
    first, second = (facing.index_select(1, face) for face in sphere.edge_faces.T)
    directions = (first - second) * sphere.edge_directions

    rows = _cross_rows(vertices, sphere.edges, directions, size_px)
    columns = _cross_rows(vertices.flip(-1), sphere.edges, -directions, size_px)
    return (rows.winding() + rows.shading() + columns.shading().mT).clamp(0, 1)


@dataclass(frozen=True)
class _Crossings:
    """A list of the places where contour edges cross the rows of a batch of images."""

    shape: tuple[int, int, int]
    rows: Tensor
    """Counted through the whole batch."""
    x: Tensor
    signs: Tensor
    steepness: Tensor

    def winding(self) -> Tensor:
        """The winding number at each pixel centre."""
        return self._deposit(self.x.detach().ceil(), self.signs).cumsum(2)

    def shading(self) -> Tensor:
        """The rows' share of the antialiasing."""
        pixel = self.x.detach().round()
        shade = (pixel + 0.5 - self.x - (pixel >= self.x).to(self.x)) * (pixel >= 0)
        return self._deposit(pixel, self.signs * self.steepness * shade)

    def _deposit(self, columns: Tensor, values: Tensor) -> Tensor:
        count, height, width = self.shape
        cells = self.rows * (width + 1) + columns.clamp(0, width).long()
        totals = values.new_zeros(count * height * (width + 1)).index_add(0, cells, values)
        return totals.view(count, height, -1)[..., :-1]


def _cross_rows(vertices: Tensor, edges: Tensor, directions: Tensor, size_px: int) -> _Crossings:
    """`directions` [N, E] is 1 or -1 for the way that a loop runs along an edge, and 0 for other edges."""
    count = len(vertices)
    first_rows = vertices.detach()[..., 1].ceil().clamp(0, size_px)
    starts, ends = (first_rows.index_select(1, end) for end in edges.T)
    # Each edge's rows follow one another in one long list, of which the tail is unused.
    totals = ((ends - starts).abs() * directions.abs()).flatten().long().cumsum(0)
    entry = torch.arange(count * size_px * _CROSSINGS_PER_ROW, device=vertices.device)
    torch._assert_async(totals[-1] <= len(entry), "These meshes are too crumpled to draw; raise mesh.smoothness")
    chosen = torch.searchsorted(totals, entry, right=True).clamp(max=len(totals) - 1)
    used, image = entry < totals[-1], chosen // len(edges)
    row = (torch.maximum(starts, ends).flatten()[chosen].long() - (totals[chosen] - entry)).where(used, 0)

    corners = edges[chosen % len(edges)] + (image * vertices.shape[1])[:, None]
    start, end = vertices.flatten(0, 1).index_select(0, corners.flatten()).view(-1, 2, 2).unbind(1)
    run, rise = (end - start)[:, 0], (end - start)[:, 1].where(used, 1)
    x = start[:, 0] + (row - start[:, 1]) * run / rise
    signs = -directions.flatten()[chosen] * rise.detach().sign() * used
    steepness = rise.square() / (rise.square() + run.square())
    return _Crossings((count, size_px, size_px), image * size_px + row, x, signs, steepness)
