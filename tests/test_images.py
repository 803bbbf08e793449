import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.images import as_rgb, decode, decode_region, photo_size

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
    Image.fromarray(STORED[tag]).save(tmp_path / "a.tif", exif=exif)
    tifffile.imwrite(tmp_path / "b.tif", STORED[tag] * np.uint16(257), extratags=[(274, "H", 1, tag)])
    for path in tmp_path.iterdir():
        assert np.array_equal(decode(path), PIXELS) and photo_size(path) == (6, 4), path.name


@pytest.mark.parametrize(
    ("image", "file_format", "expected"),
    [
        *((Image.new("RGB", (32, 32), RED), name, RED) for name in ("JPEG", "PNG", "WEBP", "TIFF", "GIF")),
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


def test_a_phones_heic():
    assert decode(Path(__file__).parent / "fixtures/red.heic").getpixel((9, 9)) == pytest.approx(RED, abs=4)


GREY = 3 * PIXELS[..., 0]
PLANES = {"photometric": "rgb", "planarconfig": "separate"}


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (GREY / np.float32(255), {}, GREY),
        (GREY.astype(np.float32), {}, GREY),
        (GREY / 255, {"compression": "lzw"}, GREY),
        (GREY.astype(np.int32), {}, GREY),
        (PIXELS / np.float32(255), {"photometric": "rgb"}, PIXELS),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        ((255 - GREY) * np.uint16(257), {"photometric": "miniswhite", "byteorder": ">"}, GREY),
        (1 - GREY / np.float32(255), {"photometric": "miniswhite"}, GREY),
        (PIXELS.transpose(2, 0, 1), PLANES, PIXELS),
        (PIXELS.transpose(2, 0, 1) * np.uint16(257), PLANES, PIXELS),
    ],
)
def test_tiffs(tmp_path, samples, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    assert np.array_equal(decode(tmp_path / "a.tif"), Image.fromarray(expected).convert("RGB"))


def test_a_turned_photo_opens_though_another_tag_is_mistyped(tmp_path):
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")  # a resolution as text
    Image.fromarray(STORED[6]).save(tmp_path / "a.png", exif=b"II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4))
    assert np.array_equal(decode(tmp_path / "a.png"), PIXELS)


def test_a_colour_profile_is_applied(tmp_path):
    """This one is sRGB with its red and blue primaries changed over."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "mine".encode("utf-16-be"))
    for given, expected in ((profile, RED[::-1]), (b"damaged", RED)):
        Image.new("RGB", (8, 8), RED).save(tmp_path / "a.png", icc_profile=given)
        assert decode(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx(expected, abs=2)


def test_a_phones_largest_photo_opens_quietly_and_a_larger_one_is_refused(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.jpg")

    def claim(height, width):
        head, _, rest = (tmp_path / "a.jpg").read_bytes().partition(b"\xff\xc0")
        (tmp_path / "b.jpg").write_bytes(head + b"\xff\xc0" + rest[:3] + struct.pack(">HH", height, width) + rest[7:])
        return tmp_path / "b.jpg"

    with warnings.catch_warnings(action="error"):
        assert photo_size(claim(9000, 12000)) == (12000, 9000)
    with pytest.raises(BowtieError, match="larger than 210 megapixels"):
        decode(claim(30000, 30000))


def test_a_photo_shrinks_only_as_far_as_its_box_allows(tmp_path):
    Image.new("RGB", (1600, 800)).save(tmp_path / "a.jpg")
    boxes = [None, Box(0, 0, 200, 400), Box(0, 0, 50, 50)]
    assert [decode_region(tmp_path / "a.jpg", box, enough_px=100)[0].width for box in boxes] == [200, 800, 1600]


def test_arrays_are_pictures_too():
    for array in (PIXELS, PIXELS / 255, PIXELS.astype(int), np.dstack([PIXELS, np.full((4, 6), 255, np.uint8)])):
        assert np.array_equal(as_rgb(array), PIXELS)
    with pytest.raises(BowtieError, match="height x width x RGB"):
        as_rgb(np.zeros((3, 40, 40)))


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
