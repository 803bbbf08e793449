"""Accuracy and calibration of `enroll` and `predict`, beside frozen backbones on the same photos.

python -m benchmarks.own_photos FOLDER...

Each FOLDER holds a folder per class. Each draw enrols k photos of each class and asks about all the others.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.records import record
from benchmarks.timm_peer import NETWORKS, TimmLoop
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.labels import accuracy
from pipeline_lib.core.model import Model
from pipeline_lib.core.randomness import shuffled, stream
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.fewshot.episodes import ClassSampler
from pipeline_lib.recognition.embedder import Embedder
from pipeline_lib.recognition.enrolment import embed_examples
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import DEFAULT_BACKBONES, Recogniser

DRAWS, SHOTS = 20, (1, 5)
CALIBRATION = ["Mean score", "Accuracy", "Known photos flagged", "Strangers flagged", "Answered by DINOv2-S alone"]


@dataclass(frozen=True)
class PhotoSet:
    """Every photo goes through each network once, and the draws share its features."""

    gallery: Gallery
    default: Recogniser
    small: Recogniser
    peers: dict[str, Tensor]

    @classmethod
    def embed(cls, folder: Path, compute: Compute) -> Self:
        catalog, model = read_folder(folder), Model()
        default = Recogniser.create(model, DEFAULT_BACKBONES).named(list(catalog.class_names.values()), compute)
        default.write(model)
        paths = [catalog.root / example.path for example in catalog.examples]
        return cls(
            embed_examples(catalog, Embedder(model, compute), cropped=False),
            default,
            Recogniser.create(Model(), ["small"]),
            {name: TimmLoop(name, compute)(paths) for name in NETWORKS},
        )

    def ask(self, recogniser: Recogniser, shots: Tensor, queries: Tensor) -> pd.DataFrame:
        """As `predict` answers, a row per query."""
        enrolled = recogniser.enrolled(self.gallery[shots.flatten()])
        classifier = enrolled.classifier()
        answers = classifier.answer(self.gallery[queries].queries(enrolled.recipe))
        scores, labels = answers.logits.softmax(1).max(1)
        columns = {"score": scores, "right": labels == self.gallery.labels[queries], "early": answers.early}
        columns["flagged"] = answers.familiarity < classifier.settings.unknown_below
        return pd.DataFrame({name: 100 * values.double().numpy() for name, values in columns.items()})

    def score(self, shots: Tensor, queries: Tensor, rng: torch.Generator) -> dict[str, float]:
        default, labels = self.default, self.gallery.labels[queries]
        found = {
            f"{name} prototypes": accuracy(x[queries] @ F.normalize(x[shots].mean(1)).T, labels)
            for name, x in self.peers.items()
        }
        names = replace(default, gallery=self.gallery).shots().names
        found["SigLIP 2, names alone"] = accuracy(self.peers["SigLIP 2"][queries] @ names.T, labels)

        misleading = dict(zip(default.phrases, shuffled(torch.stack([*default.phrases.values()]), rng), strict=True))
        variants = {
            "Bowtie, DINOv2-S alone": self.small,
            "Bowtie, shuffled names": replace(default, phrases=misleading),
            "Bowtie, meaningless names": replace(default, phrases={}),
            "Bowtie, both networks on every photo": replace(default, defaults=replace(default.defaults, gate=None)),
        }
        found |= {name: self.ask(x, shots, queries).right.mean() for name, x in variants.items()}

        # For "none of these", a second model knows every other class, and the rest are strangers.
        whole, flagged = self.ask(default, shots, queries).mean(), self.ask(default, shots[::2], queries).flagged
        known = labels.numpy() % 2 == 0
        figures = whole.score, whole.right, flagged[known].mean(), flagged[~known].mean(), whole.early
        return found | {"Bowtie": whole.right} | dict(zip(CALIBRATION, figures, strict=True))

    def results(self, draws: int = DRAWS) -> Iterator[dict[str, float]]:
        rng = stream(0)
        for k in SHOTS:
            for shots, queries in ClassSampler(self.gallery.labels).tasks(k, draws, stream(k)):
                yield {"k": k} | self.score(shots, queries, rng)


def by_shots(results: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each measure and a column for each set, from each set's draws."""
    means = {name: draws.groupby("k").mean() for name, draws in results.items()}
    means["Mean"] = sum(means.values()) / len(means)
    return pd.DataFrame({name: x.map("{:.1f}".format).agg(" / ".join) for name, x in means.items()})


if __name__ == "__main__":
    sets = {Path(folder).name: PhotoSet.embed(Path(folder), Compute.pick("auto")) for folder in sys.argv[1:]}
    table = by_shots({f"{name} ({len(x.gallery.counts)})": pd.DataFrame(x.results()) for name, x in sets.items()})
    record("accuracy", table.drop(CALIBRATION).reset_index(names="Method").to_dict("records"))
    record("calibration", table.loc[CALIBRATION].reset_index(names="Measure").to_dict("records"))
