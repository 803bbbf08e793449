"""A folder of photos per class."""

import unicodedata
from pathlib import Path

from pipeline_lib.datasets.catalog import Catalog, Photo
from pipeline_lib.errors import BowtieError

PHOTO_SUFFIXES = frozenset(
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
_CLUTTER = frozenset(["__MACOSX", "@eaDir", "$RECYCLE.BIN"])


def plain_name(name: str) -> str:
    """Accents in one spelling: macOS stores them as separate characters."""
    return unicodedata.normalize("NFC", name)


def list_folder(folder: Path) -> list[Path]:
    """The folder's entries in a fixed order, without hidden files and the clutter of file managers."""
    entries = (
        path for path in folder.iterdir() if not path.name.startswith(".") and path.name not in _CLUTTER
    )
    return sorted(entries, key=lambda path: plain_name(path.name))


def find_photos(folder: Path) -> list[Path]:
    """Every photo in the folder and below it."""
    photos = []
    for path in list_folder(folder):
        if path.is_dir():
            photos += find_photos(path)
        elif path.suffix.lower() in PHOTO_SUFFIXES:
            photos.append(path)
    return photos


def read_folder(root: Path) -> Catalog:
    """Classes are numbered from 1 in the order of their names."""
    entries = list_folder(root)
    classes = dict(enumerate((path for path in entries if path.is_dir()), start=1))
    if not classes:
        raise BowtieError(f"{root} has no class folders; put each class's photos in a folder named after it")
    problems = [
        f"{path}: belongs to no class; move it into a class folder"
        for path in entries
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.is_dir()
    ]
    photos = [
        Photo(plain_name(path.relative_to(root).as_posix()), path.relative_to(root), class_id)
        for class_id, folder in classes.items()
        for path in find_photos(folder)
    ]
    names = {class_id: plain_name(folder.name) for class_id, folder in classes.items()}
    return Catalog(root, photos, names, keypoint_names=[], upright=True, problems=problems)
