"""`enroll`, `remove` and `rename`: a classifier from a folder of photos, without training, and changes to it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from bowtie.paths import PathLike, locked
from pipeline_lib.core.boxes import Box
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError, warn
from pipeline_lib.core.model import Model
from pipeline_lib.datasets.files import plain_name
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.layout import lookalike_names
from pipeline_lib.recognition.embedder import Embedder
from pipeline_lib.recognition.enrolment import Imagine, embed_examples, merge, unreadable
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import DEFAULT_BACKBONES, Recogniser
from pipeline_lib.synthesis.imagination import Imaginer
from pipeline_lib.synthesis.photos import Cropper

MAX_PHOTOS = 20_000


@dataclass(frozen=True)
class Report:
    classes: dict[str, int]
    """Photos by class, in the whole model."""
    near_copies: int
    """How many of them count as one with another."""
    leave_one_out: float | None
    """Accuracy in %, on `tested` photos. None if there are too few."""
    tested: int
    named_classes: list[str]
    """Those whose names the photos bear out, and which therefore count."""
    teacher_classes: list[str]
    """Those of the trained teacher's own kind."""
    uses_teacher: bool
    uses_synthetic: bool
    synthetic: str
    """Whether synthetic views are used, in words."""
    shared_photos: list[tuple[str, str]]
    """Pairs that are the same photo in two classes."""


