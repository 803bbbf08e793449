"""Estimating masks: a linear probe on the trunk's patches, sharpened along the photo's colour edges."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from pipeline_lib.core.compute import LIGHT_BATCH, Compute
from pipeline_lib.core.linear import fit_ridge
from pipeline_lib.core.pixels import dilate, erode, fill, pixel_centres, resize, to_bytes, to_unit
from pipeline_lib.core.storage import Network, array_writer
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.reconstruction.patches import to_patches

_COMPONENTS = 3
_COLOUR_WIDTH = 0.06
_ROUNDS = 2
_BIAS = 0.15
_COLOUR_WEIGHT = 0.7
_COLOUR_NOISE = 0.02
_RIM, _BENEFIT_OF_DOUBT = 0.06, 0.55
_LEVELS = 12


class Segmenter(Network):
    def __init__(self, token_width: int) -> None:
        super().__init__(token_width=token_width)
        self.probe = nn.Linear(token_width, 1)

    def forward(self, tokens: Tensor, photos: Tensor) -> Tensor:
        """Masks [N, 1, S, S] from 0 to 1, at the size of the 8-bit `photos`."""
        scores = resize(self.probe(to_patches(tokens)).permute(0, 3, 1, 2), photos.shape[-1])
        images = to_unit(photos)
        for _ in range(_ROUNDS):
            likeness = _colour_likeness(erode((scores > 0.5).float(), 2), (scores < -0.5).float(), images)
            scores = _follow_colours(scores - _BIAS + _COLOUR_WEIGHT * likeness, images)
        return (0.5 + 2 * scores).clamp(0, 1)

    def fit_to_masks(self, tokens: Tensor, masks: Tensor) -> None:
        """Learn from given 8-bit masks."""
        patches = to_patches(tokens)
        targets = 2 * F.adaptive_avg_pool2d(to_unit(masks), patches.shape[1]) - 1
        fit_ridge(self.probe, patches.flatten(0, 2), targets.reshape(-1, 1))

    @torch.no_grad()
    def fit_to_boxes(self, tokens: Tensor) -> None:
        """Learn without masks.

        One of the patches' first principal components separates object from background. It is the one that
        changes most from the middle of the boxes to their corners, and the probe learns its sign.
        """
        patches = to_patches(tokens)
        radii = pixel_centres(patches.shape[1], patches.device).norm(dim=-1).flatten().repeat(len(patches))
        patches = patches.flatten(0, 2)
        components = (patches - patches.mean(0)) @ torch.linalg.eigh(patches.T.cov()).eigenvectors[:, -_COMPONENTS:]
        outwards = radii @ components
        best = outwards.abs().argmax()
        fit_ridge(self.probe, patches, -(outwards[best] * components[:, best, None]).sign())


def write_masks(
    segmenter: Segmenter, tokens: Tensor, data: Prepared, given: Tensor, compute: Compute, path: Path
) -> None:
    """An 8-bit mask for every photo. The rows `given` keep the data set's own, and all others are estimated."""
    with array_writer(path) as append:
        for rows in tqdm(torch.arange(len(tokens)).split(512), "masks", delay=2, mininterval=2):
            masks, missing = data.masks[rows], ~torch.isin(rows, given)
            if missing.any():
                found = compute.map(segmenter, tokens, data.low, rows=rows[missing], cpu_batch=LIGHT_BATCH)
                masks[missing] = to_bytes(found)
            append(masks)


def tighten(masks: Tensor, images: Tensor) -> Tensor:
    """Masks at the images' size, without the rim of background that they take in, which would end on the texture."""
    size_px = images.shape[-1]
    masks = resize(masks, size_px)
    rim_px = max(1, round(_RIM * size_px))
    core, around = erode((masks > 0.5).float(), rim_px), (masks < 0.1).float()
    scores = _colour_likeness(core, around, images) + _palette_likeness(core, around, images)
    scores = (scores + _BENEFIT_OF_DOUBT).where(core == 0, 1).where(around == 0, -0.2)
    doubts = (0.5 - 2 * _follow_colours(scores, images, (1, 1))).clamp(0, 1) * (1 - core)
    outside = (masks < 0.5).float()
    for _ in range(rim_px + 1):  # from the outside in, so that an eye of the background's colour stays
        outside = torch.maximum(outside, dilate(outside, 1).minimum(doubts))
    return masks * (1 - outside)


def _palette_likeness(inside: Tensor, outside: Tensor, images: Tensor) -> Tensor:
    """From -1 to 1: whether each pixel's colour is commoner in the one region or in the other."""
    levels = (images.flatten(2) * (_LEVELS - 1)).round().long()
    colours = ((levels[:, :1] * _LEVELS + levels[:, 1:2]) * _LEVELS + levels[:, 2:]).expand(-1, 2, -1)
    regions = F.normalize(torch.cat([inside, outside], dim=1).flatten(2), p=1, dim=2)
    palettes = regions.new_zeros(len(images), 2, _LEVELS**3).scatter_add(2, colours, regions)
    ours, theirs = palettes.gather(2, colours).unflatten(2, images.shape[2:]).chunk(2, dim=1)
    return (ours - theirs) / (ours + theirs + 0.002)


def _colour_likeness(inside: Tensor, outside: Tensor, images: Tensor) -> Tensor:
    """From -1 to 1: whether each pixel has the colour of the nearest sure object or of the nearest sure background.

    A patch that holds any of the object scores as object, so without this a mask is a patch too wide.
    """
    to_inside, to_outside = ((images - fill(images, sure)).square().sum(1, keepdim=True) for sure in (inside, outside))
    return (to_outside - to_inside) / (to_outside + to_inside + _COLOUR_NOISE)


def _follow_colours(scores: Tensor, images: Tensor, dilations: tuple[int, ...] = (1, 2, 1)) -> Tensor:
    """Repeatedly average each score with those of nearby pixels of a similar colour."""

    def neighbours(values: Tensor, dilation: int) -> Tensor:
        padded, size = F.pad(values, [dilation] * 4, mode="replicate"), values.shape[-1]
        offsets = (0, dilation, 2 * dilation)
        return torch.stack([padded[..., y : y + size, x : x + size] for y in offsets for x in offsets])

    weights = {
        dilation: (-(neighbours(images, dilation) - images).abs().mean(2, keepdim=True) / _COLOUR_WIDTH).softmax(0)
        for dilation in set(dilations)
    }
    for dilation in dilations:
        scores = (weights[dilation] * neighbours(scores, dilation)).sum(0)
    return scores
