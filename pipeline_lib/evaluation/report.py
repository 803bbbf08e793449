"""One self-contained HTML page of a run's results."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from pipeline_lib.evaluation.details import Details, look_up
from pipeline_lib.evaluation.findings import findings
from pipeline_lib.evaluation.page import inline_jpeg, render_page
from pipeline_lib.evaluation.tables import Table, result_tables

_CAPTIONS = {
    "turntables": "One photo of an unseen class, then the generator's views of it all the way round.",
    "styles": "Style mixing: each row's shape in each column's colours.",
    "meshes": "A photo of an unseen class, its estimated mask, its mesh, and the textured mesh all the way round.",
    "confusions": "The recogniser's commonest confusions at one shot: photos of a class, and of what it was taken for.",
    "picks": "A shot, then the first renders that self-paced learning picked, as the ranking classifier sees them.",
    "samples": "Generated views of base classes as the judges see them, from among those that FID was measured on.",
    "crops": "The base training photos that those were made from, as the low-resolution networks see them.",
}


class _Figure(NamedTuple):
    name: str
    caption: str
    jpeg: str


def render_report(details: Details, results: Path, curves: Mapping[str, pd.DataFrame], picks: pd.DataFrame) -> str:
    """`results` is the folder of the `evaluate` stage."""
    figures = [
        _Figure(name, caption, inline_jpeg(Image.open(path)))
        for name, caption in _CAPTIONS.items()
        if (path := results / f"pictures/{name}.png").exists()
    ]
    return render_page(
        Path(__file__).with_name("pages") / "report.html",
        findings=findings(details),
        skipped=details["mesh_branch_skipped"],
        turntables=list(_turntables(look_up(details, "consistency.turntables") or [], results / "frames.jpg")),
        figures=[*figures, _Figure("training", "Each stage's losses.", inline_jpeg(_plot(curves)))],
        tables=[*result_tables(details), *([_picks_by_round(picks)] if len(picks) else [])],
    )


def _turntables(names: list[str], path: Path) -> Iterator[tuple[str, str, str, int]]:
    """The picture has a row for each class: its photo, and then its frames."""
    if names:
        sheet = Image.open(path)
        size_px = sheet.height // len(names)
    for row, name in enumerate(names):
        top, bottom = row * size_px, (row + 1) * size_px
        photo, frames = sheet.crop((0, top, size_px, bottom)), sheet.crop((size_px, top, sheet.width, bottom))
        yield name, inline_jpeg(photo), inline_jpeg(frames), frames.width // size_px


def _picks_by_round(picks: pd.DataFrame) -> Table:
    groups = picks.query("k == 1").groupby(["round", "branch"]).score.agg(["size", "mean"])
    rows = [[*map(str, key), str(size), f"{mean:.2f}"] for key, size, mean in groups.itertuples()]
    return Table("Picks by round, 1-shot", ["Round", "Branch", "Picks", "Mean probability of their class"], rows)


def _plot(curves: Mapping[str, pd.DataFrame]) -> Image.Image:
    figure, buffer = Figure(figsize=(9, 2.4 * len(curves)), layout="constrained"), io.BytesIO()
    for axes, (name, table) in zip(figure.subplots(len(curves)), curves.items(), strict=True):
        losses = table.drop(columns="validation", errors="ignore")
        losses.plot(x="step", ax=axes, title=name, xlabel="Step", ylabel="Weighted loss")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    figure.savefig(buffer, format="png")
    return Image.open(buffer)