def enroll(
    folder: PathLike,
    out: PathLike,
    *,
    base: PathLike | None = None,
    cropped: bool = False,
    overwrite: bool = False,
    backbones: Sequence[str] | str = (),
    names: bool = True,
    recognition_only: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Report:
    """Write to `out` a model of the classes in `folder`. If any photo is unreadable, nothing is written.

    `base` is a model to build on: the pipeline's export, or an enrolled model, whose classes are kept.
    `cropped` says that photos without a box are already cut to their object. `backbones` are timm models for a new
    model. Without `names`, the classes' names are never read as words. `recognition_only` drops what only imagines.
    """
    folder, out, compute = Path(folder), Path(out), Compute.pick(precision, device)
    _require_replaceable(out, overwrite)
    with locked(out):
        _require_replaceable(out, overwrite)  # again, as another command may have had the lock
        model = Model.load(Path(base)) if base else Model()
        catalog, old = read_folder(folder), Recogniser.read(model).gallery if "gallery" in model.parts else Gallery()
        if len(old) + len(catalog.examples) > MAX_PHOTOS:
            raise BowtieError(f"A model holds at most {MAX_PHOTOS} photos; enroll fewer of those in {folder}")
        clashes = lookalike_names([*old.counts, *catalog.class_names.values()], set(catalog.class_names.values()))
        if problems := list(dict.fromkeys([*catalog.problems, *clashes, *unreadable(catalog)])):
            raise BowtieError("Nothing was enrolled:", problems)

        recogniser = _recogniser_of(model, [backbones] if isinstance(backbones, str) else backbones, names)
        recogniser = recogniser.named([*old.counts, *catalog.class_names.values()], compute)
        embedder = Embedder(model, compute)
        new = embed_examples(catalog, embedder, cropped, _imagine_with(model, embedder))
        gallery, moved = merge(old, new, recogniser.recipe.finder.network)
        for name, label in moved:
            warn(f"{name} is now a photo of {label} alone")
        model.put("folders", sorted({*model.parts.get("folders", []), _hint(folder, out)}), {})
        if recognition_only:
            model.keep_recogniser()
        return _save(model, recogniser, gallery, out, compute)


def remove(model: PathLike, *, classes: Iterable[str] | str = (), photos: Iterable[str] | str = ()) -> Report:
    """Take whole classes out of a model, and single photos, which are named as `info` lists them."""
    classes, photos = (
        {plain_name(x) for x in ([given] if isinstance(given, str) else given)} for given in (classes, photos)
    )
    if not classes and not photos:
        raise BowtieError("Name a class or a photo to remove")
    with locked(path := _existing(model)):
        loaded, recogniser = open_enrolled(path)
        gallery = recogniser.gallery
        files = [name.rpartition("#")[0] if name not in photos and "#" in name else name for name in gallery.names]
        if unknown := sorted(classes - set(gallery.classes)) + sorted(photos - set(files)):
            raise BowtieError(f"{model} has none of these; `bowtie info --photos` lists what it has:", unknown)
        kept = [row for row, file in enumerate(files) if gallery.classes[row] not in classes and file not in photos]
        if not kept:
            raise BowtieError(f"That would leave {model} without a photo; delete the file instead")
        return _save(loaded, recogniser, gallery[kept], path, Compute.pick("auto"))


def rename(model: PathLike, old: str, new: str, *, merge: bool = False) -> Report:
    """Give a class another name. With `merge`, that may be the name of another class, which it then joins."""
    old, new = plain_name(old), plain_name(new.strip())
    with locked(path := _existing(model)):
        loaded, recogniser = open_enrolled(path)
        gallery, others = recogniser.gallery, set(recogniser.gallery.classes) - {old}
        if old not in gallery.classes or not new:
            raise BowtieError(
                f"{model} has no class {old!r}; `bowtie info` lists them" if new else "The new name is empty"
            )
        if new in others and not merge:
            raise BowtieError(f"{model} already has a class {new!r}; join the two with --merge (merge=True)")
        if clashes := lookalike_names([*others, new], {new}):
            raise BowtieError("Nothing was renamed:", clashes)
        renamed = replace(gallery, classes=[new if name == old else name for name in gallery.classes])
        return _save(loaded, recogniser, renamed, path, Compute.pick("auto"))


def open_enrolled(path: PathLike) -> tuple[Model, Recogniser]:
    model = Model.load(Path(path))
    if "gallery" not in model.parts:
        raise BowtieError(f"{path} has no classes yet; run `bowtie enroll FOLDER --model {path} --out NEW`")
    return model, Recogniser.read(model)


def describe(model: Model, recogniser: Recogniser) -> Report:
    gallery, classifier, tested = recogniser.gallery, recogniser.classifier(), recogniser.leave_one_out
    classes, teacher = list(gallery.counts), classifier.comparisons.get("teacher")
    own_kind = [True] * len(classes) if classifier.own_kind is None else classifier.own_kind.tolist()
    if uses_synthetic := bool(teacher and any(teacher.metric.synthetic.values())):
        synthetic = "used, because they clearly helped on the pipeline's validation classes"
    elif "teacher" not in model.parts:
        synthetic = "not tried, because the model has no generator"
    elif not teacher:
        synthetic = "not tried, because the trained model does not suit these photos"
    else:
        synthetic = "not used, because they did not clearly help on the pipeline's validation classes"
    twins = gallery.twins(gallery, recogniser.recipe.finder.network).sort().values.unique(dim=0).tolist()
    return Report(
        classes=gallery.counts,
        near_copies=len(gallery) - len(gallery.copies.unique()),
        leave_one_out=tested.top1 if tested else None,
        tested=tested.tested if tested else 0,
        named_classes=[classes[label] for block in classifier.named for label in block.classes.tolist()],
        teacher_classes=[name for name, own in zip(classes, own_kind, strict=True) if own and teacher],
        uses_teacher=bool(teacher),
        uses_synthetic=uses_synthetic,
        synthetic=synthetic,
        shared_photos=[
            (gallery.names[a], gallery.names[b]) for a, b in twins if gallery.classes[a] != gallery.classes[b]
        ],
    )


def _existing(model: PathLike) -> Path:
    if not Path(model).is_file():
        raise BowtieError(f"{model} is not a file; give the path of a model")
    return Path(model)


def _require_replaceable(out: Path, overwrite: bool) -> None:
    if out.exists() and not (out.is_file() and (Model.is_model(out) or not out.stat().st_size)):
        raise BowtieError(f"{out} already exists and is not a model, so it is never replaced; name a new file")
    if out.exists() and not overwrite:
        raise BowtieError(f"{out} already exists; name a new file, or replace a model with --force (overwrite=True)")


def _recogniser_of(model: Model, backbones: Sequence[str], names: bool) -> Recogniser:
    """The model's own or, if it has none yet, a new one. Formats 1 and 2 exported none."""
    if "learner" not in model.parts:
        recogniser = Recogniser.create(model, backbones or DEFAULT_BACKBONES)
    elif backbones:
        raise BowtieError("A model keeps the backbones that it was made with; leave out --backbone or --model")
    else:
        recogniser = Recogniser.read(model)
    if not names:
        recogniser = replace(recogniser, recipe=replace(recogniser.recipe, text_model=None))
    recogniser.write(model)
    return recogniser


def _imagine_with(model: Model, embedder: Embedder) -> Imagine | None:
    if not (count := embedder.recipe.generated_views) or "bowtie" not in model.parts:
        return None
    imaginer, cropper = Imaginer.of(model, embedder.compute), Cropper(model, embedder)

    def imagine(photo: Image.Image, box: Box) -> Tensor:
        return imaginer.view_features(cropper(photo, box), torch.tensor([0]), count)[0].mean(0)

    return imagine


def _hint(folder: Path, out: Path) -> str:
    """Where to look for the photos again, from the model's folder, without giving away where either of them is."""
    folder, home = folder.resolve(), out.resolve().parent
    return (
        Path(os.path.relpath(folder, home)).as_posix()
        if folder.is_relative_to(home) or folder.parent == home.parent
        else folder.name
    )


def _save(model: Model, recogniser: Recogniser, gallery: Gallery, out: Path, compute: Compute) -> Report:
    recogniser = recogniser.named(list(gallery.counts), compute).enrolled(gallery)
    recogniser.write(model)
    model.save(out)
    return describe(model, recogniser)
