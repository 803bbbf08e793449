"""Textures that are the photo itself, wherever it shows the surface.

Each vertex has a texture flow of 6 numbers: where in the photo it lies (2), where its mirror partner lies (2), and
how much each of those counts (2). Pixels blend the flow of their face's corners and then read the photo, so the
texture is as sharp as the photo is. Whatever share is left comes from the *chart*: a picture of one half of the
surface as a disc, which serves both halves.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import look_up
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.geometry.sphere import Sphere

_DEPTH_PX = 48
_HIDDEN_BEHIND = 0.25
_HEAD_ON = 0.6
"""The cosine between normal and line of sight from which a view of a vertex is as good as any."""
_GRAZING = 0.25
"""And the one under which the photo's colours are too stretched to use."""
_MIRROR_COST, _SOFTNESS = 0.25, 0.05
_DISC_RADIUS = 0.62 * math.pi
"""As an angle on the sphere. It is over a right angle, because faces cross the plane of symmetry."""


def facing(points: Tensor, sphere: Sphere) -> Tensor:
    """[N, V]: the cosine at which the camera sees each of the projected vertices, or -1 if it is hidden."""
    placed = points / points[..., :2].abs().amax((1, 2), keepdim=True)
    face_ids = rasterise(placed, sphere.faces, _DEPTH_PX)
    surface = interpolate(points[..., 2:], placed, sphere.faces, face_ids)[..., 0].masked_fill(face_ids < 0, 10)
    hidden = points[..., 2] - look_up(surface[:, None], placed[:, None, :, :2])[:, 0, 0] > _HIDDEN_BEHIND
    return (-sphere.normals(points)[..., 2]).masked_fill(hidden, -1)


def texture_flow(places: Tensor, cosines: Tensor, sphere: Sphere) -> Tensor:
    """[N, V, 6], from each vertex's place in the photo [N, V, 2] and how well it is seen there."""
    merit = cosines.clamp(max=_HEAD_ON)
    mirrored = merit[:, sphere.mirror]
    is_shown = ((torch.maximum(merit, mirrored) - _GRAZING) / _SOFTNESS).sigmoid()
    is_own = ((merit - (mirrored - _MIRROR_COST).clamp(min=_GRAZING).minimum(mirrored)) / _SOFTNESS).sigmoid()
    shares = is_shown[..., None] * torch.stack([is_own, 1 - is_own], dim=2)
    return torch.cat([places, places[:, sphere.mirror], shares], dim=2)


def read_photo(flow: Tensor, photos: Tensor) -> tuple[Tensor, Tensor]:
    """For per-pixel flow [N, H, W, 6]: the colours [N, 3, H, W] times their share, and that share [N, 1, H, W]."""
    own, mirrored = flow[..., 4:].movedim(-1, 1).chunk(2, dim=1)
    return own * look_up(photos, flow[..., :2]) + mirrored * look_up(photos, flow[..., 2:4]), own + mirrored


def sample_texture(flow: Tensor, photos: Tensor, places: Tensor, charts: Tensor) -> Tensor:
    """The colours [N, 3, H, W] of pixels that lie at `places` [N, H, W, 3] on the sphere."""
    colours, shown = read_photo(flow, photos)
    halved = torch.cat([places[..., :1].abs(), places[..., 1:]], dim=-1)
    return colours + (1 - shown) * look_up(charts, to_disc(halved))


def to_disc(places: Tensor) -> Tensor:
    """Points [..., 3] of the sphere, in the chart [..., 2]: azimuthal equidistant, about the object's left."""
    across = places[..., 1:].square().sum(-1, keepdim=True).sqrt()
    return places[..., 1:] * (torch.atan2(across, places[..., :1]) / (_DISC_RADIUS * across + 1e-6))


def on_chart(values: Tensor, sphere: Sphere, size_px: int) -> Tensor:
    """Vertex values [N, V, C] at each texel [N, S, S, C]. Zero outside the disc."""
    faces = sphere.faces[sphere.vertices[sphere.faces, 0].amin(1) > math.cos(_DISC_RADIUS)]
    points = F.pad(to_disc(sphere.vertices), (0, 1))[None]
    texels = interpolate(values.movedim(0, 1).flatten(1)[None], points, faces, rasterise(points, faces, size_px))
    return texels[0].unflatten(2, (len(values), -1)).movedim(2, 0)


def unwrap(sphere: Sphere) -> tuple[Tensor, Tensor]:
    """Points [2 V, 2] from -1 to 1 and their faces: the sphere's left and right halves, as discs side by side."""
    disc = to_disc(sphere.vertices)
    points = torch.cat([disc - disc.new_tensor([1, 0]), disc[sphere.mirror] + disc.new_tensor([1, 0])])
    on_right = sphere.vertices[sphere.faces, :1].mean(1) < 0
    return points * points.new_tensor([0.5, 1]), sphere.faces + on_right * len(disc)
