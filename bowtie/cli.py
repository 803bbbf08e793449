"""The `bowtie` command: arguments in, text out. The work is in the Python API."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import bowtie
from bowtie import text
from bowtie.paths import require_free, require_writable
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.process import tune_process

if TYPE_CHECKING:
    from bowtie.enrolment import Report

app = typer.Typer(
    help="Class names, new views and a 3D model from one to five photos.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Enrolled = Annotated[Path, Argument(help="A model that `enroll` wrote.")]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Cropped = Annotated[bool, Option("--cropped", help="The photos are cut to their object: do not search for it.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
BoxText = Annotated[
    str | None, Option("--box", metavar="X,Y,W,H", help="The object's box, in pixels from the top left.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str, Option(help="auto (the quickest here, down to 8 bits), float32 or bfloat16.")]


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(text.printable(line))


def _say_changed(model: Path, report: "Report") -> None:
    wrote = f"Wrote {model}: {len(report.classes)} classes from {sum(report.classes.values())} photos."
    say([wrote, *text.report_lines(report)])
    for first, second in report.shared_photos:
        print(text.printable(f"Warning: the same photo is in two classes: {first} and {second}"), file=sys.stderr)


def _parse_box(box: str | None) -> list[float] | None:
    try:
        return None if box is None else [float(number) for number in re.split(r"[,;\s]+", box.strip("[]() "))]
    except ValueError:
        raise BowtieError(f"--box is {box!r}; give x,y,width,height in pixels, as in 120,80,640,480") from None


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bowtie {bowtie.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def enroll(
    folder: Annotated[Path, Argument(help="A folder of photos for each class, or photos with a table of labels.")],
    out: Annotated[Path, Option(help="The model file to write.")],
    model: Annotated[Path | None, Option(help="An exported or enrolled model to build on.")] = None,
    backbone: Annotated[
        list[str] | None,
        Option(
            help="A timm model, once for each. The default is DINOv2-S and SigLIP 2 (1.6 GB). "
            "`small` is DINOv2-S alone (88 MB)."
        ),
    ] = None,
    names: Annotated[bool, Option(help="Let the classes' names count, as far as the photos bear them out.")] = True,
    recognition_only: Annotated[
        bool, Option("--recognition-only", help="Leave out the generator and the mesh.")
    ] = False,
    cropped: Cropped = False,
    force: Force = False,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Learn classes from a few photos of each."""
    report = bowtie.enroll(
        folder,
        out,
        base=model,
        cropped=cropped,
        overwrite=force,
        backbones=backbone or (),
        names=names,
        recognition_only=recognition_only,
        device=device,
        precision=precision,
    )
    _say_changed(out, report)


