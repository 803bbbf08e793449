"""dvc.yaml says exactly what each stage uses."""

import ast
import json
import re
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


LAYERS = [
    "core",
    "geometry training",
    "datasets birds",
    "fewshot",
    "recognition",
    "reconstruction selection",
    "synthesis",
    "evaluation",
    "papers",
]


@pytest.mark.parametrize("name", list(GRAPH)[1:])
def test_declared_code_is_the_packages_that_are_imported(name, imported):
    declared = {path for path in GRAPH[name]["deps"] if path.startswith(("stages", "pipeline_lib"))}
    assert declared == {"/".join(path.split("/")[:2]) for path in imported[name] if not path.endswith("__init__.py")}


@pytest.mark.parametrize("name", list(GRAPH)[1:])
def test_declared_parameters_and_inputs_are_the_ones_read(name, finished):
    assert set(GRAPH[name].get("params", [])) == finished.params[name]
    assert {path for path in GRAPH[name]["deps"] if path.startswith("data/")} == finished.inputs[name]


def test_the_generator_is_nothing_to_the_stages_before_it():
    stages = list(GRAPH)
    for name in [*stages[1 : stages.index("bowtie")], "judges"]:
        assert "synthesis" not in str(GRAPH[name]["deps"]) and "bowtie" not in str(GRAPH[name].get("params")), name
    assert sum(len(stage["deps"]) for stage in GRAPH.values()) < 250


def test_a_package_imports_only_from_the_layers_above_it():
    layers = {package: number for number, names in enumerate(LAYERS) for package in names.split()}
    for path in ROOT.glob("pipeline_lib/*/*.py"):
        source, own = path.read_text(encoding="utf-8"), path.parent.name
        assert not re.search(r"(?m)^(from|import) (stages|bowtie|dvc)\b", source), path
        assert all(x == own or layers[x] < layers[own] for x in re.findall(r"from pipeline_lib\.(\w+)", source)), path


def test_no_code_hides_from_the_declarations(imported):
    """An import inside a function would not show in the lists."""
    for path in {path for paths in imported.values() for path in paths}:
        tree = ast.parse((ROOT / path).read_text(encoding="utf-8"))
        if path.startswith("pipeline_lib") and path.endswith("__init__.py"):
            assert len(tree.body) == 1 and ast.get_docstring(tree), path
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
        assert all(node in tree.body for node in imports), path


def test_every_stage_file_is_in_the_graph():
    assert {path.stem for path in (ROOT / "stages").glob("[a-z]*.py")} == set(GRAPH)


def test_only_one_score_reads_the_judges():
    assert [name for name, stage in GRAPH.items() if "data/judges" in stage["deps"]] == ["score_synthesis"]
