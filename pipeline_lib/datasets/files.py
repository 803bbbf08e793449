"""What a folder of photos holds, without the clutter of file managers."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pipeline_lib.datasets.images import looks_like_photo

_PHOTO_SUFFIX = re.compile(r"\.(avif|bmp|gif|hei[cf]|hif|jfif|jpe|jpe?g|png|tiff?|webp)")
_RAW_SUFFIXES = ".3fr .arw .cr2 .cr3 .crw .dng .iiq .nef .nrw .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
_UNUSABLE = (
    dict.fromkeys(_RAW_SUFFIXES.split(), "RAW")
    | dict.fromkeys([".jp2", ".j2k"], "JPEG 2000")
    | dict.fromkeys([".pbm", ".pgm", ".ppm", ".pnm"], "Netpbm")
    | {".jxl": "JPEG XL", ".psd": "Photoshop", ".xcf": "GIMP", ".exr": "OpenEXR", ".dcm": "DICOM", ".tga": "TGA"}
)
_TEXT_SUFFIXES = frozenset([".csv", ".tsv", ".json", ".xml", ".txt", ".yaml", ".yml", ".names"])
_CLUTTER = re.compile(
    r"\..*|~\$.*|__macosx|__pycache__|__thumb|lost\+found|found\.\d{3}|system volume information|temporary items"
    r"|network trash folder|\$recycle\.bin|recycler|recycle ?bin|[#@](recycle|snapshots?|recently-snapshot|eadir|tmp)"
    r"|@__thumb|@sharesnap|@transcode|_?thumbnails|_thumbs|thumbs\.db|.*\.lrdata",
    re.IGNORECASE,
)


def plain_name(name: str) -> str:
    """Accents in one spelling: macOS stores them as separate characters."""
    return unicodedata.normalize("NFC", name)


def photo_name(path: Path) -> str:
    return plain_name(path.as_posix())


@dataclass
class Listing:
    """Paths are from `root`, in a fixed order."""

    root: Path
    folders: list[Path] = field(default_factory=list)
    photos: list[Path] = field(default_factory=list)
    texts: list[Path] = field(default_factory=list)
    """Files that may hold labels or annotations."""
    unusable: dict[Path, str] = field(default_factory=dict)
    """Photos that cannot be read, each with its kind."""

    @classmethod
    def of(cls, root: Path) -> Self:
        listing = cls(root)
        listing._add(Path(), (root.resolve(),))
        return listing

    def _add(self, folder: Path, above: tuple[Path, ...]) -> None:
        with os.scandir(self.root / folder) as entries:
            kept = sorted((x for x in entries if not _CLUTTER.fullmatch(x.name)), key=lambda x: plain_name(x.name))
        for entry in kept:
            path = folder / entry.name
            suffix = path.suffix.lower()
            if entry.is_symlink() and not Path(entry.path).exists():
                self.unusable[path] = "dead link"
            elif entry.is_dir():
                target = Path(entry.path).resolve()
                if not any(parent.is_relative_to(target) for parent in above):  # else a link leads back up
                    self.folders.append(path)
                    self._add(path, (*above, target))
            elif suffix in _UNUSABLE:
                self.unusable[path] = _UNUSABLE[suffix]
            elif suffix in _TEXT_SUFFIXES:
                self.texts.append(path)
            # By its extension, so that a damaged photo is reported and not passed over, or else by its content.
            elif entry.is_file() and (_PHOTO_SUFFIX.fullmatch(suffix) or looks_like_photo(self.root / path)):
                self.photos.append(path)

    def unusable_note(self) -> str | None:
        if not self.unusable:
            return None
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(self.unusable.values()).items())
        return (
            f"Left out {len(self.unusable)} that cannot be used ({kinds}), such as "
            f"{self.root / next(iter(self.unusable))}; export photos as JPEG, and mend links"
        )
