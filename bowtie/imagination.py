"""`imagine`: new views, a turntable and a textured mesh from one photo."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from bowtie.paths import PathLike, require_writable
from bowtie.prediction import Picture, open_picture, to_box
from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.model import Model
from pipeline_lib.core.pictures import sheet_picture, to_picture
from pipeline_lib.core.pixels import to_bytes
from pipeline_lib.core.storage import atomic
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.recognition.embedder import Embedded, Embedder
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.glb import to_glb
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.segmenter import Segmenter
from pipeline_lib.synthesis.imagination import Imaginer

_FILES = {"view": "view.png", "sheet": "views.png", "turntable": "turntable.gif", "mesh": "mesh.glb"}
_SHOWN_PX = 256
_FRAMES = 36
_SHEET_AZIMUTHS = 12
_SHEET_TILTS_DEG = (20, 0, -20)


def imagine(
    model: PathLike,
    photo: Picture,
    out: PathLike,
    *,
    azimuth_deg: float = 60,
    elevation_deg: float = 0,
    style: Picture | None = None,
    box: Sequence[float] | None = None,
    cropped: bool = False,
    overwrite: bool = False,
    device: str = "auto",
) -> dict[str, Path]:
    """Write to the folder `out` the view asked for, a sheet and a turntable that start from it, and a mesh.

    With `style`, `photo` drives the generator's 3D layers and `style` its 2D ones. Returns the files by kind;
    a model that was trained without keypoints gives no mesh.
    """
    out = Path(out)
    if not (math.isfinite(azimuth_deg) and -90 <= elevation_deg <= 90):
        raise BowtieError("The azimuth must be a number of degrees, and the elevation between -90 and 90")
    if not overwrite and (taken := [str(out / name) for name in _FILES.values() if (out / name).exists()]):
        raise BowtieError("These exist; name a new folder, or replace them with --force (overwrite=True):", taken)
    require_writable(out)
    loaded = Model.load(Path(model))
    if "bowtie" not in loaded.parts:
        raise BowtieError(
            f"{model} has no generator. Train one with `bowtie init DIR`, then `dvc repro` in DIR (set dataset and "
            "data_root there for your own kind of object), and use DIR/data/export/model.bowtie."
        )

    compute = Compute.pick("float32", device)
    embedder, imaginer = Embedder(loaded, compute, only=()), Imaginer.of(loaded, compute)

    def locate(picture: Picture, given: Box | None) -> tuple[Image.Image, Box]:
        image, known, _ = open_picture(picture, given, cropped, embedder.recipe)
        return image, known or embedder.zoom(image, Embedded(embedder, image, None).box)

    objects = [locate(photo, to_box(box)), *([] if style is None else [locate(style, None)])]
    crops = [crop(*found, imaginer.image_px)[None] for found in objects]

    def turn(count: int, tilt_deg: float = 0) -> Tensor:
        rotations = angles_to_rotations(azimuth_deg + turntable_azimuths_deg(count), elevation_deg + tilt_deg)
        return imaginer.views(crops[0], rotations[None], crops[-1])[0]

    frames = [to_picture(x).resize((_SHOWN_PX, _SHOWN_PX), Image.Resampling.LANCZOS) for x in turn(_FRAMES)]
    sheet = sheet_picture(torch.stack([turn(_SHEET_AZIMUTHS, tilt) for tilt in _SHEET_TILTS_DEG]))
    palette = sheet.quantize()  # one for all frames, which is quicker and does not flicker
    first, *rest = (frame.quantize(palette=palette) for frame in frames)
    contents = {
        "view": _encode(frames[0], "PNG"),
        "sheet": _encode(sheet, "PNG"),
        "turntable": _encode(first, "GIF", save_all=True, append_images=rest, duration=100, loop=0, optimize=False),
    }
    if "mesh" in loaded.parts:
        contents["mesh"] = _mesh_file(loaded, *objects[0], imaginer.image_px, compute)

    for kind, content in contents.items():
        with atomic(out / _FILES[kind]) as partial:
            partial.write_bytes(content)
    for kind in _FILES.keys() - contents.keys():  # of an earlier run, with another model
        (out / _FILES[kind]).unlink(missing_ok=True)
    return {kind: out / _FILES[kind] for kind in contents}


def _encode(picture: Image.Image, file_format: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, file_format, **options)
    return buffer.getvalue()


def _mesh_file(model: Model, photo: Image.Image, box: Box, low_px: int, compute: Compute) -> bytes:
    encoder = model.get_network("trunk" if "trunk" in model.parts else "teacher", Encoder).to(compute.device)
    tokens = compute.run(encoder.cacheable_tokens, crop(photo, box, encoder.backbone.input_px)[None])
    mask = compute.run(
        model.get_network("segmenter", Segmenter).to(compute.device), tokens, crop(photo, box, low_px)[None]
    )
    inputs = MeshInputs(tokens, torch.tensor([box.extent]), crop(photo, box, 2 * _SHOWN_PX)[None], to_bytes(mask))
    network = model.get_network("mesh", MeshNetwork).to(compute.device)
    return to_glb(Reconstructor(network, inputs, _SHOWN_PX).reconstruct(torch.tensor([0])), network.sphere)
