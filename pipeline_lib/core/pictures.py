"""Tensors as pictures. A sheet of them is uint8 [rows, columns, 3, S, S]."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from pipeline_lib.core.pixels import pixel_centres, to_bytes, to_unit

_GAP_PX, _FONT_PX = 2, 13
_NAMES_PX, _NAME_LETTERS, _HEADS_PX = 150, 21, 20


def to_picture(image: Tensor) -> Image.Image:
    """uint8 [3, H, W] as a Pillow image."""
    return Image.fromarray(image.permute(1, 2, 0).cpu().numpy())


def unstretched(crops: Tensor, extents: Tensor, size_px: int) -> Tensor:
    """8-bit square crops in their true proportions, on grey."""
    grid = pixel_centres(size_px) / extents[:, None, None]
    large = F.interpolate(to_unit(crops), (size_px, size_px), mode="bilinear", antialias=True)
    return to_bytes(0.5 + F.grid_sample(large - 0.5, grid, align_corners=False))


def tiled(sheet: Tensor) -> Image.Image:
    """Without gaps."""
    return to_picture(sheet.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2))


def sheet_picture(sheet: Tensor, names: Sequence[str] = (), heads: Sequence[str] = ()) -> Image.Image:
    """With `names` beside its rows, and `heads` over its columns."""
    cells, pitch = tiled(F.pad(sheet.cpu(), [0, _GAP_PX] * 2, value=255)), sheet.shape[-1] + _GAP_PX
    left, top = _NAMES_PX if names else _GAP_PX, _HEADS_PX if heads else _GAP_PX
    picture = Image.new("RGB", (left + cells.width, top + cells.height), "white")
    picture.paste(cells, (left, top))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(_FONT_PX)
    for row, name in enumerate(names):
        lines = textwrap.fill(name.replace("_", " "), _NAME_LETTERS, max_lines=max(1, pitch // (_FONT_PX + 4)))
        draw.text((4, top + (row + 0.5) * pitch), lines, "black", font, "lm")
    for column, head in enumerate(heads):
        draw.text((left + (column + 0.5) * pitch, top / 2), head, "black", font, "mm")
    return picture


def save_sheet(sheet: Tensor, path: Path, names: Sequence[str] = (), heads: Sequence[str] = ()) -> None:
    sheet_picture(sheet, names, heads).save(path, compress_level=1)


def degree_heads(angles_deg: Tensor) -> list[str]:
    return [f"{angle:.0f}°" for angle in torch.remainder(angles_deg, 360).tolist()]
