"""How an enrolled model does on a user's labelled photos."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd
import torch

from pipeline_lib.datasets.layout import spelling
from pipeline_lib.recognition.enrolment import same_photos
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import Recogniser

_CONFUSIONS = 10
_SCORE_BANDS = (0, 50, 70, 90, 100)


@dataclass(frozen=True)
class Band:
    scores: str
    photos: int
    mean_score: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation:
    """Shares are in %, and None where there is no photo to take them over."""

    photos: int
    """Of the model's own classes."""
    accuracy: float | None
    by_class: dict[str, tuple[int, int]]
    """Right answers, and photos."""
    confusions: list[tuple[str, str, int]]
    """The commonest: a class, what it was taken for, and how often."""
    mean_score: float | None
    calibration: list[Band]
    known_flagged: float | None
    strangers: int
    """Photos of classes that the model lacks."""
    stranger_classes: list[str]
    strangers_flagged: float | None
    enrolled: list[str]
    """Photos that the model holds, or near-copies of those. They count in no figure."""


def evaluate_gallery(recogniser: Recogniser, asked: Gallery) -> Evaluation:
    classifier, classes = recogniser.classifier(), list(recogniser.gallery.counts)
    parts = []
    for rows in torch.arange(len(asked)).split(512):
        answers = classifier.answer(asked[rows].queries(recogniser.recipe))
        scores, labels = answers.logits.softmax(1).max(1)
        flagged = answers.familiarity < classifier.settings.unknown_below
        columns = {"score": 100 * scores.double().numpy(), "flagged": flagged.numpy()}
        parts.append(pd.DataFrame({"answer": [classes[x] for x in labels], **columns}))
    known_as = {spelling(name): name for name in classes} | {name: name for name in classes}
    truth = [known_as.get(name) or known_as.get(spelling(name), name) for name in asked.classes]
    table = pd.concat(parts, ignore_index=True).assign(truth=truth)
    enrolled = same_photos(recogniser.gallery, asked, recogniser.recipe.finder.network)[1][:, 1].unique().tolist()
    table = table.assign(right=table.answer == table.truth).drop(enrolled)

    known, strangers = table[table.truth.isin(classes)], table[~table.truth.isin(classes)]
    mistakes = Counter(zip(known.truth[~known.right], known.answer[~known.right], strict=True))
    bands = known.groupby(pd.cut(known.score, _SCORE_BANDS), observed=True)
    return Evaluation(
        photos=len(known),
        accuracy=_mean(100 * known.right),
        by_class={name: (int(x.sum()), len(x)) for name, x in known.groupby("truth").right},
        confusions=[(*pair, count) for pair, count in mistakes.most_common(_CONFUSIONS)],
        mean_score=_mean(known.score),
        calibration=[
            Band(f"{band.left} to {band.right}", len(x), _mean(x.score) or 0, _mean(100 * x.right) or 0)
            for band, x in bands
        ],
        known_flagged=_mean(100 * known.flagged),
        strangers=len(strangers),
        stranger_classes=sorted(set(strangers.truth)),
        strangers_flagged=_mean(100 * strangers.flagged),
        enrolled=[asked.names[row] for row in enrolled],
    )


def _mean(values: pd.Series) -> float | None:
    return round(float(values.mean()), 1) if len(values) else None
