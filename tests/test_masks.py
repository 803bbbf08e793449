import numpy as np
import pytest
from PIL import Image, ImageDraw

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.masks import decode_mask

canvas = Image.new("L", (40, 30))
ImageDraw.Draw(canvas).ellipse((5, 4, 30, 25), fill=1, outline=2, width=2)
PARTS = np.asarray(canvas)
"""0 is the background, 1 the object and 2 the border."""


def drawn(background, inside, border, dtype=np.uint8):
    return Image.fromarray(np.array([background, inside, border], dtype)[PARTS])


def with_palette(image, colours):
    image.putpalette([value for index in range(256) for value in colours.get(index, (0, 0, 0))])
    return image


MASKS = {
    **{mode: drawn(0, 255, 0).convert(mode) for mode in ("L", "RGB", "P", "1", "LA")},
    "0 and 1": drawn(0, 1, 0),
    "0 and 1 in 16 bits": drawn(0, 1, 0, np.uint16),
    "16 bits": drawn(0, 65535, 0, np.uint16),
    "floats": drawn(0, 1, 0, np.float32),
    "1 and 2": drawn(1, 2, 1),
    "Oxford trimap": drawn(2, 1, 3),
    "Oxford trimap from 0": drawn(1, 0, 2),
    "trimap from the background": drawn(0, 1, 2),
    "matting trimap": drawn(0, 255, 128),
    "labels with a void": drawn(0, 15, 255),
    "VOC palette": with_palette(drawn(0, 3, 255), {3: (128, 128, 0), 255: (224, 224, 192)}),
    "VOC palette with a grey class": with_palette(drawn(0, 7, 255), {7: (128, 128, 128), 255: (224, 224, 192)}),
    "VOC colours": drawn((0, 0, 0), (0, 0, 128), (224, 224, 192)),
    "a palette without black": with_palette(drawn(2, 1, 3), {1: (255, 0, 0), 2: (0, 0, 255), 3: (0, 255, 0)}),
    "a palette that starts with white": with_palette(drawn(1, 0, 1), {0: (255, 255, 255)}),
    "a black cut-out": drawn((9, 9, 9, 0), (0, 0, 0, 255), (0, 0, 0, 0)),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masks_as_tools_save_them(tmp_path, kind):
    MASKS[kind].save(tmp_path / "a", "TIFF" if kind == "floats" else "PNG")
    assert np.array_equal(decode_mask(tmp_path / "a"), 255 * (PARTS == 1))


def test_shades_stay_and_instances_join(tmp_path):
    for levels, expected in (([0, 51, 204, 255], [0, 51, 204, 255]), ([0, 1, 2, 0, 1, 0], [0, 255, 255, 0, 255, 0])):
        Image.fromarray(np.pad(np.array([levels] * 3, np.uint8), 1)).save(tmp_path / "a.png")
        assert np.asarray(decode_mask(tmp_path / "a.png"))[2, 1:-1].tolist() == expected


@pytest.mark.parametrize(
    ("levels", "complaint"),
    [
        ((0, 0, 0), "is empty"),
        ((2, 2, 3), "is empty"),
        ((255,) * 3, "is full"),
        ((1, 1, 1), "is full"),
        ((255, 0, 0), "invert it"),
    ],
)
def test_a_mask_that_shows_no_object_is_reported(tmp_path, levels, complaint):
    drawn(*levels).save(tmp_path / "a.png")
    with pytest.raises(BowtieError, match=complaint):
        decode_mask(tmp_path / "a.png")
