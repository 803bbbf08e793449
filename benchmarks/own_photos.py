"""Accuracy and calibration of `enroll` and `predict`, beside frozen DINOv2-S prototypes on the same photos.

python -m benchmarks.own_photos FOLDER [--model EXPORT] [--cropped] [--derive]

FOLDER holds a folder per class. Each draw enrols k photos of each class and asks about all the others.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score

from bowtie.calibration import DEFAULTS, Rehearsal
from bowtie.enrolment import decide, describe_shots
from bowtie.gallery import Gallery
from bowtie.matching import Matcher
from pipeline_lib.backbone import Backbone
from pipeline_lib.datasets.folder import list_classes
from pipeline_lib.datasets.images import crop, decode
from pipeline_lib.evaluation.accuracy import estimate
from pipeline_lib.model import Model
from pipeline_lib.pixels import to_unit
from pipeline_lib.randomness import stream
from pipeline_lib.recognition.prototypes import Roster, accuracy, prototypes
from pipeline_lib.training.compute import Compute

DRAWS = 20
SHOTS = (1, 5)


def frozen_features(paths: list[Path], size_px: int) -> torch.Tensor:
    compute = Compute.pick("auto")
    net = Backbone("vit_small_patch14_dinov2.lvd142m", True, size_px, num_classes=0)
    photos = torch.stack([crop(decode(path), None, size_px) for path in paths])
    return F.normalize(compute.map(lambda x: net.to(x.device)(to_unit(x)), photos))


def score(model: Model, gallery: Gallery, support: torch.Tensor, queries: torch.Tensor) -> dict[str, float]:
    """For "none of these", a second model knows half of the classes, and the rest are strangers."""
    labels, asked = gallery.labels[queries], gallery[queries].as_queries()
    settings, report = decide(model, gallery[support.flatten()])
    scores = (settings.temperature * Matcher(gallery[support.flatten()], settings).similarities(asked)).softmax(1)

    half, known = gallery[support[::2].flatten()], labels % 2 == 0
    half_settings = decide(Model(), half)[0]
    familiarity = Matcher(half, half_settings).familiarities(asked).amax(1)
    flagged = (familiarity < half_settings.unknown_below).float()
    return {
        "top1": accuracy(scores, labels),
        "mean_score": 100 * float(scores.amax(1).mean()),
        "auroc": roc_auc_score(known, familiarity),
        "known_flagged": 100 * float(flagged[known].mean()),
        "strangers_flagged": 100 * float(flagged[~known].mean()),
        "used_teacher": report.uses_teacher,
        "used_synthetic": report.uses_synthetic,
    }


def derive(gallery: Gallery) -> None:
    """The best one-shot settings for this folder, at each weight of the teacher."""
    tasks = list(Roster(gallery.labels).tasks(1, DRAWS, stream(0)))
    for weight in (0, 0.3, 0.6, 0.8, 1) if "expert" in gallery.features else (0,):
        answers = []
        for support, queries in tasks:
            matcher = Matcher(gallery[support.flatten()], replace(DEFAULTS, teacher_weight=weight))
            asked = gallery[queries].as_queries()
            answers.append((matcher.similarities(asked), matcher.familiarities(asked), gallery.labels[queries]))
        found = Rehearsal(*map(torch.cat, zip(*answers, strict=True)))
        print(
            f"teacher weight {weight}: top-1 {found.top1:.1f}, "
            f"temperature {found.best_temperature(20):.1f}, threshold {found.best_threshold():.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--cropped", action="store_true")
    parser.add_argument("--derive", action="store_true", help="print the best defaults instead")
    options = parser.parse_args()

    classes = {path: name for name, paths in list_classes(options.folder)[0].items() for path in paths}
    model = Model.load(options.model) if options.model else Model()
    gallery = describe_shots(model, options.folder, classes, options.cropped)
    if options.derive:
        derive(gallery)
        return

    peers = {f"frozen_{size_px}px": frozen_features(list(classes), size_px) for size_px in (224, 308)}
    ours = {"backbone": Model()} | ({"model": model} if options.model else {})
    print(f"{options.folder.name}: {len(gallery.counts)} classes, {len(classes)} photos")
    for k in SHOTS:
        results = defaultdict(list)
        for support, queries in Roster(gallery.labels).tasks(k, DRAWS, stream(0)):
            for name, x in peers.items():
                results[name].append({"top1": accuracy(x[queries] @ prototypes(x[support]).T, gallery.labels[queries])})
            for name, base in ours.items():
                results[name].append(score(base, gallery, support, queries))
        tables = {name: pd.DataFrame(rows) for name, rows in results.items()}
        for name, table in tables.items():
            gain = estimate(table.top1 - tables["frozen_224px"].top1)
            print(f"k={k} {name}: gain {gain['mean']:+.1f} ± {gain['ci95']:.1f}", table.mean().round(2).to_dict())


if __name__ == "__main__":
    main()
