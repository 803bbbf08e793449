import pytest

from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.params import SEED, Params
from pipeline_lib.datasets.params import SPLIT
from pipeline_lib.synthesis.params import LAMBDA_CAT
from tests.project import ROOT, make_project, run_stages, set_params


def test_the_first_stage_names_every_bad_key_in_one_message(tmp_path):
    make_project(
        tmp_path, lamda_cat=1, lambda_id=-1, budgets__gpu__mesh__stpes=3, budgets__cpu__meshh={}, split__shots=[5, 1]
    )
    with pytest.raises(BowtieError) as error:
        run_stages(tmp_path, ["check"])
    for fault in (
        "lamda_cat: unknown key",
        "lambda_id: ",
        "gpu.mesh.stpes: unknown key",
        "cpu.meshh: unknown",
        "shots must start",
    ):
        assert str(error.value).count(fault) == 1


def test_a_stage_validates_what_it_reads_and_no_more(tmp_path):
    params = Params.load(make_project(tmp_path, lambda_cat=".inf", bowtie__new_idea=1) / "params.yaml")
    assert params[SEED] == 0
    with pytest.raises(BowtieError, match="lambda_cat: "):
        params[LAMBDA_CAT]


def test_an_unknown_budget_lists_the_known_ones(tmp_path):
    set_params(make_project(tmp_path), budget="huge")
    with pytest.raises(BowtieError, match="choose one of cpu, demo, gpu"):
        Params.load(tmp_path / "params.yaml")


def test_numbers_are_read_as_they_are_meant(tmp_path):
    text = (ROOT / "params.yaml").read_text().replace("lambda_cat: 1.0", "lambda_cat: 5e-05")
    (tmp_path / "a").write_text(text.replace("seed: 0", "seed: 010").replace("classes: auto", "classes: [010, 009]"))
    params = Params.load(tmp_path / "a")
    assert (params[LAMBDA_CAT], params[SEED], params[SPLIT].novel_classes) == (0.00005, 10, (10, 9))
