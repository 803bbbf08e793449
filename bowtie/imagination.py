"""`imagine`: new views, a turntable and a textured mesh from one photo, or from a few of one class."""

import io
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from bowtie.paths import PathLike, require_writable
from bowtie.prediction import Picture, open_picture, to_box
from pipeline_lib.core.boxes import Box
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.model import Model
from pipeline_lib.core.pictures import degree_heads, sheet_picture, tiled, to_picture
from pipeline_lib.core.storage import atomic
from pipeline_lib.evaluation.page import inline_jpeg, render_page
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.recognition.embedder import Embedded, Embedder
from pipeline_lib.reconstruction.glb import to_glb
from pipeline_lib.synthesis.imagination import FRAME_PX, Imaginer
from pipeline_lib.synthesis.photos import Cropper

MAX_PHOTOS, SIZES_PX = 5, range(64, 769)

_FILES = {
    "view": "view.png",
    "sheet": "views.png",
    "turntable": "turntable.gif",
    "page": "viewer.html",
    "mesh": "mesh.glb",
}
_AZIMUTHS, _SHEET_STEP = 36, 3
_TILTS_DEG = (20, 0, -20)


def imagine(
    model: PathLike,
    photo: Picture | Sequence[Picture],
    out: PathLike,
    *,
    azimuth_deg: float = 60,
    elevation_deg: float = 0,
    style: Picture | None = None,
    box: Sequence[float] | None = None,
    cropped: bool = False,
    size_px: int = FRAME_PX,
    any_kind: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> dict[str, Path]:
    """Write to the folder `out` the view asked for; a sheet, a turntable and a page that start from it; and a mesh.

    The first photo is the one that is turned, and the one that `box` is in. Any others fill the sides that it does not
    show. `style` gives its colours. A photo that is not of the model's kind is refused, unless `any_kind`.
    Returns the files by kind. A model that was trained without keypoints gives no mesh.
    """
    out, photos = Path(out), [*photo] if isinstance(photo, Sequence) and not isinstance(photo, str) else [photo]
    if not (math.isfinite(azimuth_deg) and -90 <= elevation_deg <= 90):
        raise BowtieError("The azimuth must be a number of degrees, and the elevation between -90 and 90")
    if size_px not in SIZES_PX or not 1 <= len(photos) <= MAX_PHOTOS:
        raise BowtieError(f"Give 1 to {MAX_PHOTOS} photos, and a size from {SIZES_PX[0]} to {SIZES_PX[-1]} px")
    _require_free(out, overwrite, [*photos, style])
    loaded = _open_generator(model)
    embedder = Embedder(loaded, Compute.pick(precision, device), only=["teacher"])
    imaginer, cropper = Imaginer.of(loaded, embedder.compute), Cropper(loaded, embedder)

    recipe = replace(embedder.recipe, decode_px=max(embedder.recipe.decode_px, size_px))

    def locate(picture: Picture, given: Box | None = None) -> tuple[Image.Image, Box]:
        image, known, _ = open_picture(picture, given, cropped, recipe)
        found = known or embedder.zoom(image, Embedded(embedder, image, None).box)
        if not any_kind and Embedded(embedder, image, found).typicality() < 0:
            raise BowtieError(
                f"{_name(picture)} does not show the kind of object that {model} was trained on. Use a model that was "
                "trained on that kind, give the object's --box, or try all the same with --any-kind (any_kind=True)."
            )
        return image, found

    objects = [locate(photos[0], to_box(box)), *map(locate, photos[1:])]
    first, *others = (cropper(*found, size_px) for found in objects)
    styled = None if style is None else cropper(*locate(style), size_px)
    scene = imaginer.scene(first, size_px, others, styled).levelled()

    azimuths, elevations = azimuth_deg + turntable_azimuths_deg(_AZIMUTHS), [elevation_deg + x for x in _TILTS_DEG]
    turns = embedder.compute.each(lambda x: imaginer.frames(scene, angles_to_rotations(azimuths, x)), elevations)
    frames, (image, found) = torch.stack([x.pictures for x in turns]), objects[0]
    shown = image.crop(found.widened(0.1).clip(*image.size))
    shown.thumbnail((2 * size_px, 2 * size_px))
    page = {"name": Path(_name(photos[0])).name, "photo": inline_jpeg(shown), "frames": inline_jpeg(tiled(frames))}
    template = Path(__file__).with_name("pages") / "views.html"
    heads = [f"Elevation {x:g}°" for x in elevations], degree_heads(azimuths[::_SHEET_STEP])
    contents = {
        "view": _encode(to_picture(frames[1, 0]), "PNG"),
        "sheet": _encode(sheet_picture(frames[:, ::_SHEET_STEP], *heads), "PNG", compress_level=1),
        "turntable": _gif(frames[1]),
        "page": render_page(template, **page, columns=_AZIMUTHS, rows=len(frames)).encode(errors="backslashreplace"),
    }
    if scene.mesh and imaginer.reconstructor:
        contents["mesh"] = to_glb(scene.mesh, imaginer.reconstructor.network.sphere)
    return _write(out, contents)


def _name(picture: Picture) -> str:
    return os.fspath(picture) if isinstance(picture, str | os.PathLike) else "The picture"


def _require_free(out: Path, overwrite: bool, inputs: Sequence[Picture | None]) -> None:
    taken = [path for name in _FILES.values() if (path := out / name).exists()]
    if taken and not overwrite:
        raise BowtieError(
            "These exist; name a new folder, or replace them with --force (overwrite=True):", [str(x) for x in taken]
        )
    given = {Path(x).resolve() for x in inputs if isinstance(x, str | os.PathLike)}
    if lost := [path for path in taken if path.resolve() in given]:
        raise BowtieError(f"{lost[0]} is one of the photos, and would be replaced; name another folder")
    require_writable(out)


def _open_generator(path: PathLike) -> Model:
    model = Model.load(Path(path))
    if "bowtie" not in model.parts:
        raise BowtieError(
            f"{path} has no generator. Train one with `bowtie init DIR`, then `dvc repro` in DIR (set dataset and "
            "data_root there for your own kind of object), and use DIR/data/export/model.bowtie."
        )
    return model


def _gif(frames: torch.Tensor) -> bytes:
    """One palette for all frames, and no dithering, so that nothing flickers."""
    palette = tiled(frames[None, ::6]).quantize(method=Image.Quantize.FASTOCTREE, kmeans=0)
    first, *rest = (to_picture(x).quantize(palette=palette, dither=Image.Dither.NONE) for x in frames)
    return _encode(first, "GIF", save_all=True, append_images=rest, duration=100, loop=0, optimize=False)


def _encode(picture: Image.Image, file_format: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, file_format, **options)
    return buffer.getvalue()


def _write(out: Path, contents: dict[str, bytes]) -> dict[str, Path]:
    for kind, content in contents.items():
        with atomic(out / _FILES[kind]) as partial:
            partial.write_bytes(content)
    for kind in _FILES.keys() - contents.keys():  # of an earlier run, with another model
        (out / _FILES[kind]).unlink(missing_ok=True)
    return {kind: out / _FILES[kind] for kind in contents}
