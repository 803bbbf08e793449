"""`info` and `evaluate`: what a model holds, and how well it does on labelled photos."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bowtie.enrolment import Report, describe, open_enrolled
from bowtie.paths import PathLike
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.model import Model
from pipeline_lib.core.storage import load_header
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.evaluation.own_photos import Evaluation, evaluate_gallery
from pipeline_lib.recognition.embedder import Embedder
from pipeline_lib.recognition.enrolment import embed_examples, unreadable
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import Recogniser


@dataclass(frozen=True)
class Info:
    format: int
    megabytes: float
    networks: dict[str, str]
    """Those that recognise, each with the size of its input."""
    can_imagine: bool
    has_mesh: bool
    enrolled: Report | None
    unknown_below: float | None
    photos: dict[str, list[str]]
    """By class."""


def info(model: PathLike) -> Info:
    loaded, photos = Model.load(Path(model)), defaultdict(list)
    recogniser = Recogniser.read(loaded) if "gallery" in loaded.parts else None
    gallery = recogniser.gallery if recogniser else Gallery()
    for label, name in sorted(zip(gallery.classes, gallery.names, strict=True)):
        photos[label].append(name)
    networks = {name: loaded.parts[name] for name in loaded.parts["recipe"]["views"]}
    return Info(
        format=load_header(Path(model))["format"],
        megabytes=round(Path(model).stat().st_size / 1e6, 1),
        networks={name: f"{x['backbone']} at {x['input_px']} px" for name, x in networks.items()},
        can_imagine="bowtie" in loaded.parts,
        has_mesh="mesh" in loaded.parts,
        enrolled=describe(loaded, recogniser) if recogniser else None,
        unknown_below=round(recogniser.settings.unknown_below, 4) if recogniser and recogniser.settings else None,
        photos=dict(photos),
    )


def evaluate(
    model: PathLike, folder: PathLike, *, cropped: bool = False, device: str = "auto", precision: str = "auto"
) -> Evaluation:
    """On a folder of labelled photos, laid out as for `enroll`. Its classes that the model lacks are strangers."""
    (loaded, recogniser), catalog = open_enrolled(model), read_folder(Path(folder))
    if problems := [*catalog.problems, *unreadable(catalog)]:
        raise BowtieError("Nothing was evaluated:", problems)
    embedder = Embedder(loaded, Compute.pick(precision, device))
    return evaluate_gallery(recogniser, embed_examples(catalog, embedder, cropped))
