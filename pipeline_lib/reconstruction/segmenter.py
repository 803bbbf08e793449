"""Estimating masks: a linear probe on the trunk's patches, sharpened along the photo's colour edges."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pipeline_lib.pixels import pixel_centres, resize, to_unit
from pipeline_lib.recognition.linear import fit_ridge
from pipeline_lib.reconstruction.patches import to_patches
from pipeline_lib.storage import Network

_SELF_TRAINING_ROUNDS = 8
_COLOUR_WIDTH = 0.06
_DILATIONS = (1, 2, 1, 2, 1)


class Segmenter(Network):
    def __init__(self, token_width: int) -> None:
        super().__init__(token_width=token_width)
        self.probe = nn.Linear(token_width, 1)

    def forward(self, tokens: Tensor, photos: Tensor) -> Tensor:
        """Masks [N, 1, S, S] from 0 to 1, at the size of the 8-bit `photos`."""
        scores = resize(self.probe(to_patches(tokens)).permute(0, 3, 1, 2), photos.shape[-1])
        return (0.5 + 2 * _follow_colours(scores, to_unit(photos))).clamp(0, 1)

    def fit_to_masks(self, tokens: Tensor, masks: Tensor) -> None:
        """Learn from given 8-bit masks."""
        patches = to_patches(tokens)
        targets = 2 * F.adaptive_avg_pool2d(to_unit(masks), patches.shape[1]) - 1
        fit_ridge(self.probe, patches.flatten(0, 2), targets.reshape(-1, 1))

    @torch.no_grad()
    def fit_to_boxes(self, tokens: Tensor) -> None:
        """Learn without masks. The middle of a box is mostly object and its corners mostly are not.

        The probe then relearns from its own decisions. It settles on the direction in which patches fall
        into two groups, object and background, and forgets where in the box a patch lies.
        """
        patches = to_patches(tokens)
        radii = pixel_centres(patches.shape[1], patches.device).norm(dim=-1)
        middle, corners = patches[:, radii < 0.4].flatten(0, 1), patches[:, radii > 1].flatten(0, 1)
        targets = torch.cat([torch.ones_like(middle[:, :1]), -torch.ones_like(corners[:, :1])])
        fit_ridge(self.probe, torch.cat([middle, corners]), targets, penalty=10)
        patches = patches.flatten(0, 2)
        for _ in range(_SELF_TRAINING_ROUNDS):
            fit_ridge(self.probe, patches, self.probe(patches).sign(), penalty=1)


def _follow_colours(scores: Tensor, images: Tensor) -> Tensor:
    """Repeatedly average each score with those of nearby pixels of a similar colour."""

    def neighbours(values: Tensor, dilation: int) -> Tensor:
        padded, size = F.pad(values, [dilation] * 4, mode="replicate"), values.shape[-1]
        offsets = (0, dilation, 2 * dilation)
        return torch.stack([padded[..., y : y + size, x : x + size] for y in offsets for x in offsets])

    weights = {
        dilation: (
            -(neighbours(images, dilation) - images).abs().mean(2, keepdim=True) / _COLOUR_WIDTH
        ).softmax(0)
        for dilation in set(_DILATIONS)
    }
    for dilation in _DILATIONS:
        scores = (weights[dilation] * neighbours(scores, dilation)).sum(0)
    return scores
