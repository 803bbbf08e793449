"""A folder of photos per class."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline_lib.datasets.annotations import Annotations
from pipeline_lib.datasets.catalog import Catalog, Photo
from pipeline_lib.datasets.images import looks_like_photo
from pipeline_lib.errors import BowtieError

_PHOTO_SUFFIXES = frozenset(
    [
        ".avif",
        ".bmp",
        ".gif",
        ".heic",
        ".heif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".png",
        ".tif",
        ".tiff",
        ".webp",
    ]
)
_MASKS = "_masks"
_CLUTTER = frozenset(["__MACOSX", "@eaDir", "$RECYCLE.BIN"])


def plain_name(name: str) -> str:
    """Accents in one spelling: macOS stores them as separate characters."""
    return unicodedata.normalize("NFC", name)


def list_folder(folder: Path) -> list[Path]:
    """The folder's entries in a fixed order, without hidden files and the clutter of file managers."""
    entries = (path for path in folder.iterdir() if not path.name.startswith(".") and path.name not in _CLUTTER)
    return sorted(entries, key=lambda path: plain_name(path.name))


def _is_photo(path: Path) -> bool:
    """By its extension, so that a damaged photo is reported and not passed over, or else by its content."""
    return not path.is_dir() and (path.suffix.lower() in _PHOTO_SUFFIXES or looks_like_photo(path))


def find_photos(folder: Path) -> list[Path]:
    """Every photo in the folder and below it."""
    photos = []
    for path in list_folder(folder):
        if path.is_dir():
            photos += find_photos(path)
        elif _is_photo(path):
            photos.append(path)
    return photos


def list_classes(root: Path) -> tuple[dict[str, list[Path]], list[str]]:
    """Each class's photos, and complaints about those that belong to no class."""
    entries = list_folder(root)
    classes: dict[str, list[Path]] = {}
    for folder in entries:
        if folder.is_dir() and folder.name.casefold() != _MASKS:
            classes.setdefault(plain_name(folder.name), []).extend(find_photos(folder))
    if not classes:
        raise BowtieError(f"{root} has no class folders; put each class's photos in a folder named after it")
    return classes, [f"{path}: belongs to no class; move it into a class folder" for path in entries if _is_photo(path)]


def read_folder(root: Path) -> Catalog:
    """Classes are numbered from 1 in the order of their names. docs/data.md describes the optional annotations."""
    classes, problems = list_classes(root)
    extras = {path.name.casefold(): path for path in list_folder(root)}
    found = {
        plain_name(path.relative_to(root).as_posix()): (path.relative_to(root), class_id)
        for class_id, paths in enumerate(classes.values(), start=1)
        for path in paths
    }

    notes = Annotations(found)
    if "boxes.csv" in extras:
        notes.read_boxes(extras["boxes.csv"])
    if "keypoints.csv" in extras:
        notes.read_keypoints(extras["keypoints.csv"])
    masks = _match_masks(extras[_MASKS], found, problems) if _MASKS in extras else {}

    photos = [
        Photo(name, path, class_id, notes.boxes.get(name), masks.get(name), notes.keypoints[name])
        for name, (path, class_id) in found.items()
    ]
    names = dict(enumerate(classes, start=1))
    keypoint_names = sorted({name for photo in photos for name in photo.keypoints})
    return Catalog(root, photos, names, keypoint_names, upright=True, problems=problems + notes.problems)


def _match_masks(folder: Path, photo_ids: Iterable[str], problems: list[str]) -> dict[str, Path]:
    """A mask has its photo's path, below `folder`, with any extension."""

    def stem(path: str) -> str:
        return plain_name(path).rpartition(".")[0].casefold()

    owners = defaultdict(list)
    for photo_id in photo_ids:
        owners[stem(photo_id)].append(photo_id)
    masks = {}
    for path in find_photos(folder):
        owner = owners.pop(stem(path.relative_to(folder).as_posix()), [])
        if len(owner) == 1:
            masks[owner[0]] = path.relative_to(folder.parent)
        else:
            problems.append(f"{path}: is not the one mask of exactly one photo; rename it or remove it")
    return masks
