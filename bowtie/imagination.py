"""`imagine`: new views, a turntable and a textured mesh from one photo."""

import io
import math
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from bowtie.finding import box_around
from bowtie.glb import to_glb
from bowtie.photos import PathLike, open_photo
from pipeline_lib.datasets.images import Box, crop
from pipeline_lib.errors import BowtieError
from pipeline_lib.geometry.cameras import angles_to_rotations, turntable_azimuths_deg
from pipeline_lib.model import Model
from pipeline_lib.pictures import sheet_picture, to_picture
from pipeline_lib.pixels import to_bytes, to_unit
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.segmenter import Segmenter
from pipeline_lib.reconstruction.studio import Sitters, Studio
from pipeline_lib.storage import atomic
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.training.compute import Compute

_FILES = {"view": "view.png", "sheet": "views.png", "turntable": "turntable.gif", "mesh": "mesh.glb"}
_SHOWN_PX = 256
_FRAMES = 36
_SHEET_AZIMUTHS = 12
_SHEET_TILTS_DEG = (20, 0, -20)


def imagine(
    model: PathLike,
    photo: PathLike,
    out: PathLike,
    *,
    azimuth_deg: float = 60,
    elevation_deg: float = 0,
    style: PathLike | None = None,
    cropped: bool = False,
    overwrite: bool = False,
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
    pictures = [open_photo(path) for path in ([photo, style] if style else [photo])]
    loaded = Model.load(Path(model))
    if "bowtie" not in loaded.parts:
        raise BowtieError(
            f"{model} has no generator. Train one with `bowtie init DIR`, then `dvc repro` in DIR (set dataset and "
            "data_root there for your own kind of object), and use DIR/data/export/model.bowtie."
        )

    artist = _Artist(loaded)
    subjects = [(picture, Box(0, 0, *picture.size) if cropped else artist.find(picture)) for picture in pictures]
    features = [artist.describe(*subject) for subject in subjects]

    def turn(count: int, tilt_deg: float = 0) -> Tensor:
        rotations = angles_to_rotations(azimuth_deg + turntable_azimuths_deg(count), elevation_deg + tilt_deg)
        return artist.paint(features[0], features[-1], rotations)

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
        contents["mesh"] = artist.sculpt(loaded.get_network("mesh", MeshNetwork), *subjects[0])

    for kind, content in contents.items():
        with atomic(out / _FILES[kind]) as partial:
            partial.write_bytes(content)
    return {kind: out / _FILES[kind] for kind in contents}


def _encode(picture: Image.Image, file_format: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, file_format, **options)
    return buffer.getvalue()


class _Artist:
    """The pipeline's networks, for one photo at a time."""

    def __init__(self, model: Model) -> None:
        self.compute = Compute.pick("float32")
        device = self.compute.device
        trunk = "trunk" if "trunk" in model.parts else "teacher"
        self.encoder, self.student = (model.get_network(name, Encoder).to(device) for name in (trunk, "student"))
        self.segmenter = model.get_network("segmenter", Segmenter).to(device)
        self.bowtie = model.get_network("bowtie", Bowtie).to(device)
        self.high_px, self.low_px = self.encoder.backbone.input_px, self.bowtie.config["image_px"]

    def _segment(self, photo: Image.Image, box: Box | None) -> tuple[Tensor, Tensor]:
        """The trunk's tokens and the mask."""
        tokens = self.compute.run(self.encoder.trunk, to_unit(crop(photo, box, self.high_px)[None]))
        return tokens, self.compute.run(self.segmenter, tokens, crop(photo, box, self.low_px)[None])

    def find(self, photo: Image.Image) -> Box:
        """The networks learned from tight boxes, which the model's own segmenter gives for its kind of object."""
        mask = self._segment(photo, None)[1][0, 0]
        return box_around(mask - 0.5, mask, photo.size)

    def describe(self, photo: Image.Image, box: Box) -> Tensor:
        return self.compute.run(self.student.describe, crop(photo, box, self.low_px)[None])

    def paint(self, features: Tensor, style: Tensor, rotations: Tensor) -> Tensor:
        noise = self.bowtie.draw_noise(1, stream(0))
        features, noise, style = (x.expand(len(rotations), -1) for x in (features, noise, style))
        return to_bytes(self.compute.map(self.bowtie.imagine, features, rotations, noise, style))

    def sculpt(self, network: MeshNetwork, photo: Image.Image, box: Box) -> bytes:
        """A GLB file."""
        tokens, mask = self._segment(photo, box)
        sitters = Sitters(tokens, torch.tensor([box.extent]), crop(photo, box, 2 * _SHOWN_PX)[None], to_bytes(mask))
        subject = Studio(network.to(self.compute.device), sitters, _SHOWN_PX).reconstruct(torch.tensor([0]))
        return to_glb(subject, network.sphere)
