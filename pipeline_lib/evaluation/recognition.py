"""Scoring the exported recogniser, as `enroll` and `predict` run it on photos that are cut to their boxes."""

from dataclasses import replace

from torch import Tensor

from pipeline_lib.evaluation.accuracy import TrialScores
from pipeline_lib.recognition.cache import cached_gallery
from pipeline_lib.recognition.recogniser import Recogniser


def score_recogniser(
    scores: TrialScores, recogniser: Recogniser, tensors: dict[str, Tensor], phrases: dict[str, Tensor]
) -> None:
    """From photos alone, and if the recogniser can read class names, with them and from them alone."""
    data = scores.data
    queries = cached_gallery(tensors, data, data.novel_test).queries(recogniser.recipe)
    variants = {"{}": recogniser} | ({"named_{}": replace(recogniser, phrases=phrases)} if phrases else {})
    for trial in data.trials:
        for k in data.shot_counts:
            gallery = cached_gallery(tensors, data, data.shots(trial, k).flatten())
            for measure, variant in variants.items():
                enrolled = variant.enrolled(gallery)
                scores.add(measure, trial, k, enrolled.classifier().answer(queries).logits)
            if (names := enrolled.shots().names) is not None:
                scores.add("names_alone_{}", trial, k, queries[recogniser.defaults.names or ""] @ names.T)
