"""A photo as a recipe wants it decoded, with its object's box if that is known."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.datasets.images import decode_region
from pipeline_lib.recognition.recipe import Recipe


class Photo(NamedTuple):
    image: Image.Image
    """Perhaps shrunk."""
    box: Box | None
    """In its pixels. None if the object must be searched for."""
    full_size: tuple[int, int]

    @classmethod
    def of(
        cls, name: object, image: Image.Image, full_size: tuple[int, int], box: Box | None, cropped: bool
    ) -> "Photo":
        """`box` counts the pixels of the full size."""
        if box is None:
            return cls(image, Box(0, 0, *image.size) if cropped else None, full_size)
        if min((inside := box.clip(*full_size)).size) < 1:
            raise BowtieError(f"{name}: the box covers none of its {full_size[0]} x {full_size[1]} pixels; correct it")
        return cls(image, inside.scaled(image.width / full_size[0], image.height / full_size[1]), full_size)

    @classmethod
    def open(cls, path: Path, box: Box | None, cropped: bool, recipe: Recipe) -> "Photo":
        enough_px = recipe.decode_px if box or cropped else recipe.finder.decode_px
        return cls.of(path, *decode_region(path, box, enough_px=enough_px), box, cropped)

    def at_full_size(self, box: Box) -> Box:
        return box.scaled(self.full_size[0] / self.image.width, self.full_size[1] / self.image.height)
