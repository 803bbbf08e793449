"""`predict --report`: one self-contained page on which to check answers, correct them, and save them as labels."""

import os
from collections.abc import Iterable
from pathlib import Path

from bowtie.answers import file_of
from bowtie.paths import PathLike, require_free
from bowtie.prediction import Prediction
from pipeline_lib.core.errors import BowtieError, warn
from pipeline_lib.core.model import Model
from pipeline_lib.core.storage import atomic
from pipeline_lib.core.threads import thread_map
from pipeline_lib.datasets.files import Listing, photo_name
from pipeline_lib.datasets.images import decode
from pipeline_lib.evaluation.page import inline_jpeg, render_page

_THUMBNAIL_PX = 144


def write_report(
    answers: Iterable[Prediction],
    model: PathLike,
    out: PathLike,
    *,
    enrolled: Iterable[PathLike] | PathLike = (),
    overwrite: bool = False,
) -> None:
    """A model holds no photo, so enrolled ones are read from the folders `enrolled`, or from where they last were."""
    require_free(Path(out), overwrite, (".html", ".htm"))
    answers, parts = list(answers), Model.load(Path(model)).parts
    if not answers:
        raise BowtieError("There is no answer to report")
    files = [file_of(answer).absolute() for answer in answers]
    root = Path(os.path.commonpath([os.path.normpath(file.parent) for file in files]))

    given = [Path(x) for x in ([enrolled] if isinstance(enrolled, str | os.PathLike) else enrolled)]
    usual = [home / hint for hint in parts.get("folders", []) for home in (Path(model).parent, Path())]
    wanted = {answer.nearest for answer in answers}
    found = _find_enrolled(wanted, given + usual)
    if lost := sorted(wanted - set(found)):
        warn(f"Cannot find {len(lost)} enrolled photos, such as {lost[0]}; name their folder with --enrolled")

    photos = [
        {"path": Path(os.path.relpath(file, root)).as_posix(), "picture": picture}
        | {key: getattr(answer, key) for key in ("label", "score", "unknown", "nearest")}
        for answer, file, picture in zip(answers, files, thread_map(_thumbnail, files), strict=True)
    ]
    pictures = list(zip(found, thread_map(_thumbnail, found.values()), strict=True))
    data = {"photos": photos, "enrolled": pictures, "classes": sorted(set(parts["gallery"]["classes"]))}
    with atomic(Path(out)) as partial:
        page = render_page(
            Path(__file__).with_name("pages") / "review.html", data=data, folder=root.name, model=Path(model).name
        )
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")


def _find_enrolled(names: set[str], folders: list[Path]) -> dict[str, Path]:
    """A name is a photo's path in its folder, with a number after it if the photo holds several objects."""
    files: dict[str, Path] = {}
    for folder in reversed(dict.fromkeys(folder.resolve() for folder in folders if folder.is_dir())):
        files |= {photo_name(photo): folder / photo for photo in Listing.of(folder).photos}
    return {name: file for name in sorted(names) if (file := files.get(name) or files.get(name.rpartition("#")[0]))}


def _thumbnail(path: Path) -> str:
    try:
        picture = decode(path, enough_px=_THUMBNAIL_PX)
    except BowtieError as error:
        warn(str(error))
        return ""
    picture.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    return inline_jpeg(picture, quality=75)
