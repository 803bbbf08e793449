"""`predict`: class names for photos."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from bowtie.enrolment import open_enrolled
from bowtie.paths import PathLike
from pipeline_lib.core.boxes import Box
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.errors import BowtieError, warn
from pipeline_lib.datasets.files import Listing
from pipeline_lib.datasets.images import as_rgb
from pipeline_lib.recognition.embedder import Embedded, Embedder
from pipeline_lib.recognition.photo import Photo
from pipeline_lib.recognition.recipe import Recipe

Picture = PathLike | Image.Image | np.ndarray


@dataclass(frozen=True)
class Guess:
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    path: str
    """Empty for a picture that was given in memory."""
    label: str
    score: float
    """The calibrated probability that `label` is right, if the photo is of an enrolled class at all."""
    unknown: bool
    """The photo is probably of none of the enrolled classes."""
    familiarity: float
    """What `unknown` is a threshold on: from about 0 to 1, how like the nearest class the photo is."""
    nearest: str
    """The most similar enrolled photo of the class `label`."""
    top: list[Guess]
    box: list[int]
    """The object's x, y, width and height, in pixels of the photo as it is displayed."""


class Predictor:
    """An enrolled model, loaded once. It needs no network connection."""

    def __init__(self, model: PathLike, *, device: str = "auto", precision: str = "auto") -> None:
        loaded, recogniser = open_enrolled(model)
        self.classes = list(recogniser.gallery.counts)
        self._names, self._classifier = recogniser.gallery.names, recogniser.classifier()
        self._embedder = Embedder(loaded, Compute.pick(precision, device), self._classifier.comparisons)

    def predict(
        self,
        photos: Picture | Iterable[Picture],
        *,
        top: int = 3,
        cropped: bool = False,
        box: Sequence[float] | None = None,
        unknown_below: float | None = None,
    ) -> Iterator[Prediction]:
        """Answer for each photo, PIL image or RGB array, and for every photo below each folder.

        `box` is the object's x, y, width and height in each. `unknown_below` takes the place of the model's threshold.
        After the last answer, one BowtieError lists the photos that could not be read, if there were any.
        """
        if top < 1:
            raise BowtieError(f"top is {top}; ask for at least one class")
        threshold = self._classifier.settings.unknown_below if unknown_below is None else unknown_below
        if not math.isfinite(threshold):
            raise BowtieError(f"The threshold is {threshold}; give a number from 0 to 1")
        given = to_box(box)

        def answer(picture: Picture) -> Prediction | BowtieError:
            try:
                found = self._answer(open_picture(picture, given, cropped, self._embedder.recipe), top, threshold)
            except BowtieError as error:
                return error
            return replace(found, path=str(picture) if isinstance(picture, Path) else "")

        problems: list[str] = []
        for result in self._embedder.compute.each(answer, _expand(photos, problems)):
            if isinstance(result, BowtieError):
                problems.append(str(result))
            else:
                yield result
        if problems:
            raise BowtieError("These have no answer:", problems)

    def _answer(self, photo: Photo, top: int, threshold: float) -> Prediction:
        embedded = Embedded(self._embedder, photo.image, photo.box)
        answers = self._classifier.answer(embedded)
        scores, familiarity = answers.logits[0].softmax(0), float(answers.familiarity)
        best = scores.argsort(descending=True, stable=True)[:top].tolist()
        guesses = [Guess(self.classes[label], round(float(scores[label]), 4)) for label in best]
        answered = self._classifier.gate if answers.early and self._classifier.gate else self._classifier
        found = photo.at_full_size(embedded.box)
        return Prediction(
            path="",
            label=guesses[0].label,
            score=guesses[0].score,
            unknown=familiarity < threshold,
            familiarity=round(familiarity, 4),
            nearest=self._names[answered.nearest_shot(embedded, best[0])],
            top=guesses,
            box=[round(x) for x in (*found[:2], *found.size)],
        )


def to_box(box: Sequence[float] | None) -> Box | None:
    if box is None:
        return None
    if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) <= 0:
        raise BowtieError(f"The box is {list(box)}; give x, y, width and height in pixels")
    if max(box) <= 1:
        raise BowtieError("The box looks like fractions of the photo; give pixels")
    return Box(box[0], box[1], box[0] + box[2], box[1] + box[3])


def open_picture(picture: Picture, box: Box | None, cropped: bool, recipe: Recipe) -> Photo:
    if isinstance(picture, str | os.PathLike):
        return Photo.open(Path(picture), box, cropped, recipe)
    if not isinstance(picture, Image.Image | np.ndarray):
        raise BowtieError(f"A {type(picture).__name__} is no photo; give a path, a PIL image or a NumPy array")
    image = as_rgb(picture)
    return Photo.of("The picture", image, image.size, box, cropped)


def _expand(pictures: Picture | Iterable[Picture], problems: list[str]) -> Iterator[Picture]:
    is_one = isinstance(pictures, str | os.PathLike | Image.Image | torch.Tensor) or getattr(pictures, "ndim", 4) < 4
    for picture in [pictures] if is_one else pictures:  # type: ignore[union-attr]
        if not isinstance(picture, str | os.PathLike):
            yield picture  # type: ignore[misc]
        elif not Path(picture).is_dir():
            yield Path(picture)
        else:
            listing = Listing.of(Path(picture))
            if note := listing.unusable_note():
                warn(note)
            if not listing.photos:
                problems.append(f"{picture}: holds no photos")
            yield from (listing.root / photo for photo in listing.photos)
