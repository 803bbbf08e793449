"""Finding the object in a photo that nobody cropped."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.pixels import resize

_MAP_PX = 48


def object_scores(patches: Tensor, saliency: Tensor, seed_share: float) -> Tensor:
    """[G, G], positive on the object, for any kind of object.

    `saliency` [G, G] marks a part of the object, and the background lies where it is
    least, above all at the border. A ridge regression on this photo's `patches` [G, G, C] spreads both.
    """
    background = F.pad(torch.full_like(saliency[1:-1, 1:-1], 0.3), [1] * 4, value=1)
    seeds = saliency > torch.maximum(saliency.mean(), seed_share * saliency.max())
    votes = (seeds.float() - (saliency < saliency.median()) * background).flatten()
    unit = F.normalize(patches.flatten(0, 1))
    kernel = unit @ unit.T
    return (kernel @ torch.linalg.solve(kernel + torch.diag(5 / (votes.abs() + 1e-3)), votes.sign())).view_as(saliency)


def box_around(scores: Tensor, weights: Tensor, frame: Box) -> Box:
    """The box of the regions with positive `scores` [G, G] that hold the most weight. The maps cover `frame`.

    The whole frame if there is no such region.
    """
    inside, heavy = (resize(x[None, None], _MAP_PX)[0, 0].numpy() for x in (scores, weights))
    regions, count = ndimage.label(inside > 0)
    if not count:
        return frame
    totals = ndimage.sum_labels(heavy, regions, range(1, count + 1))
    pixels = np.argwhere(np.isin(regions, 1 + np.flatnonzero(totals >= totals.max() / 2)))[:, ::-1]
    corners = np.stack([pixels.min(0), pixels.max(0) + 1]) / _MAP_PX * frame.size + frame[:2]
    return Box(*corners.flatten().tolist())
