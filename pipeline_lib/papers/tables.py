"""Reading tables.yaml, and filling a table with results."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import yaml

from pipeline_lib.evaluation.details import Details, look_up, with_interval
from pipeline_lib.evaluation.tables import Table, figure

_FILE = Path("pipeline_lib/papers/tables.yaml")
_PROTOCOL = ("dataset", "novel_ways", "seed", "low_resolution_px", "initial_weights", "student", "fid_network")


@dataclass(frozen=True)
class Row:
    label: str
    overrides: dict[str, Any] = field(default_factory=dict)
    published: list[float] = field(default_factory=list)
    measure: str | None = None


@dataclass(frozen=True)
class PaperTable:
    name: str
    title: str
    stages: list[str]
    """Those that measure the columns. Nothing that they do not need is run."""
    columns: dict[str, str]
    rows: list[Row]
    measure: str = ""
    protocol: str = ""
    """The paper's, if the table was published."""

    def experiment(self, row: Row) -> str:
        """Rows with the same overrides share one experiment, which is named after the last of them."""
        return slug(f"{self.name} {[other.label for other in self.rows if other.overrides == row.overrides][-1]}")

    def paths(self, row: Row) -> list[str]:
        """Where the details have the row's cells."""
        return [path.format(row.measure or self.measure) for path in self.columns.values()]

    def markdown(self, results: Mapping[str, Details]) -> str:
        """From details by experiment. Each cell has our figure, then the published one in brackets."""
        rows = []
        for row in self.rows:
            details, cells = results.get(self.experiment(row), {}), []
            for path, published in zip_longest(self.paths(row), row.published):
                section, _, key = path.rpartition(".")
                ran = key in (look_up(details, section) or {})
                ours = figure(with_interval(details, path), form_of(path)) if ran else "not run"
                cells.append(ours if published is None else f"{ours} [{published:.2f}]")
            rows.append([row.label, *cells])

        protocols = [details["protocol"] for details in results.values()]
        settings = {key: sorted({str(protocol[key]) for protocol in protocols if key in protocol}) for key in _PROTOCOL}
        ours = "; ".join(f"{key.replace('_', ' ')} {' or '.join(values)}" for key, values in settings.items() if values)
        return (
            Table(self.title, ["", *self.columns], rows).markdown()
            + (f"\nIn brackets, as published for CUB: {self.protocol}.\n" if self.protocol else "\n")
            + (f"Ours: {ours}.\n" if ours else f"Nothing has run yet: `bowtie table queue {self.name}`.\n")
        )


def form_of(path: str) -> str:
    return ".2f" if path.endswith(".is") else ".1f"


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def load_tables() -> dict[str, PaperTable]:
    """The current project's own, if it has any."""
    path = _FILE if _FILE.exists() else Path(__file__).with_name(_FILE.name)
    return {
        name: PaperTable(name, **table | {"rows": [Row(**row) for row in table["rows"]]})
        for name, table in yaml.safe_load(path.read_bytes())["tables"].items()
    }
