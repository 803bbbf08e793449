"""Self-paced learning on one trial's shots."""

from collections.abc import Iterator, Mapping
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

    def runs(
        self, names: Mapping[int, str], shots: Tensor, curricula: Mapping[str, Curriculum]
    ) -> Iterator[SelfPacedLearning]:
        """For each k in `names`, a task that has learned from the first k of `shots` [C, K], rows of the photos."""
        ways = torch.arange(len(shots)).repeat_interleave(shots.shape[1])
        table = self.candidates.merge(pd.DataFrame({"row": shots.flatten().numpy(), "way": ways.numpy()}), on="row")
        rng = stream(self.trainer.seed, "select", names[shots.shape[1]])
        activations = self._activations(shots, table, any(x.augmented for x in curricula.values()), rng)

        for k, name in names.items():
            offered, task = table.row.isin(shots[:, :k].flatten().numpy()), None
            for kind, seen in activations.items():
                some = seen.of_first(k, torch.tensor(offered.to_numpy()))
                with seeded(self.trainer.seed, "select", name):
                    task = SelfPacedLearning(some, table[offered], curricula, self.rules, self.size, ranker=task)
                self.trainer.fit(task, f"{name} {kind}", task.steps, self.size.learning_rate)
            assert task
            yield task

    def _activations(
        self, shots: Tensor, table: pd.DataFrame, augmented: bool, rng: torch.Generator
    ) -> dict[str, Activations]:
        """By classifier. If `augmented`, each shot has as many 2D copies as candidates."""
        photos, renders = self.photos[shots.flatten()], self.renders[torch.tensor(table.render.tolist()).long()]
        pictures = [photos, renders]
        if augmented:
            pictures += [augmented_copies(photos, max(1, len(table) // len(photos)), rng), varied_copies(renders, rng)]

        found = {}
        for kind, classifier in self.classifiers.items():
            real, candidates, *more = (self.compute.map(classifier.encode, x, cpu_batch=LIGHT_BATCH) for x in pictures)
            copies, candidate_copies = more or (real[:0], candidates[:0])
            real, copies = (x.unflatten(0, (len(shots), -1)) for x in (real, copies))
            found[kind] = Activations(real, copies, candidates, candidate_copies)
        return found
