"""Base and novel classes, training, validation and test photos, and every trial's shots.

Each class has its own random streams, so one class's photos never affect another's split.
"""

import math
from collections import Counter

import pandas as pd
import torch

from pipeline_lib.datasets.catalog import Catalog
from pipeline_lib.params import PrepareSize, Split
from pipeline_lib.randomness import shuffled, stream

_NABIRDS_NOVEL_SHARE = 205 / 555
_MIN_CLASSES = 2
"""On each side of a split: one class cannot be told from anything."""


def split_classes(catalog: Catalog, dataset: str, split: Split, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """A row per class (its number is its label), and whatever makes the split impossible."""
    classes = pd.DataFrame(sorted(catalog.class_names.items()), columns=["class_id", "name"])
    order = torch.randperm(len(classes), generator=stream(seed, "classes")).numpy()
    wanted = split.novel_classes
    if wanted == "auto" and dataset == "nabirds":
        wanted = round(len(classes) * _NABIRDS_NOVEL_SHARE)

    problems = []
    if wanted == "auto":
        classes["novel"] = classes.class_id % 4 == 0
    elif isinstance(wanted, int):
        classes["novel"] = classes.index.isin(order[:wanted])
    else:
        classes["novel"] = classes.class_id.isin(wanted) | classes.name.isin(wanted)
        known = {*classes.class_id, *classes.name}
        problems += [f"split.novel_classes: no class has the name or id {x!r}" for x in wanted if x not in known]

    base = order[~classes.novel.to_numpy()[order]]
    held = max(_MIN_CLASSES, round(len(base) * split.validation_class_fraction))
    classes["validation_class"] = classes.index.isin(base[:held])
    if classes.novel.sum() < _MIN_CLASSES or len(base) < held + _MIN_CLASSES:
        problems.append(
            f"the split has {classes.novel.sum()} novel and {len(base)} base classes, but needs {_MIN_CLASSES} "
            f"and {held + _MIN_CLASSES}; add classes or change split.novel_classes"
        )

    counts = Counter(photo.class_id for photo in catalog.photos)
    for row in classes.itertuples():
        # Validation classes rehearse the novel task, so they need a query beside their shots.
        training = max(split.shots) + row.validation_class if row.novel or row.validation_class else 2
        needed = training + 1
        while needed - _share(needed, split.test_fraction) < training:
            needed += 1
        if counts[row.class_id] < needed:
            remedy = "add photos" + (" or lower split.shots" if training > 2 else "")
            problems.append(f"class {row.name!r} has {counts[row.class_id]} photos, but needs {needed}; {remedy}")
    return classes, problems


def split_photos(catalog: Catalog, classes: pd.DataFrame, split: Split, seed: int) -> pd.DataFrame:
    """A row per photo, in the catalog's order."""
    photos = pd.DataFrame(
        [(photo.id, photo.path.as_posix(), photo.class_id) for photo in catalog.photos],
        columns=["photo_id", "path", "class_id"],
    ).merge(classes.drop(columns="name").rename_axis("label").reset_index(), how="left", on="class_id")
    photos["test"] = photos["validation_photo"] = False
    for class_id, group in photos.groupby("class_id"):
        rows = shuffled(torch.tensor(group.index), stream(seed, "photos", int(class_id))).tolist()
        tested = _share(len(rows), split.test_fraction)
        photos.loc[rows[:tested], "test"] = True
        if not group.novel.iloc[0]:
            held = _share(len(rows) - tested, split.validation_photo_fraction)
            photos.loc[rows[tested : tested + held], "validation_photo"] = True
    return photos


def draw_shots(photos: pd.DataFrame, split: Split, size: PrepareSize, seed: int) -> pd.DataFrame:
    """A row per shot. A trial's k-shot set is its shots whose rank is below k."""
    shots = []
    for trial in range(size.trials):
        for class_id, group in photos[photos.novel & ~photos.test].groupby("class_id"):
            rows = shuffled(torch.tensor(group.index), stream(seed, "shots", trial, int(class_id)))
            shots += [
                (trial, trial < size.trained_trials, group.label.iloc[0], rank, row)
                for rank, row in enumerate(rows[: max(split.shots)].tolist())
            ]
    return pd.DataFrame(shots, columns=["trial", "trained", "label", "rank", "row"])


def _share(count: int, fraction: float) -> int:
    """The rounded share, leaving at least one on each side."""
    return max(1, min(count - 1, math.floor(count * fraction + 0.5)))
