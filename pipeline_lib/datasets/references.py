"""Finding the photo that a table or an annotation file means."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from pipeline_lib.datasets.files import photo_name, plain_name


class PhotoIndex:
    """Files name a photo by its path from anywhere, or by its name alone, with or without its extension."""

    def __init__(self, photos: Iterable[Path]) -> None:
        self._exact: dict[str, Path] = {}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._folders: set[str] = set()
        for photo in photos:
            self._exact[photo_name(photo)] = photo
            *folders, name = _parts(photo_name(photo))
            self._by_name[name].append(photo)
            self._by_stem[PurePosixPath(name).stem].append(photo)
            self._folders.update(folders)

    def find(self, written: str, beside: Path = Path()) -> Path:
        """`beside` is the folder of the file that names it. Raises ValueError unless exactly one photo fits best."""
        name = plain_name(written).replace("\\", "/").removeprefix("./")
        if exact := self._exact.get(photo_name(beside / name)) or self._exact.get(name):
            return exact
        *folders, file = _parts(name) or [""]
        stem = PurePosixPath(file).stem
        found = self._by_name.get(file) or self._by_stem.get(file) or self._by_stem.get(stem, [])
        if folders and folders[-1] in self._folders:
            found = [photo for photo in found if folders[-1] in _parts(photo_name(photo.parent))]
        around = {*folders, *_parts(photo_name(beside))}
        fits = [len(around.intersection(_parts(photo_name(photo.parent)))) for photo in found]
        if not fits or fits.count(max(fits)) > 1:
            raise ValueError(f"no single photo is called {written!r}; write its path as class/file")
        return found[fits.index(max(fits))]

    def partner(self, file: Path) -> Path | None:
        """The photo that has the same name as this file, beside it or in a parallel folder."""
        try:
            return self.find(f"{file.stem}.any", file.parent)
        except ValueError:
            return None


def _parts(path: str) -> list[str]:
    return list(PurePosixPath(path.casefold()).parts)
