"""Self-paced learning on one trial's shots."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.randomness import seeded, stream
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.params import SelectionRules, SelectSize
from pipeline_lib.selection.self_paced import SelfPacedLearning
from pipeline_lib.training.augment import augmented_copies
from pipeline_lib.training.loop import Trainer


def candidates_of(shots: Tensor, candidates: pd.DataFrame) -> pd.DataFrame:
    """The candidates that were rendered from these shots [C, k], each with its `way`."""
    ways = torch.arange(len(shots)).repeat_interleave(shots.shape[1])
    return candidates.merge(pd.DataFrame({"row": shots.flatten().numpy(), "way": ways.numpy()}), on="row")


def select_renders(
    name: str,
    shots: Tensor,
    renders: Tensor,
    table: pd.DataFrame,
    classifiers: Mapping[str, Classifier],
    rules: SelectionRules,
    size: SelectSize,
    trainer: Trainer,
    compute: Compute,
) -> SelfPacedLearning:
    """The first classifier picks, and the last learns from the picks. `shots` [C, k, 3, S, S] are 8-bit."""
    photos = shots.flatten(0, 1)
    copies = augmented_copies(photos, max(1, len(table) // len(photos)), stream(trainer.seed, "select", name))
    task = None
    for kind, classifier in classifiers.items():
        encode = partial(compute.map, classifier.encode)
        real, varied = (encode(x).unflatten(0, (len(shots), -1)) for x in (photos, copies))
        rendered = encode(renders, rows=torch.tensor(table.render.tolist()).long())
        with seeded(trainer.seed, "select", name):
            task = SelfPacedLearning(real, varied, rendered, table, rules, size, ranker=task)
        trainer.fit(task, f"{name} {kind}", task.steps, size.learning_rate)
    assert task
    return task
