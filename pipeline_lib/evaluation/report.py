"""One self-contained HTML page of a run's results."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from pipeline_lib.core.pictures import GAP_PX
from pipeline_lib.evaluation.details import Details, look_up
from pipeline_lib.evaluation.tables import Table, result_tables

_CAPTIONS = {
    "turntables": "One photo of an unseen class, then the generator's views of it all the way round.",
    "styles": "Style mixing: each row's photo drives the generator's 3D layers, and each column's its 2D ones.",
    "meshes": (
        "A photo of an unseen class, its estimated mask, its refined mesh, and the textured mesh all the way round. "
        "Each view is stretched to a square, as photos are."
    ),
    "picks": "A shot, then the first renders that self-paced learning picked, in order.",
    "samples": "Generated images of base classes, from among those that FID was measured on.",
    "crops": "Base training photos, as the low-resolution networks see them.",
}


def render_report(
    details: Details, pictures: Path, curves: Mapping[str, pd.DataFrame], predictions: pd.DataFrame, picks: pd.DataFrame
) -> str:
    figures = [
        (name, caption, path.read_bytes())
        for name, caption in _CAPTIONS.items()
        if (path := pictures / f"{name}.png").exists()
    ]
    figures.append(("training", "Weighted losses, by step.", _plot(curves)))
    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    return template.render(
        tables=[*result_tables(details), _confusions(predictions), *([_picks_by_round(picks)] if len(picks) else [])],
        turntables=look_up(details, "consistency.turntables"),
        size_px=details["protocol"]["low_resolution_px"],
        gap_px=GAP_PX,
        skipped=details["mesh_branch_skipped"],
        figures=[(name, caption, base64.b64encode(png).decode()) for name, caption, png in figures],
    )


def _confusions(predictions: pd.DataFrame) -> Table:
    answers = predictions.query("measure == 'top1' and k == 1")
    shares = answers.groupby("label").predicted.value_counts(normalize=True).reset_index()
    worst = shares.query("label != predicted").nlargest(10, "proportion")
    rows = [[row.label, row.predicted, f"{row.proportion:.0%}"] for row in worst.itertuples()]
    return Table("The recogniser's commonest confusions, 1-shot", ["Class", "Taken for", "Of its photos"], rows)


def _picks_by_round(picks: pd.DataFrame) -> Table:
    groups = picks.query("k == 1").groupby(["round", "branch"]).score.agg(["size", "mean"])
    rows = [[*map(str, key), str(size), f"{mean:.2f}"] for key, size, mean in groups.itertuples()]
    return Table("Picks by round, 1-shot", ["Round", "Branch", "Picks", "Mean probability of their class"], rows)


def _plot(curves: Mapping[str, pd.DataFrame]) -> bytes:
    figure = Figure(figsize=(9, 2.2 * len(curves)), layout="constrained")
    for axes, (name, table) in zip(figure.subplots(len(curves)), curves.items(), strict=True):
        table.drop(columns="validation", errors="ignore").plot(x="step", ax=axes, title=name)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
