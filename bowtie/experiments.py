"""`table queue` and `table show`: a paper's table as DVC experiments, in the project of the current folder."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import dvc.api
from dvc.exceptions import DvcException

from bowtie.project import run_in
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.params import Params
from pipeline_lib.evaluation.details import Details, merge_details
from pipeline_lib.papers.tables import PaperTable, load_tables, slug


def find_table(name: str) -> PaperTable:
    tables = load_tables()
    if name.lower() not in tables:
        raise BowtieError(f"There is no table {name!r}; choose one of {', '.join(tables)}")
    return tables[name.lower()]


def queue_table(name: str, settings: Sequence[str] = (), labels: Sequence[str] = ()) -> list[str]:
    """Queue the rows with these labels (by default all), and return their experiments' names.

    `settings` are KEY=VALUE pairs for every row, as `dvc exp run -S` takes them. A row's own overrides win.
    """
    table, wanted = find_table(name), set(map(slug, labels))
    if unknown := wanted - {slug(row.label) for row in table.rows}:
        raise BowtieError(f"{name} has no row {min(unknown)!r}; its rows are:", [row.label for row in table.rows])
    if bad := [setting for setting in settings if "=" not in setting]:
        raise BowtieError("Each -S needs KEY=VALUE:", bad)
    shared = dict(setting.split("=", 1) for setting in settings)
    budget = shared.get("budget", Params.load(Path("params.yaml")).budget)

    rows = {table.experiment(row): row for row in table.rows if not wanted or slug(row.label) in wanted}
    for experiment, row in rows.items():
        overrides = shared | {key.format(budget=budget): json.dumps(value) for key, value in row.overrides.items()}
        options = [f"--set-param={key}={value}" for key, value in overrides.items()]
        run_in(
            Path(), sys.executable, "-m", "dvc", "exp", "run", "--queue", "--name", experiment, *options, *table.stages
        )
    return list(rows)


def show_table(name: str) -> str:
    """The table as Markdown, from the experiments that have finished."""
    table = find_table(name)
    return table.markdown(read_results(table))


def read_results(table: PaperTable) -> dict[str, Details]:
    """By experiment, the details of the latest finished one of each name."""
    refs = run_in(
        Path(), "git", "for-each-ref", "--sort=committerdate", "--format=%(objectname) %(refname)", "refs/exps"
    )
    latest = {ref.rpartition("/")[2]: commit for commit, ref in map(str.split, refs.splitlines())}
    results: dict[str, Details] = {}
    for experiment in set(map(table.experiment, table.rows)) & set(latest):
        try:
            parts = [dvc.api.read(f"data/{stage}/details.json", rev=latest[experiment]) for stage in table.stages]
        except (DvcException, FileNotFoundError) as error:
            raise BowtieError(
                f"The experiment {experiment} has no scores ({error}). Fetch them with `dvc exp pull`, "
                f"or drop it with `dvc exp remove {experiment}`"
            ) from error
        results[experiment] = merge_details(map(json.loads, parts))
    return results
