"""`predict`: class names for photos."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bowtie.describing import Describer
from bowtie.gallery import Gallery
from bowtie.matching import Matcher
from bowtie.observer import Observer
from bowtie.photos import PathLike, open_photos
from pipeline_lib.datasets.folder import find_photos
from pipeline_lib.errors import BowtieError
from pipeline_lib.model import Model
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.training.compute import Compute


@dataclass(frozen=True)
class Guess:
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str
    score: float
    """The calibrated probability that `label` is right, if the photo is of an enrolled class at all."""
    unknown: bool
    """The photo is probably of none of the enrolled classes."""
    familiarity: float
    """What `unknown` is a threshold on: the cosine to the nearest class, adjusted for its number of photos."""
    nearest: str
    """The most similar enrolled photo, as class/file."""
    top: list[Guess]


class Predictor:
    """An enrolled model, loaded once. It needs no network connection."""

    def __init__(self, model: PathLike) -> None:
        loaded = Model.load(Path(model))
        if "gallery" not in loaded.parts:
            raise BowtieError(f"{model} has no classes yet; run `bowtie enroll FOLDER --model {model} --out NEW`")
        gallery, self._settings = Gallery.read(loaded)
        self.classes = list(gallery.counts)
        self._names, self._photos, self._matcher = gallery.names, gallery.wholes(), Matcher(gallery, self._settings)
        teacher = loaded.get_network("teacher", Encoder) if self._settings.teacher_weight else None
        self._describer = Describer(loaded.get_network("observer", Observer), teacher, Compute.pick("auto"))

    def predict(
        self, photos: PathLike | Iterable[PathLike], *, top: int = 3, cropped: bool = False
    ) -> Iterator[Prediction]:
        """Answer for each photo, and for every photo below each folder.

        After the last answer, one BowtieError lists the photos that could not be read, if there were any.
        """
        if top < 1:
            raise BowtieError(f"top is {top}; ask for at least one class")
        problems: list[str] = []
        paths = _expand([photos] if isinstance(photos, str | os.PathLike) else photos, problems)
        for path, photo in open_photos(paths, problems):
            query = self._describer.query(photo, cropped)
            scores = (self._settings.temperature * self._matcher.similarities(query)[0]).softmax(0)
            best = scores.argsort(descending=True, stable=True)[:top].tolist()
            guesses = [Guess(self.classes[label], round(float(scores[label]), 4)) for label in best]
            familiarity = float(self._matcher.familiarities(query).max())
            yield Prediction(
                path=str(path),
                label=guesses[0].label,
                score=guesses[0].score,
                unknown=familiarity < self._settings.unknown_below,
                familiarity=round(familiarity, 4),
                nearest=self._names[int((self._photos @ query.general[0]).argmax())],
                top=guesses,
            )
        if problems:
            raise BowtieError("These have no answer:", problems)


def _expand(paths: Iterable[PathLike], problems: list[str]) -> Iterator[Path]:
    for path in map(Path, paths):
        photos = find_photos(path) if path.is_dir() else [path]
        if not photos:
            problems.append(f"{path}: holds no photos")
        yield from photos
