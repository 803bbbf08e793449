"""The exported recogniser, made from the pipeline's crops, and its features of the photos that it is scored on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.randomness import stream
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.fewshot.settings import Settings
from pipeline_lib.fewshot.validation import ValidationTasks
from pipeline_lib.recognition.embedder import Embedder
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.phrases import phrase_of
from pipeline_lib.recognition.recogniser import Recogniser

_TEACHER_WEIGHTS = (1.0, 0.9, 0.8, 0.65, 0.5, 0.35, 0.0)
_SHOT_SHARES = (0.15, 0.3, 0.6, 1.0)
_DRAWS = 50


def embed_crops(
    model: Model, data: Prepared, rows: Tensor, teacher_pooled: Tensor, compute: Compute
) -> dict[str, Tensor]:
    """A gallery's tensors for these rows, as `enroll --cropped` would make them. The teacher's pass is not repeated."""
    embedder, tensors = Embedder(model, compute), {}
    for name, views in embedder.recipe.views.items():
        pooled = teacher_pooled[rows]
        if name != "teacher":
            features = embedder.compute.each(partial(embedder.pool, name), (data.high[row] for row in rows))
            pooled = torch.stack(list(tqdm(features, name, len(rows), delay=2, mininterval=2)))
        tensors[name] = compute.map(embedder.encoders[name].embed, pooled)[:, None].expand(-1, len(views), -1)
    assert embedder.domain
    searched, typicality = torch.zeros(len(rows), dtype=torch.bool), embedder.domain.typicality(teacher_pooled[rows])
    return tensors | {"searched": searched, "typicality": typicality, "copies": rows.clone(), "rows": rows}


def class_name(data: Prepared, label: int) -> str:
    return f"{label:06} {phrase_of(data.classes.name[label])}"


def cached_gallery(tensors: dict[str, Tensor], data: Prepared, rows: Tensor) -> Gallery:
    """Some of the rows that `embed_crops` made. Each class's name starts with its label, so that they sort alike."""
    places = torch.searchsorted(tensors["rows"], rows)
    names = [class_name(data, label) for label in data.labels[rows].tolist()]
    return Gallery(names, names, names, {key: x[places] for key, x in tensors.items()})


def validation_accuracies(
    recogniser: Recogniser, gallery: Gallery, tasks: ValidationTasks, defaults: Settings
) -> Tensor:
    """Top-1 by class [C] on the validation classes' `gallery`, if the learner had these settings."""
    queries, candidate = gallery.queries(recogniser.recipe), replace(recogniser, defaults=defaults)

    def logits(shots: Tensor) -> Tensor:
        return replace(candidate, gallery=gallery[shots.flatten()]).classifier().logits(queries)

    return tasks.score(lambda some: torch.stack([logits(shots) for shots in tasks.shots[some]]))


def choose_defaults(recogniser: Recogniser, gallery: Gallery, shot_counts: Sequence[int], seed: int) -> Recogniser:
    """On tasks among the validation classes: how much the teacher counts beside the frozen backbones, and then how much
    prototypes count beside class names, if the recogniser has those. Ties go to the earlier candidate.

    One setting serves any number of shots, so the tasks have each of `shot_counts`.
    """
    rows, rng = torch.arange(len(gallery)), stream(seed, "defaults")
    tasks = [ValidationTasks.draw(gallery.labels, rows, k, _DRAWS, rng) for k in shot_counts]

    def best(judged: Recogniser, candidates: list[Settings]) -> Settings:
        return max(candidates, key=lambda x: sum(validation_accuracies(judged, gallery, y, x).mean() for y in tasks))

    chosen, nameless = recogniser.defaults, replace(recogniser, phrases={})
    if (teacher := chosen.metrics["teacher"]).specialist:
        metrics = [{**chosen.metrics, "teacher": replace(teacher, weight=weight)} for weight in _TEACHER_WEIGHTS]
        chosen = best(nameless, [replace(chosen, metrics=x) for x in metrics])
    if recogniser.phrases:
        chosen = best(recogniser, [replace(chosen, shot_share=share) for share in _SHOT_SHARES])
    return replace(recogniser, defaults=chosen)
