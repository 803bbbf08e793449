import pytest

from pipeline_lib.errors import BowtieError
from pipeline_lib.params import load_params
from tests.project import make_project, set_params


def test_one_message_names_every_bad_key(tmp_path):
    make_project(tmp_path, lamda_cat=1, lambda_id=-1, budgets__gpu__mesh__stpes=3, split__shots=[5, 1])
    with pytest.raises(BowtieError) as error:
        load_params(tmp_path / "params.yaml")
    for fault in ("lamda_cat: unknown key", "lambda_id: ", "budgets.gpu.mesh.stpes: unknown key", "shots must start"):
        assert fault in str(error.value)


def test_an_unknown_budget_lists_the_known_ones(tmp_path):
    set_params(make_project(tmp_path), budget="huge")
    with pytest.raises(BowtieError, match="choose one of cpu, demo, gpu, test"):
        load_params(tmp_path / "params.yaml")


def test_an_exponent_as_dvc_writes_it_is_a_number(tmp_path):
    path = make_project(tmp_path) / "params.yaml"
    path.write_text(path.read_text().replace("lambda_cat: 1.0", "lambda_cat: 5e-05"))
    assert load_params(path).lambda_cat == 0.00005
