"""Tensors as pictures. A sheet of them is uint8 [rows, columns, 3, S, S]."""

from pathlib import Path

import torch.nn.functional as F
from PIL import Image
from torch import Tensor

GAP_PX = 2


def to_picture(image: Tensor) -> Image.Image:
    """uint8 [3, H, W] as a Pillow image."""
    return Image.fromarray(image.permute(1, 2, 0).cpu().numpy())


def sheet_picture(sheet: Tensor) -> Image.Image:
    cells = F.pad(sheet.cpu(), [GAP_PX, 0] * 2, value=255)
    pixels = F.pad(cells.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2), [0, GAP_PX] * 2, value=255)
    return to_picture(pixels)


def save_sheet(sheet: Tensor, path: Path) -> None:
    sheet_picture(sheet).save(path)
