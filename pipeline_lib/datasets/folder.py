"""A user's folder of photos, in any of the layouts of docs/data.md. The commands and the pipeline both read it here."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pipeline_lib.core.errors import BowtieError, warn
from pipeline_lib.datasets.annotations import Annotations, Mark
from pipeline_lib.datasets.box_files import read_coco, read_voc, read_yolo
from pipeline_lib.datasets.catalog import Catalog, Example
from pipeline_lib.datasets.csv_files import read_table
from pipeline_lib.datasets.files import Listing, photo_name, plain_name
from pipeline_lib.datasets.layout import class_folders, lookalike_names, nested_classes, spelling
from pipeline_lib.datasets.references import PhotoIndex
from pipeline_lib.datasets.sides import canonical_names

_MASKS = "_masks"


def read_folder(root: Path) -> Catalog:
    """Classes are numbered from 1 in the order of their names. What is left out is said aloud."""
    if not root.is_dir():
        raise BowtieError(f"{root} is not a folder; give one that holds a folder of photos for each class")
    listing, mask_files = _without_masks(Listing.of(root))
    homes, empty = class_folders(listing)
    notes = _read_annotations(listing, take_labels=not homes)
    problems = notes.problems + [f"{root / folder}: has no photos; add some or remove it" for folder in empty]

    marks = _label_objects(listing, homes, notes, problems)
    names = sorted({label for found in marks.values() for label, _ in found})
    problems += lookalike_names(names, set(names)) + _left_empty(listing, homes, notes, set(names))
    if not names and not problems:
        raise BowtieError(
            f"{root} has no classes; put each class's photos in a folder named after it, "
            "or add labels.csv with the columns path and label"
        )
    if note := listing.unusable_note():
        warn(note)

    masks, class_ids = _match_masks(listing, mask_files, problems), {name: n for n, name in enumerate(names, start=1)}
    points = canonical_names({name for found in notes.points.values() for name, _ in found} | _marked_points(notes))
    examples = []
    for photo, found in marks.items():
        for number, (label, mark) in enumerate(found, start=1):
            own = _own_points(photo, mark, [other for _, other in found], notes, points, problems)
            name = photo_name(photo) + (f"#{number}" if len(found) > 1 else "")
            examples.append(Example(name, photo, class_ids[label], mark.box if mark else None, masks.get(photo), own))
    examples.sort(key=lambda x: (x.class_id, _place_in_class(x.path, homes)))
    keypoint_names = sorted({name for example in examples for name in example.keypoints})
    return Catalog(root, examples, dict(enumerate(names, start=1)), keypoint_names, upright=True, problems=problems)


def _place_in_class(photo: Path, homes: dict[Path, Path]) -> list[str]:
    """So that the same photos come in the same order in every layout."""
    return [plain_name(part) for part in photo.parts[len(homes.get(photo, photo.parent).parts) :]]


def _without_masks(listing: Listing) -> tuple[Listing, list[Path]]:
    def is_mask(path: Path) -> bool:
        return _MASKS in (part.casefold() for part in path.parts)

    photos, folders = ([x for x in paths if not is_mask(x)] for paths in (listing.photos, listing.folders))
    return replace(listing, photos=photos, folders=folders), list(filter(is_mask, listing.photos))


def _read_annotations(listing: Listing, take_labels: bool) -> Annotations:
    notes = Annotations(listing)

    def having(*suffixes: str) -> list[Path]:
        return [file for file in listing.texts if file.suffix.lower() in suffixes]

    used = {file for file in having(".csv", ".tsv") if read_table(file, notes, take_labels)}
    used |= {file for file in having(".json") if read_coco(file, notes)}
    used |= {*read_voc(having(".xml"), notes), *read_yolo(listing.texts, notes)}
    if unread := [file for file in having(".csv", ".tsv", ".json", ".xml") if file not in used]:
        warn(f"Took nothing from {len(unread)} files in unknown formats, such as {listing.root / unread[0]}")
    return notes


def _label_objects(
    listing: Listing, homes: dict[Path, Path], notes: Annotations, problems: list[str]
) -> dict[Path, list[tuple[str, Mark | None]]]:
    """Each photo's objects, with their classes: from the box if it names one, else from a table, else the folder."""
    in_folders = {photo: plain_name(homes[photo].name) for photo in listing.photos if photo in homes}
    table = {} if _only_numbers_folders(notes.labels, in_folders) else notes.labels
    if table and not {spelling(x) for x in table.values()} & {spelling(x) for x in in_folders.values()}:
        in_folders = {}  # the folders are no classes
    by_photo = in_folders | table
    classes = {spelling(name): name for name in by_photo.values() if name}
    if len({spelling(x) for x in in_folders.values()}) == 1 and not table and _box_labels_differ(notes):
        by_photo, classes, in_folders = {}, {}, {}  # one folder holds all photos, and their boxes name the classes
    problems += nested_classes(listing.root, {photo: homes[photo] for photo in in_folders if photo not in table})

    objects: dict[Path, list[tuple[str, Mark | None]]] = {}
    for photo in listing.photos:
        label, marks = by_photo.get(photo), notes.marks.get(photo, [])
        if label and len({x.label for x in marks if spelling(x.label) not in classes or x.label.isdecimal()}) > 1:
            kinds = ", ".join(sorted({x.label for x in marks}))
            problems.append(f"{listing.root / photo}: its boxes show several things ({kinds}); keep those of its class")
        elif label:
            named = [None if x.label.isdecimal() else classes.get(spelling(x.label)) for x in marks]
            objects[photo] = [(name or label, x) for name, x in zip(named, marks, strict=True)] or [(label, None)]
        elif marks and all(x.label for x in marks):
            objects[photo] = [(classes.get(spelling(x.label), x.label), x) for x in marks]

    strays = [listing.root / photo for photo in listing.photos if photo not in objects and not by_photo.get(photo)]
    if strays and objects and (table or not in_folders):
        warn(f"Left out {len(strays)} photos that have no label, such as {strays[0]}")
    elif objects:
        problems += [f"{path}: belongs to no class; move it into a class folder" for path in strays]
    return objects


