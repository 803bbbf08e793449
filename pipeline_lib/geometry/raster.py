"""A z-buffer rasteriser in plain tensor operations, for any device.

Points are [N, V, 3]: x and y from -1 to 1 across the image, and a depth that grows away from the viewer.
"""

import torch
from torch import Tensor

_EMPTY = torch.iinfo(torch.int64).max
_DEPTH_LEVELS = 2**23  # as many as float32 resolves


def to_pixels(points: Tensor, size_px: int) -> Tensor:
    """The points' x and y in pixels, with pixel centres at whole numbers."""
    return (points[..., :2] + 1) * (size_px / 2) - 0.5


def cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _barycentric(corners: Tensor, pixels: Tensor) -> Tensor:
    """Weights [P, 3] of pixels [P, 2] in triangles [P, 3, 2]. Neighbours agree exactly on their shared edge."""
    a, b, c = (corners - pixels[:, None]).unbind(1)
    areas = torch.stack([cross(b, c), cross(c, a), cross(a, b)], dim=1)
    return areas / areas.sum(1, keepdim=True)


@torch.no_grad()
def rasterise(points: Tensor, faces: Tensor, size_px: int) -> Tensor:
    """The nearest face at each pixel centre, or -1: [N, S, S]. Either winding is drawn.

    Only the pixels in each face's bounding box are tested. Depth and face number are packed into one
    integer, so a single scatter of minima is the z-buffer, and ties go to the lower face number.
    """
    corners = to_pixels(points, size_px)[:, faces].flatten(0, 1)
    near, far = points[..., 2].aminmax(dim=1, keepdim=True)
    depths = ((points[..., 2] - near) / (far - near).clamp(min=1e-12))[:, faces].flatten(0, 1)

    first = corners.amin(1).ceil().clamp(0, size_px).long()
    last = corners.amax(1).floor().clamp(-1, size_px - 1).long()
    widths, heights = (last - first + 1).clamp(min=0).unbind(1)
    counts = widths * heights
    face = torch.repeat_interleave(counts)
    offset = torch.arange(len(face), device=face.device) - (counts.cumsum(0) - counts)[face]
    width = widths[face]
    row = offset // width
    pixels = first.index_select(0, face) + torch.stack([offset - row * width, row], dim=1)

    weights = _barycentric(corners.index_select(0, face), pixels)
    inside = (weights >= 0).all(1).nonzero()[:, 0]  # a face without area has NaN or infinite weights
    face, pixels = face[inside], pixels.index_select(0, inside)
    depth = (weights.index_select(0, inside) * depths.index_select(0, face)).sum(1)

    packed = (depth * _DEPTH_LEVELS).long() * len(faces) + face % len(faces)
    target = (face // len(faces) * size_px + pixels[:, 1]) * size_px + pixels[:, 0]
    nearest = packed.new_full((len(points) * size_px**2,), _EMPTY).scatter_reduce_(0, target, packed, "amin")
    return torch.where(nearest == _EMPTY, -1, nearest % len(faces)).view(-1, size_px, size_px)


def interpolate(values: Tensor, points: Tensor, faces: Tensor, face_ids: Tensor) -> Tensor:
    """Vertex values [N, V, C] at each pixel: [N, S, S, C], zero where `face_ids` is -1.

    Differentiable in the values and the points.
    """
    image, y, x = (face_ids >= 0).nonzero(as_tuple=True)
    vertices = (faces[face_ids[image, y, x]] + image[:, None] * points.shape[1]).flatten()

    def at_corners(per_vertex: Tensor) -> Tensor:
        return per_vertex.flatten(0, 1).index_select(0, vertices).unflatten(0, (len(image), 3))

    weights = _barycentric(at_corners(to_pixels(points, face_ids.shape[-1])), torch.stack([x, y], dim=1))
    blended = (weights[..., None] * at_corners(values)).sum(1)
    return values.new_zeros(*face_ids.shape, values.shape[-1]).index_put((image, y, x), blended)
