"""Masks as tools save them: grey levels, transparency, small whole numbers, palettes and trimaps."""

from pathlib import Path

import numpy as np
from PIL import Image

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.images import decode_raw

_VOID, _VOID_COLOUR = 255, (224, 224, 192)
"""How Pascal VOC marks a border that is neither object nor background."""
_MOST_LABELS = 100
"""A mask with no level from here up, but for the void, holds labels and not shades."""


def decode_mask(path: Path, upright: bool = True) -> Image.Image:
    """Grey levels, 255 on the object. A border of unsure pixels is left to the background."""
    levels = _levels(decode_raw(path, upright))
    values = set(np.flatnonzero(np.bincount(levels.flatten())).tolist())
    labels = values - {0, _VOID}
    if labels and max(labels) < _MOST_LABELS and (_VOID not in values or len(labels) <= 20):
        levels = 255 * _object_among_labels(levels, values - {_VOID})
    elif len(labels) == 1 and {0, 255} < values and _lies_between(levels, 0, 255):  # a matting trimap
        levels = 255 * (levels == 255)
    levels = (levels.astype(np.uint16) * 255 // max(1, levels.max())).astype(np.uint8)

    if (covered := levels > 127).all() or not covered.any():
        raise BowtieError(f"{path}: the mask is {'full' if covered.any() else 'empty'}; redraw it or remove it")
    if _frame(covered).all():
        raise BowtieError(f"{path}: the mask is white all round its edge; invert it, so that the object is white")
    return Image.fromarray(levels)


def _levels(image: Image.Image) -> np.ndarray:
    """uint8 [H, W], whether they are shades or labels."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, np.float32)
        is_labels = values.max() <= 255 and image.mode != "F"
        return (values if is_labels else 255 * values.clip(0) / max(values.max(), 1e-6)).round().astype(np.uint8)
    if image.mode == "L" and not image.has_transparency_data:
        return np.asarray(image)
    colours, alpha = np.split(np.asarray(image.convert("RGBA")), [3], axis=2)
    if alpha.min() < 128 <= alpha.max() and image.mode != "P":
        return alpha[..., 0]
    colours = colours * (alpha > 127)
    if np.ptp(colours, axis=2).max() < 32:
        return colours.max(2)
    if image.mode == "P" and colours.any(2).all():  # no colour is black, so the numbers must say what is background
        return np.asarray(image)
    return 255 * ((colours.max(2) > 48) & (colours != _VOID_COLOUR).any(2)).astype(np.uint8)


def _object_among_labels(levels: np.ndarray, labels: set[int]) -> np.ndarray:
    if labels in ({1, 2, 3}, {1, 3}, {2, 3}):  # Oxford-IIIT Pet: object, background, border
        return levels == 1
    if labels == {1, 2} or (labels == {0, 1, 2} and _lies_between(levels, 0, 1)):
        # Tools number these both ways, so the background is whichever holds more of the picture's edge.
        first, second = sorted(labels)[:2]
        edge = _frame(levels)
        return levels == (second if (edge == first).sum() > (edge == second).sum() else first)
    return (levels != 0) & (levels != _VOID)


def _lies_between(levels: np.ndarray, first: int, second: int) -> bool:
    """Whether some third level keeps these two apart along most of their outlines."""
    pairs = [(levels[1:], levels[:-1]), (levels[:, 1:], levels[:, :-1])]
    touching = sum((((a == first) & (b == second)) | ((a == second) & (b == first))).sum() for a, b in pairs)
    outlines = [sum(((a == level) != (b == level)).sum() for a, b in pairs) for level in (first, second)]
    return bool(touching < min(outlines) / 4)


def _frame(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
