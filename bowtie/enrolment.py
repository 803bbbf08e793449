"""`enroll`: a classifier from a folder of photos, without training."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from bowtie.calibration import Rehearsal, first_settings
from bowtie.describing import Describer
from bowtie.gallery import Gallery, Settings
from bowtie.observer import Observer
from bowtie.photos import PathLike, open_photos
from pipeline_lib.datasets.folder import list_classes
from pipeline_lib.datasets.images import Box, crop
from pipeline_lib.errors import BowtieError
from pipeline_lib.geometry.views import Views
from pipeline_lib.model import Model
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.training.compute import Compute

MAX_PHOTOS = 20_000
_TEACHER_WEIGHT = 0.8
_SYNTHETIC_WEIGHT = 0.2
_FAKES_PER_PHOTO = 4
_FAMILIAR_SHARE = 0.6


@dataclass(frozen=True)
class Report:
    classes: dict[str, int]
    """Photos by class, in the whole model."""
    leave_one_out: float | None
    """Accuracy in %, on `tested` photos. None if there are too few."""
    tested: int
    uses_teacher: bool
    uses_synthetic: bool
    synthetic: str
    """Whether synthetic views helped, in words."""
    shared_photos: list[tuple[str, str]]
    """Pairs that are the same photo in two classes."""


def enroll(
    folder: PathLike, out: PathLike, *, base: PathLike | None = None, cropped: bool = False, overwrite: bool = False
) -> Report:
    """Write to `out` a model of the classes in `folder`, which holds a folder of photos for each.

    `base` is a model to build on: the pipeline's export, or an enrolled model, whose classes are kept.
    `cropped` says that the photos are already cut to their object. If any photo is unreadable, nothing is written.
    """
    folder, out = Path(folder), Path(out)
    _require_free(out, overwrite)
    classes = _list_photos(folder)
    model = Model.load(Path(base)) if base else Model()
    old = Gallery.read(model)[0] if "gallery" in model.parts else Gallery()
    if len(old.names) + len(classes) > MAX_PHOTOS:
        raise BowtieError(f"A model holds at most {MAX_PHOTOS} photos; enroll fewer of those in {folder}")

    gallery = old.joined(describe_shots(model, folder, classes, cropped))
    settings, report = decide(model, gallery)
    gallery.write(model, settings)
    _require_free(out, overwrite)  # again, since minutes may have passed
    model.save(out)
    return report


def _require_free(out: Path, overwrite: bool) -> None:
    if out.is_dir() or (out.exists() and not overwrite):
        raise BowtieError(f"{out} already exists; name a new file, or replace a model with --force (overwrite=True)")


def _list_photos(folder: Path) -> dict[Path, str]:
    if not folder.is_dir():
        raise BowtieError(f"{folder} is not a folder; give one that holds a folder of photos for each class")
    classes, problems = list_classes(folder)
    problems += [f"{folder / name}: has no photos; add some or remove it" for name, x in classes.items() if not x]
    photos = {path: name for name, paths in classes.items() for path in paths}
    if len(photos) <= MAX_PHOTOS:
        # Decoding twice is cheap beside the networks, and reports a bad photo in seconds instead of minutes.
        for _ in open_photos(photos, problems):
            pass
    if problems:
        raise BowtieError("Nothing was enrolled:", problems)
    return photos


def describe_shots(model: Model, folder: Path, classes: dict[Path, str], cropped: bool) -> Gallery:
    """The gallery of photos below `folder`, given each one's class. A model without an observer gains one."""
    if "observer" not in model.parts:
        model.put_network("observer", Observer.default())
    compute, trained = Compute.pick("auto"), "teacher" in model.parts
    teacher = model.get_network("teacher", Encoder) if trained else None
    describer = Describer(model.get_network("observer", Observer), teacher, compute)
    imaginer = _Imaginer(model, compute) if trained else None

    shots: list[dict[str, Tensor]] = []
    problems: list[str] = []
    for _, photo in tqdm(open_photos(classes, problems), "enrolling", len(classes), delay=2, leave=False):
        box, features = describer.shot(photo, cropped)
        shots.append(features | {"generated": imaginer.describe(photo, box)} if imaginer else features)
    if problems:
        raise BowtieError("Nothing was enrolled:", problems)
    names = [path.relative_to(folder).as_posix() for path in classes]
    return Gallery(list(classes.values()), names, {key: torch.stack([x[key] for x in shots]) for key in shots[0]})


class _Imaginer:
    def __init__(self, model: Model, compute: Compute) -> None:
        self.student = compute.lower(model.get_network("student", Encoder))
        self.bowtie, self.compute = model.get_network("bowtie", Bowtie).to(compute.device), compute

    def describe(self, photo: Image.Image, box: Box) -> Tensor:
        """The features of generated views. The student was taught to give them in the teacher's space."""
        features = self.compute.run(self.student.describe, crop(photo, box, self.bowtie.config["image_px"])[None])
        anywhere, rng = Views.unknown(0), stream("enroll")
        return self.bowtie.describe_fakes(self.student, features, _FAKES_PER_PHOTO, anywhere, self.compute, rng)[0]


def decide(model: Model, gallery: Gallery) -> tuple[Settings, Report]:
    """Choose what the model relies on, and calibrate it."""
    settings = first_settings(gallery)
    rehearsal = Rehearsal.run(gallery, settings)
    verdict = "not tried, because the model has no generator"
    if "domain" in model.parts:
        verdict = "not tried, because the trained model does not suit these photos"
        if Domain(**model.get("domain")[1]).contains(gallery.features["pooled"]).float().mean() >= _FAMILIAR_SHARE:
            taught = replace(settings, teacher_weight=_TEACHER_WEIGHT)
            rival = Rehearsal.run(gallery, taught)
            if not (rehearsal and rival and rehearsal.beats(rival)):
                settings, rehearsal, verdict = _try_synthetic(gallery, taught, rival)

    report = Report(
        classes=gallery.counts,
        leave_one_out=rehearsal.top1 if rehearsal else None,
        tested=len(rehearsal.labels) if rehearsal else 0,
        uses_teacher=bool(settings.teacher_weight),
        uses_synthetic=bool(settings.synthetic_weight),
        synthetic=verdict,
        shared_photos=gallery.shared_photos(),
    )
    return rehearsal.calibrate(settings) if rehearsal else settings, report


def _try_synthetic(
    gallery: Gallery, settings: Settings, rehearsal: Rehearsal | None
) -> tuple[Settings, Rehearsal | None, str]:
    richer = replace(settings, synthetic_weight=_SYNTHETIC_WEIGHT)
    rival = Rehearsal.run(gallery, richer)
    if not (rehearsal and rival):
        return settings, rehearsal, "not used, because there are too few photos to show that they help"
    scores = f"{rival.top1:.1f}% with them, {rehearsal.top1:.1f}% without"
    if rival.beats(rehearsal):
        return richer, rival, f"used, because they helped ({scores})"
    return settings, rehearsal, f"not used, because they did not clearly help ({scores})"
