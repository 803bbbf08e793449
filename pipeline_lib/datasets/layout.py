"""Which folder names a photo's class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline_lib.datasets.files import Listing

_SPLIT = r"(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)"
_CONTENT = r"(images?|imgs?|photos?|pictures?|pics|jpegimages|data(set)?|set)"
_HOLDER = re.compile(rf"(\w+[ _-])?{_SPLIT}([ _-]?({_CONTENT}|\d+))?|{_CONTENT}|obj_\w+_data", re.IGNORECASE)
"""A folder that holds a part of a data set."""
_PLAIN_HOLDER = re.compile(rf"{_SPLIT}([ _-]?({_CONTENT}|\d+))?|{_CONTENT}", re.IGNORECASE)
_ALBUM = re.compile(
    r"(.*\D)?(19|20)\d\d(\d{4})?(\D.*)?|\d{3}[a-z_]{4,5}|(new |untitled )?(dcim|camera( roll)?|folder|batch|day|part"
    r"|session|shoot|trip|roll|import|burst|raw|jpe?g|png|originals?|edit(s|ed)?|exports?|crop(s|ped)|old|new|more"
    r"|extra|misc)[ _(-]*\d*\)?",
    re.IGNORECASE,
)
"""A folder that sorts one class's photos by when or how they were taken."""
_ANNOTATIONS = re.compile(r".*(label|annotation|xml|bbox|boxes|imagesets|parts|meta|yolo|voc|coco).*", re.IGNORECASE)


def class_folders(listing: Listing) -> tuple[dict[Path, Path], list[Path]]:
    """The class folder of each photo that has one, usable or not, and the class folders that hold no photo at all."""
    homes: dict[Path, Path] = {}
    empty: list[Path] = []
    children = defaultdict(list)
    for folder in listing.folders:
        children[folder.parent].append(folder)

    def descend(folder: Path, files: list[Path]) -> None:
        below = _by_subfolder(folder, files)
        is_wrapped = len(below) == 1 and _holds_classes(*next(iter(below.items())))
        if _are_holders([x.name for x in below]) or is_wrapped:
            for subfolder, inside in below.items():
                descend(subfolder, inside)
        elif below:
            homes.update({file: subfolder for subfolder, inside in below.items() for file in inside})
            used = {parent for text in listing.texts for parent in text.parents if _ANNOTATIONS.fullmatch(parent.name)}
            empty.extend(x for x in children[folder] if x not in below and x not in used)

    descend(Path(), [*listing.photos, *listing.unusable])
    return homes, empty


def _are_holders(names: list[str]) -> bool:
    """The folders seg_train and seg_test are parts of a data set, but steam_train and freight_train are classes."""
    has_both_parts = len({"train" in name.casefold() for name in names}) == 2
    return all(map(_HOLDER.fullmatch, names)) and (has_both_parts or any(map(_PLAIN_HOLDER.fullmatch, names)))


def _by_subfolder(folder: Path, files: Iterable[Path]) -> dict[Path, list[Path]]:
    groups, depth = defaultdict(list), len(folder.parts)
    for file in files:
        if len(file.parts) > depth + 1:
            groups[file.parts[depth]].append(file)
    return {folder / name: inside for name, inside in groups.items()}


def _holds_classes(folder: Path, files: list[Path]) -> bool:
    """Whether a lone folder is a wrapper, and not one class."""
    below = _by_subfolder(folder, files)
    has_own_photos = sum(map(len, below.values())) < len(files)
    is_split = any(_PLAIN_HOLDER.fullmatch(x.name) and _by_subfolder(x, inside) for x, inside in below.items())
    return is_split or (not has_own_photos and any(not _is_album(x.name) for x in below))


def _is_album(name: str) -> bool:
    return bool(_ALBUM.fullmatch(name) or _PLAIN_HOLDER.fullmatch(name))


def nested_classes(root: Path, homes: dict[Path, Path]) -> list[str]:
    """Complaints about folders inside a class that look like classes of their own."""
    nested: dict[Path, set[str]] = defaultdict(set)
    for photo, home in homes.items():
        names = [
            x for x in photo.parts[len(home.parts) : -1] if not _is_album(x) and spelling(x) != spelling(home.name)
        ]
        nested[home].update(names[:1])
    return [
        f"{root / home}: holds folders that look like classes of their own ({', '.join(sorted(names)[:5])}); "
        f"move those beside it if they are, and their photos into it if they are not"
        for home, names in nested.items()
        if names
    ]


def spelling(name: str) -> str:
    """What is left of a name without its letter case, its spacing and a last full stop."""
    return re.sub(r"[\s\0_-]+|\.$", "", unicodedata.normalize("NFKC", name).casefold()) or name


def lookalike_names(names: Iterable[str], new: set[str]) -> list[str]:
    """Complaints about names that are probably one, if any of them is `new`."""
    groups = defaultdict(set)
    for name in names:
        groups[spelling(name)].add(name)
    return [
        f"the classes {' and '.join(map(repr, sorted(group)))} differ only in case or spacing; "
        "give them one name, or clearly different ones"
        for group in groups.values()
        if len(group) > 1 and group & new
    ]
