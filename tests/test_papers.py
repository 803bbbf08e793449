"""Every row of the papers' tables runs on built-in birds, and fills its cells."""

import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import bowtie
from pipeline_lib.core.params import Params
from pipeline_lib.evaluation.details import merge_details, read_details
from pipeline_lib.papers.tables import load_tables
from pipeline_lib.selection.params import SELECT
from tests.project import run_changed

TABLES = load_tables()
SMALLER = {"input_px": 16, "trials": 3, "trained_trials": 2}
MORE_CANDIDATES = {f"budgets.test.{key}": 6 for key in ("hallucinate.views", "hallucinate.poses", "select.rounds")}


@pytest.mark.parametrize("name", TABLES)
def test_every_row_runs_as_it_says(name, finished, tmp_path):
    table, results, trained = TABLES[name], {}, set()
    for experiment, row in {table.experiment(row): row for row in table.rows}.items():
        overrides = {key: SMALLER.get(key.rpartition(".")[2], value) for key, value in row.overrides.items()}
        overrides |= MORE_CANDIDATES if name == "imaginary-1" else {}
        data = run_changed(finished, tmp_path / experiment, overrides, table.stages)
        results[experiment] = merge_details(read_details(data / stage) for stage in table.stages)
        learners = ["select"] if name.startswith("imaginary") else ["student", "finetune"]
        weights = [path for stage in learners for path in sorted((data / stage).glob("*.safetensors"))]
        trained.add(hashlib.sha256(b"".join(map(Path.read_bytes, weights))).digest())
        rules, picks = Params.load(data.parent / "params.yaml")[SELECT], pd.read_parquet(data / "select/picks.parquet")
        assert set(picks.branch) <= set(rules.branches)
        assert set(picks.groupby(["trial", "k", "way", "round"]).size()) == {1 + rules.balanced}
        shutil.rmtree(data)
    assert len(trained) == len(results), "no two rows train alike"
    other_shots = len(table.rows) * len(table.columns.keys() & {"2-shot", "10-shot", "20-shot"})
    assert table.markdown(results).count("not run") == other_shots


def test_the_shots_of_imaginary_3d(finished, tmp_path):
    overrides = {"split.shots": [1, 2, 5, 10, 20], "budgets.{budget}.source.photos_per_species": 28}
    table, data = TABLES["imaginary-1"], run_changed(finished, tmp_path, overrides, ["score_selection"])
    results = dict.fromkeys(map(table.experiment, table.rows), read_details(data / "score_selection"))
    assert "not run" not in table.markdown(results)


def test_a_convolutional_teacher_at_128_px_runs_to_a_model_that_imagines(finished, tmp_path):
    sizes = {
        "trunk.backbone": "test_resnet",
        "trunk.input_px": 128,
        "trunk.tuned_blocks": "all",
        "prepare.low_px": 128,
    }
    overrides = {f"budgets.test.{key}": value for key, value in sizes.items()}
    data = run_changed(finished, tmp_path, overrides, ["export"])
    photo = next((finished.data / "source/images").rglob("*.jpg"))
    assert "mesh" in bowtie.imagine(data / "export/model.bowtie", photo, tmp_path / "out", size_px=64, any_kind=True)


def test_without_a_generator_the_whole_graph_still_runs(finished, tmp_path):
    run_changed(finished, tmp_path, {"bowtie.generator": False})
    summary = json.loads((tmp_path / "metrics/summary.json").read_text())
    assert summary["fid_base"] is None and summary["top1_64px_k1"] is not None
    assert not bowtie.info(tmp_path / "data/export/model.bowtie").can_imagine


def test_unknown_tables_and_rows_are_named():
    with pytest.raises(bowtie.BowtieError, match="choose one of fbnet-1"):
        bowtie.show_table("fbnet-9")
    with pytest.raises(bowtie.BowtieError, match=r"(?s)no row 'hologan'.*Matching Net"):
        bowtie.queue_table("fbnet-1", labels=["HoloGAN"])
