"""Textures that are the photo itself.

Each vertex has a texture flow of 9 numbers: where in the photo it lies (2), where its mirror partner lies (2),
how much each of those counts (2), and the colour for whatever share is left (3). Pixels blend the flow of
their face's corners and then read the photo, so the texture is as sharp as the photo is.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import look_up
from pipeline_lib.geometry.cameras import stretch
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.geometry.sphere import Sphere, blend

_DEPTH_PX = 48
_HIDDEN_BEHIND = 0.25
_HEAD_ON = 0.3
"""The cosine between normal and line of sight from which a view of a vertex is as good as any."""
_MIRROR_COST, _UNSEEN_MERIT, _SOFTNESS = 0.24, -0.4, 0.06
_GUESS_REACH = 0.3


def texture_flow(points: Tensor, extents: Tensor, photos: Tensor, sphere: Sphere) -> Tensor:
    """[N, V, 9], for vertices in the box frame. One that the photo does not show takes its partner's colour,
    and if neither is shown, a blur of the colours nearby: the face is never printed on the back of the head."""
    placed = stretch(points, extents)
    flow, face_ids = placed[..., :2], rasterise(placed, sphere.faces, _DEPTH_PX)
    surface = interpolate(points[..., 2:], placed, sphere.faces, face_ids)[..., 0].masked_fill(face_ids < 0, 10)
    hidden = points[..., 2] - look_up(surface[:, None], flow[:, None])[:, 0, 0] > _HIDDEN_BEHIND
    merit = (-sphere.normals(points)[..., 2]).clamp(max=_HEAD_ON).masked_fill(hidden, -1)
    merits = [merit, merit[:, sphere.mirror] - _MIRROR_COST, torch.full_like(merit, _UNSEEN_MERIT)]
    shares = (torch.stack(merits, dim=2) / _SOFTNESS).softmax(2)

    seen = look_up(photos, flow[:, None])[:, :, 0].mT
    kernel = (-torch.cdist(sphere.vertices, sphere.vertices).square() / (2 * _GUESS_REACH**2)).exp()
    spread = blend(shares[..., :1] * F.pad(seen, (0, 1), value=1), kernel + kernel[sphere.mirror])
    guesses = spread[..., :3] / spread[..., 3:].clamp(min=1e-20)
    return torch.cat([flow, flow[:, sphere.mirror], shares[..., :2], guesses], dim=2)


def sample_texture(flow: Tensor, photos: Tensor) -> Tensor:
    """The colours [N, 3, H, W] of per-pixel texture flow [N, H, W, 9]."""
    own, mirrored = look_up(photos, flow[..., :2]), look_up(photos, flow[..., 2:4])
    own_share, mirrored_share, guess = flow[..., 4:].movedim(-1, 1).split([1, 1, 3], dim=1)
    return guess + own_share * (own - guess) + mirrored_share * (mirrored - guess)


def unwrap(sphere: Sphere) -> tuple[Tensor, Tensor]:
    """Points [2 V, 2] from -1 to 1 and their faces: the sphere's left and right halves, as discs side by side."""
    x, rest = sphere.vertices[:, :1], F.normalize(sphere.vertices[:, 1:], dim=1)
    discs = [rest * (side * x).clamp(-1, 1).acos() / (0.62 * math.pi) for side in (1, -1)]
    points = torch.cat([(disc + disc.new_tensor([at, 0])) for disc, at in zip(discs, (-1, 1), strict=True)])
    on_right = x[sphere.faces].mean(1) < 0
    return points * points.new_tensor([0.5, 1]), sphere.faces + on_right * len(x)
