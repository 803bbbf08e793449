"""Publish the papers' tables: copy their experiments' details to metrics/comparisons/ and write docs/comparisons.md.

python -m benchmarks.comparisons [TABLE...]

Run it in the project whose experiments have finished. Without arguments, it only writes the page again.
"""

import json
import sys

from benchmarks.pages import ROOT, Page
from bowtie.experiments import read_results
from pipeline_lib.papers.tables import load_tables

RESULTS, TABLES = ROOT / "metrics/comparisons", load_tables()


def store(name: str, results: dict) -> None:
    """Of each experiment's accuracies, only the table's own are kept."""
    table = TABLES[name]
    paths = {path for row in table.rows for path in table.paths(row)}
    lines = []
    for experiment, details in sorted(results.items()):
        accuracy = {key: value for key, value in details.get("accuracy", {}).items() if f"accuracy.{key}" in paths}
        lines.append(f"{json.dumps(experiment)}: {json.dumps(details | {'accuracy': accuracy})}")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def tables() -> list[str]:
    stored = {name: path for name in TABLES if (path := RESULTS / f"{name}.json").exists()}
    return [TABLES[name].markdown(json.loads(path.read_text())) for name, path in stored.items()]


PAGE = Page("comparisons", "comparisons", tables)

if __name__ == "__main__":
    for table in sys.argv[1:]:
        store(table, read_results(TABLES[table]))
    PAGE.write()
