import numpy as np
import pytest
from PIL import ExifTags, Image

from pipeline_lib.datasets.images import Box, crop, decode, decode_mask
from pipeline_lib.errors import BowtieError

RED = (200, 30, 30)
PIXELS = np.arange(4 * 6 * 3, dtype=np.uint8).reshape(4, 6, 3)
# What a camera stores for each tag, so that the picture is displayed as PIXELS.
STORED = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


@pytest.mark.parametrize("tag", STORED)
def test_rotation_tags(tmp_path, tag):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    Image.fromarray(STORED[tag]).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(decode(tmp_path / "a.png"), PIXELS)
    assert np.array_equal(decode(tmp_path / "a.png", upright=False), STORED[tag])


@pytest.mark.parametrize(
    ("image", "file_format", "expected"),
    [
        *((Image.new("RGB", (32, 32), RED), name, RED) for name in ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "GIF")),
        (Image.new("RGB", (32, 32), RED).convert("CMYK"), "JPEG", RED),
        (Image.new("L", (32, 32), 90), "JPEG", (90, 90, 90)),
        (Image.new("I;16", (32, 32), 90 * 257), "PNG", (90, 90, 90)),
        (Image.new("I;16", (32, 32), 90 * 257), "TIFF", (90, 90, 90)),
        (Image.new("RGBA", (32, 32), (*RED, 0)), "PNG", (255, 255, 255)),
    ],
)
def test_formats_and_modes_whatever_the_extension(tmp_path, image, file_format, expected):
    image.save(tmp_path / "a.jpg", file_format)
    assert decode(tmp_path / "a.jpg").getpixel((9, 9)) == pytest.approx(expected, abs=4)


@pytest.mark.parametrize(("mode", "level"), [("L", 1), ("L", 255), ("RGB", 255), ("P", 255), ("1", 255), ("LA", 255)])
def test_masks_of_any_mode(tmp_path, mode, level):
    Image.fromarray(level * np.eye(4, dtype=np.uint8)).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(decode_mask(tmp_path / "a.png"), 255 * np.eye(4))


def test_an_empty_mask_is_refused(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    with pytest.raises(BowtieError, match="the mask is empty"):
        decode_mask(tmp_path / "a.png")


@pytest.mark.parametrize("size_px", [9, 50])
def test_a_crop_agrees_with_pillow(size_px):
    image = Image.fromarray(np.random.default_rng(0).integers(60, 200, (30, 40, 3), dtype=np.uint8))
    expected = image.crop((3, 4, 33, 25)).resize((size_px, size_px), Image.Resampling.BICUBIC)
    assert np.abs(crop(image, Box(3.2, 3.9, 33, 25), size_px).permute(1, 2, 0).int().numpy() - expected).max() <= 2


def test_a_crop_stretches_the_box_and_adds_no_bars():
    image = Image.new("RGB", (100, 60), "black")
    image.paste(RED, (10, 10, 90, 40))
    square = crop(image, Box(20, 20, 80, 30), 16)
    assert square.shape == (3, 16, 16)
    assert square.flatten(1).unique(dim=1).flatten().tolist() == list(RED)
