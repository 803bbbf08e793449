"""The one decoder and the one crop, for every photo and every render."""

from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pillow_heif
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

from pipeline_lib.errors import BowtieError

pillow_heif.register_heif_opener()

# Named, because some of Pillow's other readers start external programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")


class Box(NamedTuple):
    """In pixels, from the top left corner of the top left pixel."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def size(self) -> tuple[float, float]:
        return self.right - self.left, self.bottom - self.top

    @property
    def extent(self) -> tuple[float, float]:
        """The half-sides in the box frame, where the longer is 1."""
        width, height = self.size
        return width / max(width, height), height / max(width, height)

    def clip(self, width: int, height: int) -> Self:
        return type(self)(max(self.left, 0), max(self.top, 0), min(self.right, width), min(self.bottom, height))


def looks_like_photo(path: Path) -> bool:
    """From the file's first bytes alone."""
    try:
        with Image.open(path, formats=_FORMATS) if path.is_file() else nullcontext() as image:
            return image is not None
    except Exception:  # whatever it is, it is not a photo
        return False


def decode(path: Path, upright: bool = True, enough_px: int | None = None) -> Image.Image:
    """Decode the whole file to 8-bit RGB, with transparency on white.

    `upright` obeys the rotation tag. With `enough_px`, a large photo may shrink until its shorter side is that
    long, which for a JPEG saves most of the time.
    """
    image = _to_rgb(_open(path, upright, enough_px), background="white")
    return image.reduce(max(1, min(image.size) // enough_px)) if enough_px else image


def decode_mask(path: Path, upright: bool = True) -> Image.Image:
    """Decode a mask to grey levels, 255 on the object. The file may hold 0 and 1, or 0 to 255."""
    image = _open(path, upright)
    if image.mode.startswith("I") and np.asarray(image).max() < 256:
        image = image.convert("L")
    mask = _to_rgb(image, background="black").convert("L")
    peak = int(np.asarray(mask).max())
    if not peak:
        raise BowtieError(f"{path}: the mask is empty; redraw it or remove it")
    return mask.point(lambda level: level * 255 // peak)


def _open(path: Path, upright: bool, enough_px: int | None = None) -> Image.Image:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if enough_px:
                image.draft(None, (enough_px, enough_px))
            image.load()
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            return image
    except FileNotFoundError:
        raise BowtieError(f"{path}: missing; restore the file") from None
    except Image.DecompressionBombError:
        raise BowtieError(f"{path}: larger than 178 megapixels; save a smaller copy") from None
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise BowtieError(f"{path}: unreadable ({error}); replace or remove the file") from error


def _to_rgb(image: Image.Image, background: str) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of rescaling
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def stretch_pixels(image: Tensor, size_px: int) -> Tensor:
    """uint8 [..., C, H, W] to a square, by Pillow's bicubic filter, which torch runs several times quicker."""
    pixels = image.movedim(-3, -1)  # a batch made this way keeps a decoded photo's quicker, channels-last layout
    batch = pixels.reshape(-1, *pixels.shape[-3:]).movedim(-1, 1)
    square = F.interpolate(batch, (size_px, size_px), mode="bicubic", antialias=True)
    return square.reshape(*image.shape[:-2], size_px, size_px).contiguous()


def cut(image: Image.Image, box: Box | None) -> Tensor:
    """The pixels, uint8 [C, H, W], nearest to the box. By default, all."""
    if box and box != (0, 0, *image.size):
        left, top = min(round(box.left), image.width - 1), min(round(box.top), image.height - 1)
        image = image.crop((left, top, max(round(box.right), left + 1), max(round(box.bottom), top + 1)))
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1)


def crop(image: Image.Image, box: Box | None, size_px: int) -> Tensor:
    """Stretch the box to a square: uint8 [C, S, S]."""
    return stretch_pixels(cut(image, box), size_px)