def _only_numbers_folders(labels: dict[Path, str], in_folders: dict[Path, str]) -> bool:
    """Whether a table's labels are numbers, each of which stands for one class folder."""
    pairs = {(label, in_folders.get(photo)) for photo, label in labels.items() if label}
    is_one_to_one = len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs})
    return is_one_to_one and all(label.isdecimal() and folder for label, folder in pairs)


def _box_labels_differ(notes: Annotations) -> bool:
    return len({mark.label for marks in notes.marks.values() for mark in marks}) > 1


def _left_empty(listing: Listing, homes: dict[Path, Path], notes: Annotations, names: set[str]) -> list[str]:
    kinds = defaultdict(set)
    for photo, kind in listing.unusable.items():
        own = notes.labels.get(photo) or (plain_name(homes[photo].name) if photo in homes else None)
        for label in [own] if own else [mark.label for mark in notes.marks.get(photo, [])]:
            kinds[label].add(kind)
    return [
        f"class {label!r} has no photo that can be used, only {' and '.join(sorted(found))}; "
        "export photos as JPEG, and mend links"
        for label, found in kinds.items()
        if label not in names
    ]


def _marked_points(notes: Annotations) -> set[str]:
    return {name for marks in notes.marks.values() for mark in marks for name in mark.keypoints}


def _own_points(
    photo: Path,
    mark: Mark | None,
    marks: list[Mark | None],
    notes: Annotations,
    names: dict[str, str],
    problems: list[str],
) -> dict[str, tuple[float, float]]:
    """In a photo with several objects, a table's point belongs to the one box that holds it."""
    own = {names[name]: point for name, point in mark.keypoints.items()} if mark else {}
    for name, point in notes.points.get(photo, []):
        is_own = len(marks) == 1 or [x for x in marks if x and x.box.holds(point)] == [mark]
        if is_own and own.setdefault(names[name], point) != point:
            problems.append(f"{notes.root / photo}: one object has two points called {names[name]!r}; remove one")
    return own


def _match_masks(listing: Listing, files: list[Path], problems: list[str]) -> dict[Path, Path]:
    """A mask has its photo's path, below `_masks`, with any extension."""
    index, masks = PhotoIndex(listing.photos), {}
    for file in files:
        if (photo := index.partner(file)) and photo not in masks:
            masks[photo] = file
        else:
            problems.append(f"{listing.root / file}: is not the one mask of exactly one photo; rename it or remove it")
    return masks