@app.command()
def predict(
    model: Enrolled,
    photos: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    as_json: Json = False,
    top: Annotated[int, Option(min=1, help="How many classes to give.")] = 3,
    unknown_below: Annotated[
        float | None, Option(help='The familiarity under which the answer is "none of these".')
    ] = None,
    box: BoxText = None,
    show_box: Annotated[
        bool, Option("--show-box", help="Print the object's box too. JSON and CSV always have it.")
    ] = False,
    csv: Annotated[Path | None, Option(help="Also write the answers to this CSV file.")] = None,
    sort_into: Annotated[
        Path | None, Option(help="Copy the photos into a folder for each answer, below this one.")
    ] = None,
    report: Annotated[Path | None, Option(help="Write a page on which to check and correct the answers.")] = None,
    enrolled: Annotated[
        list[Path] | None, Option(help="For --report: the folder of the enrolled photos, if it has moved.")
    ] = None,
    cropped: Cropped = False,
    force: Force = False,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Name the class of each photo."""
    for path, suffixes in ((csv, (".csv",)), (report, (".html", ".htm"))):
        if path:
            require_free(path, force, suffixes)
    if sort_into:
        require_writable(sort_into)
    given, predictor, answers = _parse_box(box), bowtie.Predictor(model, device=device, precision=precision), []
    try:
        for answer in predictor.predict(photos, top=top, cropped=cropped, box=given, unknown_below=unknown_below):
            print(json.dumps(asdict(answer)) if as_json else text.printable(text.answer_line(answer, show_box)))
            answers += [answer] if csv or sort_into or report else []
    except BowtieError as error:
        unread: BowtieError | None = error  # the other photos' answers are written all the same
    else:
        unread = None
    if csv and answers:
        bowtie.write_csv(answers, csv, overwrite=force)
    if report and answers:
        bowtie.write_report(answers, model, report, enrolled=enrolled or (), overwrite=force)
    if sort_into:
        bowtie.sort_into(answers, sort_into)
    if unread:
        raise unread


@app.command()
def evaluate(
    model: Enrolled,
    folder: Annotated[Path, Argument(help="Labelled photos, laid out as for `enroll`.")],
    as_json: Json = False,
    cropped: Cropped = False,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Score a model on labelled photos."""
    found = bowtie.evaluate(model, folder, cropped=cropped, device=device, precision=precision)
    say([json.dumps(asdict(found))] if as_json else text.evaluation_lines(found))


@app.command()
def info(
    model: Path, photos: Annotated[bool, Option("--photos", help="List every photo.")] = False, as_json: Json = False
) -> None:
    """Say what a model holds."""
    found = bowtie.info(model)
    say([json.dumps(asdict(found))] if as_json else text.info_lines(found, photos))


@app.command()
def remove(
    model: Enrolled,
    classes: Annotated[list[str] | None, Option("--class", help="A class to remove.")] = None,
    photos: Annotated[
        list[str] | None, Option("--photo", help="A photo to remove, as `info --photos` names it.")
    ] = None,
) -> None:
    """Take classes or photos out of a model."""
    _say_changed(model, bowtie.remove(model, classes=classes or (), photos=photos or ()))


@app.command()
def rename(
    model: Enrolled,
    old: str,
    new: str,
    merge: Annotated[bool, Option("--merge", help="Join a class that has the new name.")] = False,
) -> None:
    """Give a class another name."""
    _say_changed(model, bowtie.rename(model, old, new, merge=merge))


@app.command()
def imagine(
    model: Annotated[Path, Argument(help="A model that the pipeline exported, or one enrolled on it.")],
    photos: Annotated[list[Path], Argument(help="The photo to turn, and up to four more of its class.")],
    out: Annotated[Path, Option(help="The folder to write to.")],
    azimuth: Annotated[float, Option(help="Degrees round: 0 is the front, 90 the object's left side.")] = 60,
    elevation: Annotated[float, Option(help="Degrees above the object.")] = 0,
    style: Annotated[Path | None, Option(help="A photo whose colours to take.")] = None,
    size: Annotated[int, Option(help="Of each view, in pixels.")] = 256,
    any_kind: Annotated[bool, Option("--any-kind", help="Accept a photo that is not of the model's kind.")] = False,
    box: BoxText = None,
    cropped: Cropped = False,
    force: Force = False,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Write new views, a turntable and a textured mesh of the object in a photo."""
    written = bowtie.imagine(
        model,
        photos,
        out,
        azimuth_deg=azimuth,
        elevation_deg=elevation,
        style=style,
        size_px=size,
        any_kind=any_kind,
        box=_parse_box(box),
        cropped=cropped,
        overwrite=force,
        device=device,
        precision=precision,
    )
    say(map(str, written.values()))
    if "mesh" not in written:
        print("No mesh: this model was trained without keypoints, so its angles are not calibrated either.")


@app.command()
def init(folder: Path) -> None:
    """Make a DVC project that trains the whole pipeline."""
    print(f"Made {bowtie.init(folder)}. Run `dvc repro` there.")


table = typer.Typer(help="Run a table of one of the papers, and print it.", no_args_is_help=True)
app.add_typer(table, name="table")
TableName = Annotated[str, Argument(help="fbnet-1 to fbnet-4, fbnet-lambda, imaginary-1, imaginary-2 or joined.")]


@table.command()
def queue(
    name: TableName,
    settings: Annotated[list[str] | None, Option("-S", help="KEY=VALUE for every row, as in `dvc exp run`.")] = None,
    rows: Annotated[list[str] | None, Option("--row", help="Only the row with this label.")] = None,
) -> None:
    """Queue a DVC experiment for each row."""
    print(*bowtie.queue_table(name, settings or (), rows or ()), sep="\n")
    print(f"Queued. Run `dvc queue start`, and then `bowtie table show {name}`.")


@table.command()
def show(name: TableName) -> None:
    """Print the finished rows beside the published figures, as Markdown."""
    print(bowtie.show_table(name), end="")


class _Aloud(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(text.printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    tune_process()
    logging.getLogger("bowtie").handlers = [_Aloud()]
    try:
        app(prog_name="bowtie")
    except (BowtieError, OSError) as error:
        sys.exit("\n".join(map(text.printable, f"bowtie: {error}".split("\n"))))
