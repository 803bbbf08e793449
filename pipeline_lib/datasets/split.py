"""Base and novel classes, training, validation and test photos, and every trial's shots.

Each class has its own random streams, so one class's photos never affect another's split, unless they share a scene.
"""

import math
import re
from collections import Counter

import pandas as pd
import torch

from pipeline_lib.core.randomness import shuffled, stream
from pipeline_lib.datasets.catalog import Catalog
from pipeline_lib.datasets.params import PrepareSize, Split

_NABIRDS_NOVEL_SHARE = 205 / 555
_MIN_CLASSES = 2
"""On each side of a split: one class cannot be told from anything."""


def split_classes(catalog: Catalog, dataset: str, split: Split, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """A row per class (its number is its label), and whatever makes the split impossible.

    NABirds has a class for each sex, age or race of a species. Those are drawn together.
    """
    classes = pd.DataFrame(sorted(catalog.class_names.items()), columns=["class_id", "name"])
    species = classes.name.str.replace(r"\s*\(.*\)$", "", regex=True) if dataset == "nabirds" else classes.class_id
    order = species[torch.randperm(len(classes), generator=stream(seed, "classes")).numpy()]
    wanted = split.novel_classes
    if wanted == "auto" and dataset == "nabirds":
        wanted = round(len(classes) * _NABIRDS_NOVEL_SHARE)

    problems: list[str] = []
    if wanted == "auto":
        classes["novel"] = classes.class_id % 4 == 0
    elif isinstance(wanted, int):
        classes["novel"] = species.isin(_draw(order, wanted))
    else:
        classes["novel"] = classes.class_id.isin([_find_class(catalog, x, dataset, problems) for x in wanted])

    base = order[~classes.novel[order.index]]
    held = max(_MIN_CLASSES, round(len(base) * split.validation_class_fraction))
    classes["validation_class"] = species.isin(_draw(base, held)) & ~classes.novel
    if classes.novel.sum() < _MIN_CLASSES or len(base) < held + _MIN_CLASSES:
        problems.append(
            f"the split has {classes.novel.sum()} novel and {len(base)} base classes, but needs {_MIN_CLASSES} "
            f"and {held + _MIN_CLASSES}; add classes or change split.novel_classes"
        )
    return classes, problems


def _draw(order: pd.Series, count: int) -> list[object]:
    """The first species that have `count` classes together. One that would be too many is passed over."""
    drawn = []
    for species, size in Counter(order).items():
        if size <= count:
            drawn.append(species)
            count -= size
    return drawn


def _find_class(catalog: Catalog, wanted: int | str, dataset: str, problems: list[str]) -> int | None:
    """By its name or its id, or by the number that its name starts with."""
    names = catalog.class_names
    found = {class_id for class_id, name in names.items() if name == wanted}
    if not found and str(wanted).isdecimal():
        found = {int(wanted)} & set(names)
        if dataset == "folder":
            found |= {class_id for class_id, name in names.items() if re.match(rf"0*{int(wanted)}(\D|$)", name)}
    if len(found) == 1:
        return found.pop()
    several = (
        f"{wanted!r} could be {' or '.join(repr(names[x]) for x in sorted(found))}; write its whole name in quotes"
    )
    problems.append("split.novel_classes: " + (several if found else f"no class has the name or id {wanted!r}"))
    return None


def too_small(catalog: Catalog, classes: pd.DataFrame, split: Split, photos: pd.DataFrame | None = None) -> list[str]:
    """Complaints about classes with too few photos in all or, once they are split, on either side."""
    counts, problems = Counter(example.class_id for example in catalog.examples), []
    sides = Counter(zip(photos.class_id, photos.test, strict=True)) if photos is not None else None
    for row in classes.itertuples():
        # Validation classes stand in for novel ones, so they need a query beside their shots.
        training = max(split.shots) + row.validation_class if row.novel or row.validation_class else 2
        needed = training + 1
        while needed - _share(needed, split.test_fraction) < training:
            needed += 1
        remedy = "add photos" + (" or lower split.shots" if training > 2 else "")
        if counts[row.class_id] < needed:
            problems.append(f"class {row.name!r} has {counts[row.class_id]} photos, but needs {needed}; {remedy}")
        elif sides and (sides[row.class_id, False] < training or not sides[row.class_id, True]):
            found = f"{sides[row.class_id, False]} training and {sides[row.class_id, True]} test examples"
            problems.append(f"class {row.name!r} has {found}, but needs {training} and 1; {remedy}")
    return problems


def split_photos(catalog: Catalog, classes: pd.DataFrame, scenes: list[int], split: Split, seed: int) -> pd.DataFrame:
    """A row per example, in the catalog's order. Those that share a number in `scenes` stay on one side."""
    photos = pd.DataFrame(
        [(example.id, example.path.as_posix(), example.class_id) for example in catalog.examples],
        columns=["photo_id", "path", "class_id"],
    ).merge(classes.drop(columns="name").rename_axis("label").reset_index(), how="left", on="class_id")
    sides: dict[int, str] = {}
    for class_id, group in photos.groupby("class_id"):
        rows = shuffled(torch.tensor(group.index), stream(seed, "photos", int(class_id))).tolist()
        sizes = Counter(scenes[row] for row in rows)
        tested = _share(len(rows), split.test_fraction)
        held = 0 if group.novel.iloc[0] else _share(len(rows) - tested, split.validation_photo_fraction)
        room = {"test": tested, "validation": held, "train": len(rows)}
        for scene in sorted(sizes, key=lambda scene: scene not in sides):  # another class may have placed it
            side = sides.setdefault(scene, next(side for side, left in room.items() if left > 0))
            room[side] -= sizes[scene]
    photos["test"] = [sides[scene] == "test" for scene in scenes]
    photos["validation_photo"] = ~photos.novel & pd.Series([sides[scene] == "validation" for scene in scenes])
    return photos


def draw_shots(photos: pd.DataFrame, split: Split, size: PrepareSize, seed: int) -> pd.DataFrame:
    """A row per shot. A trial's k-shot set is its shots whose rank is below k."""
    shots = []
    for class_id, group in photos[photos.novel & ~photos.test].groupby("class_id"):
        members, label = torch.tensor(group.index), group.label.iloc[0]
        for trial in range(size.trials):
            rows = shuffled(members, stream(seed, "shots", trial, int(class_id)))[: max(split.shots)].tolist()
            shots += [(trial, trial < size.trained_trials, label, rank, row) for rank, row in enumerate(rows)]
    return pd.DataFrame(sorted(shots), columns=["trial", "trained", "label", "rank", "row"])


def _share(count: int, fraction: float) -> int:
    """The rounded share, leaving at least one on each side."""
    return max(1, min(count - 1, math.floor(count * fraction + 0.5)))
