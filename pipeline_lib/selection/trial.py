"""Self-paced learning on one trial's shots."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.core.compute import LIGHT_BATCH, Compute
from pipeline_lib.core.randomness import seeded, stream
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.params import SelectionRules, SelectSize
from pipeline_lib.selection.self_paced import Activations, Curriculum, SelfPacedLearning
from pipeline_lib.training.augment import augmented_copies, varied_copies
from pipeline_lib.training.loop import Trainer


@dataclass(frozen=True)
class Selector:
    photos: Tensor
    renders: Tensor
    """8-bit, as are the photos."""
    candidates: pd.DataFrame
    """Each `render` with its `row` among the photos, its `branch` and its `cluster`."""
    classifiers: Mapping[str, Classifier]
    """The first picks, and the last learns from the picks."""
    rules: SelectionRules
    size: SelectSize
    trainer: Trainer
    compute: Compute

    def run(self, name: str, shots: Tensor, curricula: Mapping[str, Curriculum]) -> SelfPacedLearning:
        """`shots` [C, k] are rows of the photos. Each has as many 2D copies as candidates."""
        ways = torch.arange(len(shots)).repeat_interleave(shots.shape[1])
        table = self.candidates.merge(pd.DataFrame({"row": shots.flatten().numpy(), "way": ways.numpy()}), on="row")
        photos, renders = self.photos[shots.flatten()], self.renders[torch.tensor(table.render.tolist()).long()]
        pictures, rng = [photos, renders], stream(self.trainer.seed, "select", name)
        if any(curriculum.augmented for curriculum in curricula.values()):
            pictures += [augmented_copies(photos, max(1, len(table) // len(photos)), rng), varied_copies(renders, rng)]

        task = None
        for kind, classifier in self.classifiers.items():
            real, candidates, *more = (self.compute.map(classifier.encode, x, cpu_batch=LIGHT_BATCH) for x in pictures)
            copies, candidate_copies = more or (real[:0], candidates[:0])
            real, copies = (x.unflatten(0, (len(shots), -1)) for x in (real, copies))
            seen = Activations(real, copies, candidates, candidate_copies)
            with seeded(self.trainer.seed, "select", name):
                task = SelfPacedLearning(seen, table, curricula, self.rules, self.size, ranker=task)
            self.trainer.fit(task, f"{name} {kind}", task.steps, self.size.learning_rate)
        assert task
        return task
