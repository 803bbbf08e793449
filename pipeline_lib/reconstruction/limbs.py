"""Thin parts. Limbs are too thin for the mesh: their keypoints float beside it, and their mask does not shape it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import look_up, pixel_centres, resize
from pipeline_lib.geometry.cameras import stretch

_GRID_PX, _BLUR_PX = 32, 7
_THICK = 0.5
"""The share of its surroundings that the mask covers, from which a place is on the body."""
_MOSTLY = 0.75
_SPOKE_RADIUS = 0.1


def _thickness(masks: Tensor) -> Tensor:
    return F.avg_pool2d(resize(masks, _GRID_PX), _BLUR_PX, 1, _BLUR_PX // 2)


def find_limbs(keypoints: Tensor, sides: Tensor, masks: Tensor, extents: Tensor) -> list[int]:
    """Those left and right keypoints that often lie off the thick part of the mask: in a bird, the feet."""
    on_body = look_up(_thickness(masks), stretch(keypoints[..., :2], extents)[:, None])[:, 0, 0] > _THICK
    visible = keypoints[..., 2]
    return ((sides != 0) & ((on_body * visible).sum(0) < _MOSTLY * visible.sum(0))).nonzero()[:, 0].tolist()


def without_limbs(masks: Tensor, keypoints: Tensor, is_limb: Tensor, extents: Tensor) -> Tensor:
    """Masks [N, 1, S, S], less their thin parts wherever the nearest of the keypoints [N, K, 2] is a limb's."""
    places = pixel_centres(_GRID_PX, masks.device).flatten(0, 1) * extents[:, None]
    distances = keypoints.square().sum(-1)[:, None] - 2 * places @ keypoints.mT  # squared, less the places' own
    near_limb = is_limb[distances.argmin(2)].view(-1, 1, _GRID_PX, _GRID_PX)
    kept = (0.5 + 8 * (_thickness(masks) - _THICK)).clamp(0, 1).where(near_limb, 1)
    return masks * resize(kept, masks.shape[-1])


def spokes(keypoints: Tensor, is_limb: Tensor, extents: Tensor, size_px: int) -> Tensor:
    """Masks [N, 1, S, S] of a bar from the middle to each keypoint [N, K, 2] but the limbs'.

    They hold a tail that an estimated mask missed, which would otherwise stay behind in the background.
    """
    middles = keypoints.mean(1, keepdim=True)
    places = pixel_centres(size_px, keypoints.device).flatten(0, 1) * extents[:, None] - middles
    ends = torch.where(is_limb[:, None], 0, keypoints - middles)
    products, lengths = ends @ places.mT, ends.square().sum(-1, keepdim=True)
    along = (products / lengths.clamp(min=1e-6)).clamp(0, 1)
    squared_distances = places.square().sum(-1) + (along * (along * lengths - 2 * products)).amin(1)
    return (squared_distances < _SPOKE_RADIUS**2).view(-1, 1, size_px, size_px).to(keypoints)
