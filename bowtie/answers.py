"""What can be done with `predict`'s answers: a CSV file, and a folder of photos for each."""

import csv
import filecmp
import itertools
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from bowtie.paths import PathLike, require_free, require_writable
from bowtie.prediction import Prediction
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.storage import atomic

NONE_OF_THESE = "_none of these"
_COLUMNS = ("path", "label", "score", "unknown", "familiarity", "nearest", "box")


def write_csv(answers: Iterable[Prediction], out: PathLike, *, overwrite: bool = False) -> None:
    """A row for each answer. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    require_free(Path(out), overwrite, (".csv",))
    with (
        atomic(Path(out)) as partial,
        partial.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for x in answers:
            path, label, nearest = (re.sub(r"^(?=[=+\-@'\t\r])", "'", text) for text in (x.path, x.label, x.nearest))
            writer.writerow([path, label, x.score, x.unknown, x.familiarity, nearest, " ".join(map(str, x.box))])


def sort_into(answers: Iterable[Prediction], folder: PathLike) -> list[Path]:
    """Copy each photo into a folder that is named after its answer. Nothing is moved, and nothing overwritten."""
    require_writable(Path(folder))
    return [_copy(file_of(x), Path(folder, NONE_OF_THESE if x.unknown else _folder_name(x.label))) for x in answers]


def file_of(answer: Prediction) -> Path:
    if not answer.path:
        raise BowtieError("A picture that was given in memory has no file; save it first")
    return Path(answer.path)


def _folder_name(label: str) -> str:
    """A label may come from a table, and hold what no file system takes, or what would lead elsewhere."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", label).encode()[:200].decode(errors="ignore")


def _copy(photo: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    numbered = (folder / f"{photo.stem} ({number}){photo.suffix}" for number in itertools.count(2))
    for target in itertools.chain([folder / photo.name], numbered):
        try:
            target.touch(exist_ok=False)  # claims the name, even against another run
        except FileExistsError:
            if target.is_file() and filecmp.cmp(photo, target, shallow=False):
                break
        else:
            try:
                shutil.copy2(photo, target)
            except BaseException:
                target.unlink()
                raise
            break
    return target
