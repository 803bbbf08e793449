"""`table queue` and `table show`: a paper's table as DVC experiments, in the project of the current folder."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import dvc.api
from dvc.exceptions import DvcException

from bowtie.papers import TABLES, PaperTable, Row
from bowtie.project import run_in
from pipeline_lib.errors import BowtieError
from pipeline_lib.evaluation.details import Details, look_up, merge_details
from pipeline_lib.evaluation.tables import Table, figure
from pipeline_lib.params import load_params

_PROTOCOL = ("dataset", "novel_ways", "seed", "low_resolution_px", "initial_weights", "student", "fid_network")


def find_table(name: str) -> PaperTable:
    if name.lower() not in TABLES:
        raise BowtieError(f"There is no table {name!r}; choose one of {', '.join(TABLES)}")
    return TABLES[name.lower()]


def experiment_name(table: str, row: Row) -> str:
    """Rows with the same overrides share one experiment, which is named after the last of them."""
    label = [other.label for other in find_table(table).rows if other.overrides == row.overrides][-1]
    return _slug(f"{table} {label}")


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def queue_table(name: str, settings: Sequence[str] = (), labels: Sequence[str] = ()) -> list[str]:
    """Queue the rows with these labels (by default all), and return their experiments' names.

    `settings` are KEY=VALUE pairs for every row, as `dvc exp run -S` takes them. A row's own overrides win.
    """
    table, wanted = find_table(name), set(map(_slug, labels))
    if unknown := wanted - {_slug(row.label) for row in table.rows}:
        raise BowtieError(f"{name} has no row {min(unknown)!r}; its rows are:", [row.label for row in table.rows])
    if bad := [setting for setting in settings if "=" not in setting]:
        raise BowtieError("Each -S needs KEY=VALUE:", bad)
    shared = dict(setting.split("=", 1) for setting in settings)
    budget = shared.get("budget", load_params(Path("params.yaml")).budget)

    rows = {experiment_name(name, row): row for row in table.rows if not wanted or _slug(row.label) in wanted}
    for experiment, row in rows.items():
        overrides = shared | {key.format(budget=budget): value for key, value in row.overrides.items()}
        options = [f"--set-param={key}={value}" for key, value in overrides.items()]
        run_in(
            Path(), sys.executable, "-m", "dvc", "exp", "run", "--queue", "--name", experiment, *options, *table.stages
        )
    return list(rows)


def show_table(name: str) -> str:
    """The table as Markdown, from the experiments that have finished."""
    return render_table(name, read_results(name))


def read_results(name: str) -> dict[str, Details]:
    """By experiment, the details of the latest finished one of each name."""
    table = find_table(name)
    refs = run_in(
        Path(), "git", "for-each-ref", "--sort=committerdate", "--format=%(objectname) %(refname)", "refs/exps"
    )
    latest = {ref.rpartition("/")[2]: commit for commit, ref in map(str.split, refs.splitlines())}
    results: dict[str, Details] = {}
    for experiment in {experiment_name(name, row) for row in table.rows} & set(latest):
        try:
            parts = [dvc.api.read(f"data/{stage}/details.json", rev=latest[experiment]) for stage in table.stages]
        except (DvcException, FileNotFoundError) as error:
            raise BowtieError(
                f"The experiment {experiment} has no scores ({error}). Fetch them with `dvc exp pull`, "
                f"or drop it with `dvc exp remove {experiment}`"
            ) from error
        results[experiment] = merge_details(map(json.loads, parts))
    return results


def render_table(name: str, results: Mapping[str, Details]) -> str:
    """Each cell has our figure, then the published one in brackets."""
    table, rows = find_table(name), []
    for row in table.rows:
        details, cells = results.get(experiment_name(name, row), {}), []
        for path, published in zip_longest(table.columns.values(), row.published):
            value = look_up(details, path.format(row.measure or table.measure))
            ours = "not run" if value is None else figure(value, ".2f" if path.endswith(".is") else ".1f")
            cells.append(ours if published is None else f"{ours} [{published:.2f}]")
        rows.append([row.label, *cells])

    settings = {
        key: sorted({str(x["protocol"][key]) for x in results.values() if key in x["protocol"]}) for key in _PROTOCOL
    }
    ours = "; ".join(f"{key.replace('_', ' ')} {' or '.join(values)}" for key, values in settings.items() if values)
    return (
        Table(table.title, ["", *table.columns], rows).markdown()
        + f"\nIn brackets, as published for CUB: {table.protocol}.\n"
        + (f"Ours: {ours}.\n" if ours else f"Nothing has run yet: `bowtie table queue {name}`.\n")
    )
