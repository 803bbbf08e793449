"""Sheets of pictures: uint8 [rows, columns, 3, S, S]."""

from pathlib import Path

import torch.nn.functional as F
from PIL import Image
from torch import Tensor

GAP_PX = 2


def sheet_picture(sheet: Tensor) -> Image.Image:
    cells = F.pad(sheet.cpu(), [GAP_PX, 0] * 2, value=255)
    pixels = F.pad(cells.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2), [0, GAP_PX] * 2, value=255)
    return Image.fromarray(pixels.permute(1, 2, 0).numpy())


def save_sheet(sheet: Tensor, path: Path) -> None:
    sheet_picture(sheet).save(path)
