"""The one decoder, for every photo and every mask."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path

import numpy as np
import pi_heif
import tifffile
from PIL import ExifTags, Image, ImageCms

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError

pi_heif.register_heif_opener()

MAX_MEGAPIXELS = 210
Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6  # Pillow's own limit warns of a phone's photos

# Named, because some of Pillow's other readers start external programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def looks_like_photo(path: Path) -> bool:
    """From the file's first bytes alone."""
    try:
        with Image.open(path, formats=_FORMATS) if path.is_file() else nullcontext() as image:
            return image is not None
    except Exception:  # whatever it is, it is not a photo
        return False


def photo_size(path: Path) -> tuple[int, int]:
    """The width and height as displayed, from the file's header where that is enough."""
    with _explained(path), _open(path) as image:
        return _displayed_size(image, _orientation(image))


def decode(path: Path, upright: bool = True, enough_px: int | None = None) -> Image.Image:
    return decode_region(path, None, upright, enough_px)[0]


def decode_region(
    path: Path, box: Box | None, upright: bool = True, enough_px: int | None = None
) -> tuple[Image.Image, tuple[int, int]]:
    """The whole file as 8-bit sRGB, with transparency on white, and its size before any shrinking.

    `upright` obeys the rotation tag. With `enough_px`, a large photo may shrink until the shorter side of `box`
    (by default all of it) is that long, which for a JPEG saves most of the time.
    """
    with _explained(path), _open(path) as image:
        orientation = _orientation(image) if upright else 1
        size, stored_px = _displayed_size(image, orientation), min(image.size)
        wanted_px = stored_px
        if enough_px:
            wanted_px = min(stored_px, round(stored_px * enough_px / max(1, min(box.size if box else size))))
            image.draft(None, (wanted_px, wanted_px))
        image.load()
        pixels = _to_rgb(image)
        pixels = pixels.reduce(factor) if (factor := min(pixels.size) // max(1, wanted_px)) > 1 else pixels
        return _turned(pixels, orientation), size


def decode_raw(path: Path, upright: bool = True) -> Image.Image:
    """In the file's own mode, for masks."""
    with _explained(path), _open(path) as image:
        image.load()
        return _turned(image, _orientation(image) if upright else 1)


def as_rgb(picture: Image.Image | np.ndarray) -> Image.Image:
    """A picture in memory, as `decode` would give it from a file. An array is [H, W] or [H, W, 1 to 4 channels]."""
    if isinstance(picture, Image.Image):
        return _turned(_to_rgb(picture), _orientation(picture))
    if picture.ndim not in (2, 3) or (picture.ndim == 3 and picture.shape[2] > 4) or not picture.size:
        raise BowtieError(f"An array of shape {picture.shape} is no picture; give height x width x RGB")
    return _to_rgb(_from_array(picture))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise BowtieError(f"{path}: missing; restore the file") from None
    except Image.DecompressionBombError:
        raise BowtieError(f"{path}: larger than {MAX_MEGAPIXELS} megapixels; save a smaller copy") from None
    except Exception as error:  # each decoder fails in its own way
        raise BowtieError(f"{path}: unreadable ({error}); replace or remove the file") from error


def _open(path: Path) -> Image.Image:
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_STARTS
    image = (is_tiff and _open_deep_tiff(path)) or Image.open(path, formats=_FORMATS)
    _require_size(*image.size)
    return image


def _require_size(width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 10**6:
        raise Image.DecompressionBombError


def _open_deep_tiff(path: Path) -> Image.Image | None:
    """A grey or RGB TIFF with over 8 bits a sample, or in planes. Pillow misreads or refuses many of those."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        kinds = (tifffile.PHOTOMETRIC.MINISWHITE, tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
        in_planes = page.samplesperpixel > 1 and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        if page.photometric not in kinds or (page.bitspersample <= 8 and not in_planes):
            return None
        _require_size(page.imagewidth, page.imagelength)
        samples = np.moveaxis(page.asarray(), 0, -1) if in_planes else page.asarray()
        if samples.ndim == 3 and page.extrasamples[:1] == (tifffile.EXTRASAMPLE.UNSPECIFIED,):
            samples = samples[..., :3]  # further bands are no transparency
        image = _from_array(samples, page.bitspersample, page.photometric == tifffile.PHOTOMETRIC.MINISWHITE)
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        return image


def _from_array(samples: np.ndarray, bits: int = 16, white_is_zero: bool = False) -> Image.Image:
    """Deeper samples are taken to span the smallest usual range that holds them: 0 to 1, 8 bits, or their own bits."""
    if samples.dtype != np.uint8:
        is_whole, values = samples.dtype.kind in "iu", np.nan_to_num(samples.astype(np.float32), posinf=0, neginf=0)
        low, high = (values.min(), values.max()) if is_whole else np.percentile(values, [1, 99]) * 0.8
        tops = [top for top in ([] if is_whole else [1]) + [255, 2 ** min(bits, 16) - 1] if high <= top]
        if tops and low >= -0.1 * tops[0]:
            values = values / tops[0]
        else:
            values = (values - values.min()) / max(np.ptp(values), 1e-12)
        samples = (255 * values.clip(0, 1)).round().astype(np.uint8)
    samples = samples[..., 0] if samples.shape[2:] == (1,) else samples
    return Image.fromarray(255 - samples if white_is_zero else samples)


def _orientation(image: Image.Image) -> int:
    """The one tag is read alone: Pillow's `exif_transpose` writes all the others back, and fails if one is mistyped."""
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    tag = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(tag) if str(tag).isdecimal() else 1


def _displayed_size(image: Image.Image, orientation: int) -> tuple[int, int]:
    return (image.height, image.width) if orientation in (5, 6, 7, 8) else image.size


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _to_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow would clip these instead of rescaling
        image = _from_array(np.asarray(image))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    mode = {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")
    image = image if image.mode == mode else (image.convert("RGBA") if alpha else image).convert(mode)
    if profile and (transform := _transform_to_srgb(profile, mode)):
        image = transform.apply(image)
    image = image if image.mode == "RGB" else image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha) if alpha else image


@lru_cache(16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is damaged or of another mode, which viewers pass over too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
