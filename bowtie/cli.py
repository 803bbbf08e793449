"""The `bowtie` command: arguments in, text out. The work is in the Python API."""

import atexit
import gc
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import bowtie
from bowtie.papers import TABLES
from pipeline_lib.errors import BowtieError

app = typer.Typer(
    help="Class names, new views and a 3D model from one to five photos.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Cropped = Annotated[bool, Option("--cropped", help="The photos are cut to their object: do not search for it.")]


def printable(text: str) -> str:
    """Names come from the file system, and may hold line breaks or a terminal's control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@app.command()
def enroll(
    folder: Annotated[Path, Argument(help="Holds a folder of photos for each class.")],
    out: Annotated[Path, Option(help="The model file to write.")],
    model: Annotated[Path | None, Option(help="An exported or enrolled model to build on.")] = None,
    cropped: Cropped = False,
    force: Force = False,
) -> None:
    """Learn classes from a few photos of each."""
    report = bowtie.enroll(folder, out, base=model, cropped=cropped, overwrite=force)
    print(f"Wrote {out}: {len(report.classes)} classes from {sum(report.classes.values())} photos.")
    if report.leave_one_out is None:
        print("Leave-one-out accuracy: needs two classes, and two photos of one of them.")
    else:
        print(f"Leave-one-out accuracy: {report.leave_one_out:.1f}% of {report.tested} photos.")
    print(f"Synthetic views: {report.synthetic}.")
    if model:
        print(f"Features: the pretrained backbone{' and the trained teacher' if report.uses_teacher else ' alone'}.")
    for first, second in report.shared_photos:
        print(printable(f"Warning: the same photo is in two classes: {first} and {second}"), file=sys.stderr)


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A model that `enroll` wrote.")],
    photos: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    top: Annotated[int, Option(min=1, help="How many classes to give.")] = 3,
    cropped: Cropped = False,
) -> None:
    """Name the class of each photo."""
    for answer in bowtie.Predictor(model).predict(photos, top=top, cropped=cropped):
        if as_json:
            print(json.dumps(asdict(answer)))
            continue
        classes = ", ".join(f"{guess.label} {guess.score:.0%}" for guess in answer.top)
        verdict = f"none of these; closest are {classes}" if answer.unknown else classes
        print(printable(f"{answer.path}: {verdict} (nearest photo: {answer.nearest})"))


@app.command()
def imagine(
    model: Annotated[Path, Argument(help="A model that the pipeline exported, or one enrolled on it.")],
    photo: Path,
    out: Annotated[Path, Option(help="The folder to write to.")],
    azimuth: Annotated[float, Option(help="Degrees round: 0 is the front, 90 the object's left side.")] = 60,
    elevation: Annotated[float, Option(help="Degrees above the object.")] = 0,
    style: Annotated[Path | None, Option(help="A second photo, to drive the generator's 2D layers.")] = None,
    cropped: Cropped = False,
    force: Force = False,
) -> None:
    """Write new views, a turntable and a textured mesh of the object in a photo."""
    written = bowtie.imagine(
        model, photo, out, azimuth_deg=azimuth, elevation_deg=elevation, style=style, cropped=cropped, overwrite=force
    )
    print(*written.values(), sep="\n")
    if "mesh" not in written:
        print("No mesh: this model was trained without keypoints, so its angles are not calibrated either.")


@app.command()
def init(folder: Path) -> None:
    """Make a DVC project that trains the whole pipeline."""
    print(f"Made {bowtie.init(folder)}. Run `dvc repro` there.")


table = typer.Typer(help="Run a table of one of the papers, and print it.", no_args_is_help=True)
app.add_typer(table, name="table")
TableName = Annotated[str, Argument(help=f"One of {', '.join(TABLES)}.")]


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


def main() -> None:
    # Importing torch makes a million objects that live to the end. Searching them for cycles, while they load
    # and again at exit, would take a fifth of a short command's time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (BowtieError, OSError) as error:
        sys.exit("\n".join(map(printable, f"bowtie: {error}".split("\n"))))
