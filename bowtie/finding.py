"""Finding the object in a photo that nobody cropped."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from pipeline_lib.datasets.images import Box
from pipeline_lib.pixels import resize

_MAP_PX = 48


def object_scores(patches: Tensor, attention: Tensor) -> Tensor:
    """[G, G], positive on the object, for any kind of object.

    The class token's `attention` [G, G] marks a part of the object, and the background lies where it looks
    least, above all at the border. A ridge regression on this photo's `patches` [G, G, C] spreads both.
    """
    background = F.pad(torch.full_like(attention[1:-1, 1:-1], 0.3), [1] * 4, value=1)
    votes = ((attention > attention.mean()).float() - (attention < attention.median()) * background).flatten()
    unit = F.normalize(patches.flatten(0, 1))
    kernel = unit @ unit.T
    return (kernel @ torch.linalg.solve(kernel + torch.diag(5 / (votes.abs() + 1e-3)), votes.sign())).view_as(attention)


def box_around(scores: Tensor, weights: Tensor, size: tuple[int, int], margin: float = 0) -> Box:
    """The box, in a photo of this size, of the regions with positive `scores` [G, G] that hold the most weight.

    The whole photo if there is no such region.
    """
    inside, heavy = (resize(x[None, None], _MAP_PX)[0, 0].numpy() for x in (scores, weights))
    regions, count = ndimage.label(inside > 0)
    if not count:
        return Box(0, 0, *size)
    totals = ndimage.sum_labels(heavy, regions, range(1, count + 1))
    pixels = np.argwhere(np.isin(regions, 1 + np.flatnonzero(totals >= totals.max() / 2)))[:, ::-1]
    low, high = pixels.min(0) / _MAP_PX * size, (pixels.max(0) + 1) / _MAP_PX * size
    return Box(*np.concatenate([low - margin * (high - low), high + margin * (high - low)]).tolist()).clip(*size)
