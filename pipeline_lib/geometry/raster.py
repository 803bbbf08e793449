"""A z-buffer rasteriser in plain tensor operations, for any device.

Points are [N, V, 3]: x and y from -1 to 1 across the image, and a depth that grows away from the viewer.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

_EMPTY = 2**62
_DEPTH_LEVELS = 2**23  # as many as float32 resolves


def to_pixels(points: Tensor, size_px: int) -> Tensor:
    """The points' x and y in pixels, with pixel centres at whole numbers."""
    return (points[..., :2] + 1) * (size_px / 2) - 0.5


def cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _runs(starts: Tensor, ends: Tensor, size_px: int) -> tuple[Tensor, Tensor]:
    """Every whole number in each interval [start, end) that lies in the image, as entries of one long list.

    Gives each entry's interval, and each interval's shift from an entry's position in the list to its number.
    """
    first, stop = (x.ceil().clamp(0, size_px).long() for x in (starts, ends))
    counts = (stop - first).clamp(min=0)
    return torch.repeat_interleave(counts), stop - counts.cumsum(0)


@torch.no_grad()
def rasterise(points: Tensor, faces: Tensor, size_px: int) -> Tensor:
    """The nearest face at each pixel centre, or -1: [N, S, S]. Either winding is drawn.

    Faces are cut into rows and rows into pixels, so no pixel outside a face is visited. Depth and face number
    are packed into one integer, so a single scatter of minima is the z-buffer, and ties go to the lower number.
    """
    near, far = points[..., 2:].aminmax(dim=1, keepdim=True)
    depths = (points[..., 2:] - near) / (far - near).clamp(min=1e-12) * _DEPTH_LEVELS
    vertices = torch.cat([to_pixels(points, size_px), depths], dim=2).permute(2, 0, 1)
    top, middle, bottom = (vertices.index_select(2, corner).flatten(1) for corner in faces.T)
    top, middle = _by_height(top, middle)
    middle, bottom = _by_height(middle, bottom)
    top, middle = _by_height(top, middle)

    has_area = cross((middle - top).T, (bottom - top).T) != 0
    face, shifts = _runs(top[1], torch.where(has_area, bottom[1], top[1]), size_px)
    y = torch.arange(len(face), device=face.device) + shifts.index_select(0, face)
    # Every edge is followed from its upper end, so that two faces agree exactly on the edge that they share.
    lower = face + len(has_area) * (y >= middle[1].index_select(0, face))
    short = _along(torch.cat([top, middle], dim=1), torch.cat([middle, bottom], dim=1), lower, y)
    (x, depth), (other_x, other_depth) = _along(top, bottom, face, y), short

    row, shifts = _runs(torch.minimum(x, other_x), torch.maximum(x, other_x), size_px)
    slopes = ((other_depth - depth) / (other_x - x)).nan_to_num(0, 0, 0)
    anchors = torch.minimum(x, other_x).ceil().clamp(0, size_px)
    bits, image = len(faces).bit_length(), face // len(faces)
    steps = slopes.clamp(-_DEPTH_LEVELS, _DEPTH_LEVELS).long() << bits
    keys = ((depth + slopes * (anchors - x)).long() << bits) + (face - image * len(faces) + 1)

    entry = torch.arange(len(row), device=row.device)
    packed = (keys + steps * (shifts - anchors.long())).index_select(0, row).addcmul_(steps.index_select(0, row), entry)
    target = ((image * size_px + y) * size_px + shifts).index_select(0, row).add_(entry)
    nearest = packed.new_full((len(points) * size_px**2,), _EMPTY).scatter_reduce_(0, target, packed, "amin")
    return nearest.bitwise_and_(2**bits - 1).sub_(1).view(-1, size_px, size_px)


def _by_height(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Of two sets of corners [3, F], the upper and the lower."""
    swap = first[1] > second[1]
    return torch.where(swap, second, first), torch.where(swap, first, second)


def _along(starts: Tensor, ends: Tensor, edges: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The x and the depth at which the chosen edges cross the rows `y`."""
    spans = ends - starts
    share = (y - starts[1].index_select(0, edges)) / spans[1].index_select(0, edges)
    x, depth = (starts[axis].index_select(0, edges) + share * spans[axis].index_select(0, edges) for axis in (0, 2))
    return x, depth


def interpolate(values: Tensor, points: Tensor, faces: Tensor, face_ids: Tensor) -> Tensor:
    """Vertex values [N, V, C] at each pixel: [N, S, S, C], zero where `face_ids` is -1.

    Differentiable in the values and the points.
    """
    return _scatter(*_fragments(values, points, faces, face_ids), face_ids.shape)


def shade(
    shader: Callable[[Tensor], Tensor], values: Tensor, points: Tensor, faces: Tensor, face_ids: Tensor
) -> Tensor:
    """`interpolate`, and then a `shader` from [N, 1, P, C] to [N, 1, P, D] that gets only each image's drawn pixels."""
    drawn, blended = _fragments(values, points, faces, face_ids)
    image = drawn // face_ids[0].numel()
    counts = image.bincount(minlength=len(face_ids))
    most = max(1, int(counts.max()))
    slots = torch.arange(len(drawn), device=drawn.device) + (most - counts).cumsum(0).index_select(0, image)
    shaded = shader(_scatter(slots, blended, (len(face_ids), 1, most)))
    return _scatter(drawn, shaded.flatten(0, 2).index_select(0, slots), face_ids.shape)


def _scatter(places: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return values.new_zeros(math.prod(shape), values.shape[1]).index_copy_(0, places, values).view(*shape, -1)


def _fragments(values: Tensor, points: Tensor, faces: Tensor, face_ids: Tensor) -> tuple[Tensor, Tensor]:
    """The drawn pixels [P], counted through the whole batch, and their values [P, C]."""
    size_px, drawn = face_ids.shape[-1], (face_ids.flatten() >= 0).nonzero()[:, 0]
    image, row = drawn // size_px**2, drawn // size_px
    corners = faces.index_select(0, face_ids.flatten().index_select(0, drawn)) + (image * points.shape[1])[:, None]
    pixels, flat = (drawn - row * size_px, row - image * size_px), corners.T.flatten()
    (ax, bx, cx), (ay, by, cy) = (
        axis.flatten().index_select(0, flat).view(3, len(drawn)) - pixel
        for axis, pixel in zip(to_pixels(points, size_px).unbind(2), pixels, strict=True)
    )
    areas = torch.stack([bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx])
    weights = (areas / areas.sum(0)).T
    blended = F.embedding_bag(corners, values.flatten(0, 1).contiguous(), mode="sum", per_sample_weights=weights)
    return drawn, blended
