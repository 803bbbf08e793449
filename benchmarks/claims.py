"""Each claim of the papers, judged from metrics/comparisons/. It writes the tables of docs/claims.md.

python -m benchmarks.claims
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from benchmarks.comparisons import TABLES, stored
from benchmarks.pages import Page
from pipeline_lib.evaluation.details import Details, look_up, with_interval
from pipeline_lib.evaluation.intervals import estimate
from pipeline_lib.evaluation.tables import Table, figure


class _Cell(NamedTuple):
    label: str
    mean: float
    ci95: float
    trials: list[float] | None


@dataclass(frozen=True)
class Claim:
    """That a row of a table beats some others in a column."""

    words: str
    table: str
    column: str
    row: str
    controls: tuple[str, ...]

    def _cell(self, results: Mapping[str, Details], label: str) -> _Cell | None:
        table = TABLES[self.table]
        row = next(row for row in table.rows if row.label == label)
        if not (details := results.get(table.experiment(row))):
            return None
        path = table.paths(row)[list(table.columns).index(self.column)]
        section, _, key = path.partition(".")
        trials = look_up(details, f"by_trial.{key}") if section == "accuracy" else None
        found = with_interval(details, path)
        return _Cell(label, found["mean"], found["ci95"], trials)

    def judge(self, results: Mapping[str, Details]) -> list[str]:
        """Against the strongest control, in pairs of trials if both have them."""
        cells = [cell for label in (self.row, *self.controls) if (cell := self._cell(results, label))]
        if len(cells) <= len(self.controls):
            return [self.words, "Not run", self.column, self.row, "", ""]
        ours, better = cells[0], -1 if self.column.startswith(("FID", "View error")) else 1
        control = max(cells[1:], key=lambda cell: better * cell.mean)
        if ours.trials and control.trials:
            gap = estimate(pd.Series(ours.trials) - pd.Series(control.trials))
        else:
            gap = {"mean": ours.mean - control.mean, "ci95": math.hypot(ours.ci95, control.ci95)}
        verdict = "Not shown"
        if abs(gap["mean"]) > gap["ci95"]:
            verdict = "Holds" if better * gap["mean"] > 0 else "Reversed"
        return [self.words, verdict, self.column, self.row, control.label, figure(gap, "+.1f")]


NO_SYNTHETIC = ("FBNet-rec", "FBNet-rec with 2D copies")
NO_RENDERS = ("Baseline", "Baseline, as many steps")
COPIES = ("2D copies, as many steps",)
HARDEST, RANDOM = (f"{order} picks for each shot, with 2D copies" for order in ("Hardest", "Random"))
BOTH = "SPL w/ poses + views"
CLAIMS = {
    "FBNet": [
        Claim("Generated views help recognition", "fbnet-1", "1-shot", "FBNet", NO_SYNTHETIC),
        Claim("Also at five shots", "fbnet-1", "5-shot", "FBNet", NO_SYNTHETIC),
        *(
            Claim(f"Also with ResNet-{n}", "fbnet-3", "1-shot", f"FBNet, ResNet-{n}", (f"Proto, ResNet-{n}",))
            for n in (10, 34, 50)
        ),
        Claim("Joint training beats augmentation", "fbnet-1", "1-shot", "FBNet", ("FBNet-aug",)),
        Claim("It beats matching networks", "fbnet-1", "1-shot", "FBNet", ("Matching Net", "Proto-Matching Net")),
        Claim("Feedback makes views more real", "fbnet-2", "FID, base", "FBNet", ("HoloGAN", "FBNet-view")),
        Claim("Views keep their class better", "fbnet-2", "Right class, %", "FBNet", ("HoloGAN", "FBNet-view")),
        Claim("Distillation matters", "fbnet-4", "1-shot", "FBNet", ("Without distillation",)),
        Claim("Prototypes matter", "fbnet-4", "1-shot", "FBNet", ("Without prototypes",)),
        Claim("Feedback beats shared features", "fbnet-4", "1-shot", "FBNet", ("Multi-task",)),
        Claim("L_cat helps recognition", "fbnet-lambda", "Top-1, 5-shot", "lambda_cat 5", ("lambda_cat 0",)),
        Claim("Too much of it harms views", "fbnet-lambda", "FID, base", "lambda_cat 1", ("lambda_cat 5",)),
    ],
    "Imaginary 3D": [
        Claim("Renders help recognition", "imaginary-1", "1-shot", "SPL w/ all", NO_RENDERS + COPIES),
        Claim("Also at five shots", "imaginary-1", "5-shot", "SPL w/ all", NO_RENDERS + COPIES),
        Claim("Also at twenty", "imaginary-1", "20-shot", "SPL w/ all", NO_RENDERS + COPIES),
        Claim("Self-paced picks beat random ones", "imaginary-1", "1-shot", BOTH, ("Views + poses",)),
        Claim("Two branches beat one", "imaginary-1", "1-shot", BOTH, ("SPL w/ views", "SPL w/ poses")),
        Claim("Balancing them helps", "imaginary-1", "1-shot", f"{BOTH} (balanced)", (BOTH,)),
        Claim("Discarding clusters helps", "imaginary-1", "1-shot", "SPL w/ all", (f"{BOTH} (balanced)",)),
        Claim("It beats the nearest neighbour", "imaginary-2", "1-shot", "Shallow", ("Baseline", "Nearest neighbour")),
        Claim("A ResNet does better with the picks", "imaginary-2", "1-shot", "ResNet", ("Shallow",)),
    ],
    "The two joined": [
        Claim("Synthetic images help recognition", "joined", "1-shot", "Bowtie", NO_SYNTHETIC[:1]),
        Claim("More than 2D copies do", "joined", "1-shot", "Bowtie", NO_SYNTHETIC),
        Claim("Also at five shots", "joined", "5-shot", "Bowtie", NO_SYNTHETIC),
        Claim("Meshes keep a view's class", "fbnet-2", "Right class, %", "Bowtie", ("FBNet", "FBNet-view")),
        Claim("Meshes set its angle", "fbnet-2", "View error, aligned", "Bowtie", ("FBNet", "FBNet-view", "HoloGAN")),
        Claim("Renders add to 2D copies", "imaginary-1", "1-shot", HARDEST, COPIES),
        Claim("Also at five shots", "imaginary-1", "5-shot", HARDEST, COPIES),
        Claim("The hardest renders teach most", "imaginary-1", "1-shot", HARDEST, (RANDOM,)),
    ],
}


def tables() -> list[str]:
    header = ["Claim", "Verdict", "Measure", "Row", "Strongest control", "Difference"]
    return [
        Table(title, header, [claim.judge(stored(claim.table)) for claim in claims]).markdown()
        for title, claims in CLAIMS.items()
    ]


PAGE = Page("claims", "claims", tables)

if __name__ == "__main__":
    PAGE.write()
