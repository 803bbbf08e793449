"""dvc.yaml says exactly what each stage uses."""

import ast
import json
import subprocess
import sys

import pytest

from tests.project import GRAPH, ROOT

LIST_IMPORTS = """
import importlib, json, pathlib, sys
found = {}
for stage in sys.argv[1:]:
    importlib.import_module(f"stages.{stage}")
    ours = [sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in ("stages", "pipeline_lib")]
    found[stage] = [pathlib.Path(module.__file__).relative_to(pathlib.Path.cwd()).as_posix() for module in ours]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def imported():
    return json.loads(subprocess.check_output([sys.executable, "-c", LIST_IMPORTS, *GRAPH], cwd=ROOT))


@pytest.mark.parametrize("name", GRAPH)
def test_declared_code_is_the_imported_code(name, imported):
    declared = {path for path in GRAPH[name]["deps"] if path.endswith(".py")}
    assert declared == {path for path in imported[name] if not path.endswith("__init__.py")}


@pytest.mark.parametrize("name", GRAPH)
def test_declared_parameters_and_inputs_are_the_ones_read(name, finished):
    assert set(GRAPH[name].get("params", [])) == finished.params[name]
    assert {path for path in GRAPH[name]["deps"] if path.startswith("data/")} == finished.inputs[name]


def test_no_code_hides_from_the_declarations(imported):
    """Package files are not declared, and an import inside a function would not show in the lists."""
    for path in {path for paths in imported.values() for path in paths}:
        tree = ast.parse((ROOT / path).read_text(encoding="utf-8"))
        if path.endswith("__init__.py"):
            assert len(tree.body) == 1 and ast.get_docstring(tree), path
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
        assert all(node in tree.body for node in imports), path


def test_every_stage_file_is_in_the_graph():
    assert {path.stem for path in (ROOT / "stages").glob("[a-z]*.py")} == set(GRAPH)


def test_only_one_score_reads_the_judges():
    assert [name for name, stage in GRAPH.items() if "data/judges" in stage["deps"]] == ["score_synthesis"]
