"""Antialiased silhouettes whose gradients move a mesh's outline. No tensor's shape depends on a value."""

import torch
from torch import Tensor

from pipeline_lib.geometry.raster import cross, to_pixels
from pipeline_lib.geometry.sphere import Sphere

_CROSSINGS_PER_ROW = 16
"""On average over a batch. A bird has about three; meshes past this budget would come out empty."""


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

    winding, by_rows = _scan(vertices, sphere.edges, directions, size_px)
    by_columns = _scan(vertices.flip(-1), sphere.edges, -directions, size_px)[1]
    return (winding + by_rows + by_columns.mT).clamp(0, 1)


def _scan(vertices: Tensor, edges: Tensor, directions: Tensor, size_px: int) -> tuple[Tensor, Tensor]:
    """The winding number at each pixel centre, and the rows' share of the shading.

    `directions` [N, E] is 1 or -1 for the way that a loop runs along an edge, and 0 for other edges.
    """
    count = len(vertices)
    first_rows = vertices.detach()[..., 1].ceil().clamp(0, size_px)
    starts, ends = (first_rows.index_select(1, end) for end in edges.T)
    # Each edge's rows follow one another in one long list, of which the tail is unused.
    totals = ((ends - starts).abs() * directions.abs()).flatten().long().cumsum(0)
    entry = torch.arange(count * size_px * _CROSSINGS_PER_ROW, device=vertices.device)
    chosen = torch.searchsorted(totals, entry, right=True).clamp(max=len(totals) - 1)
    used, image = entry < totals[-1], chosen // len(edges)
    row = (torch.maximum(starts, ends).flatten()[chosen].long() - (totals[chosen] - entry)).where(used, 0)

    corners = edges[chosen % len(edges)] + (image * vertices.shape[1])[:, None]
    start, end = vertices.flatten(0, 1).index_select(0, corners.flatten()).view(-1, 2, 2).unbind(1)
    run, rise = (end - start)[:, 0], (end - start)[:, 1].where(used, 1)
    x = start[:, 0] + (row - start[:, 1]) * run / rise
    signs = -directions.flatten()[chosen] * rise.detach().sign() * used

    def deposit(column: Tensor, values: Tensor) -> Tensor:
        cells = (image * size_px + row) * (size_px + 1) + column.long()
        return values.new_zeros(count * size_px * (size_px + 1)).index_add(0, cells, values).view(count, size_px, -1)

    pixel, steepness = x.detach().round(), rise.square() / (rise.square() + run.square())
    shade = (pixel + 0.5 - x - (pixel >= x).to(x)) * (pixel >= 0)
    winding = deposit(x.detach().ceil().clamp(0, size_px), signs).cumsum(2)
    return winding[..., :-1], deposit(pixel.clamp(0, size_px), signs * steepness * shade)[..., :-1]
