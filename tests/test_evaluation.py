import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg, stats
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from pipeline_lib.evaluation.accuracy import estimate, few_way_chances, ranks
from pipeline_lib.evaluation.distributions import frechet_distance, inception_score, kernel_distance
from pipeline_lib.evaluation.inception import STANDARD, FidNetwork
from pipeline_lib.evaluation.judges import view_errors
from pipeline_lib.evaluation.report import render_report
from pipeline_lib.evaluation.synthesis import nearest_distance
from pipeline_lib.evaluation.truth import psnr
from pipeline_lib.training.compute import Compute


@pytest.fixture
def sets(rng):
    return torch.randn(60, 8).double(), (torch.randn(60, 8) @ torch.rand(8, 8) + 0.5).double()


def test_fid_agrees_with_the_matrix_root(sets):
    first, second = sets[0], sets[1][:45]
    a, b = first.T.cov().numpy(), second.T.cov().numpy()
    expected = (first.mean(0) - second.mean(0)).square().sum() + np.trace(a + b - 2 * linalg.sqrtm(a @ b).real)
    assert frechet_distance(first, second) == pytest.approx(expected.item())


def test_fid_of_a_shifted_copy_with_fewer_images_than_dimensions(rng):
    features = torch.randn(10, 300).double()
    assert frechet_distance(features, features + 0.1) == pytest.approx(300 * 0.1**2)


def test_fid_kid_and_is_agree_with_torch_fidelity(sets, rng):
    fid = fid_statistics_to_metric(*map(fid_features_to_statistics, sets), verbose=False)
    assert frechet_distance(*sets) == pytest.approx(fid["frechet_inception_distance"])
    kid = kid_features_to_metric(*sets, kid_subsets=1, kid_subset_size=60, verbose=False)
    assert kernel_distance(*sets) == pytest.approx(kid["kernel_inception_distance_mean"])
    assert inception_score(sets[1], rng, splits=1) == pytest.approx(
        isc_features_to_metric(sets[1], splits=1)["inception_score_mean"]
    )


def test_is_does_not_suffer_from_sorted_input(rng):
    assert inception_score(50 * torch.eye(4).repeat_interleave(500, dim=0), rng) == pytest.approx(4, abs=0.1)


def test_the_standard_network_is_a_parameter_away(monkeypatch, rng):
    """With random weights, so as to stay offline."""
    module = "torch_fidelity.feature_extractor_inceptionv3"
    monkeypatch.setattr(f"{module}.load_state_dict_from_url", lambda *args, **kwargs: None)
    monkeypatch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *args: None)
    compute, images = Compute.pick("auto"), torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8)
    measured = FidNetwork(STANDARD).measure(images, compute, "test")
    assert measured["features"].shape == (2, 2048) and measured["logits"].shape == (2, 1008)


def test_intervals_agree_with_scipy():
    values = [1.0, 4.0, 2.5, 3.0]
    found, interval = estimate(pd.Series([*values, None])), stats.ttest_1samp(values, 0).confidence_interval()
    assert (found["mean"] - found["ci95"], found["mean"] + found["ci95"]) == pytest.approx(interval)


def test_five_way_accuracy_agrees_with_trying_every_choice(rng):
    scores, labels = torch.randn(40, 8), torch.arange(40) % 8
    hits = [
        scores[row, list(ways)].max() == scores[row, label]
        for row, label in enumerate(labels)
        for ways in combinations(range(8), 5)
        if label in ways
    ]
    assert few_way_chances(8, 5)[ranks(scores, labels) - 1].mean().item() == pytest.approx(np.mean(hits))


def test_ties_and_broken_scores_are_never_right():
    scores = torch.tensor([[3.0, 1, 2], [3, 3, 1], [torch.nan] * 3])
    assert ranks(scores, torch.zeros(3).long()).tolist() == [1, 2, 3]


def test_predictions_add_up_to_the_accuracies(finished):
    predictions = pd.read_parquet(finished.data / "evaluate/predictions.parquet")
    trials = pd.read_parquet(finished.data / "evaluate/trials.parquet").set_index(["trial", "k"])
    assert {"top1", "frozen_top1", "augmented_top1", "top1_64px", "selected_top1"} < set(predictions.measure)
    for (measure, trial, k), rows in predictions.groupby(["measure", "trial", "k"]):
        assert 100 * (rows.label == rows.predicted).mean() == pytest.approx(trials[measure][trial, k])
    assert all(row.label in row.path for row in predictions.itertuples())


def test_psnr_counts_the_mask_alone():
    images, masks = torch.zeros(2, 3, 4, 4, dtype=torch.uint8), torch.zeros(2, 1, 4, 4, dtype=torch.uint8)
    masks[..., :2] = 255
    assert psnr(images, torch.where(masks > 0, 51, 255).expand_as(images), masks) == pytest.approx(20 * np.log10(5))


def test_copies_of_training_photos_show(sets):
    assert nearest_distance(sets[0][:9].float(), sets[0]) < 1e-6 < 0.05 < nearest_distance(sets[1].float(), sets[0])


def test_view_errors_wrap_round_the_circle():
    errors = view_errors(torch.tensor([5.0, 350, 150]), torch.tensor([355.0, 0, 180]))
    assert errors["sectors"] == [
        {"azimuth_deg": 0, "error_deg": 10, "n": 2},
        {"azimuth_deg": 180, "error_deg": 30, "n": 1},
    ]


def test_text_stays_text_in_the_report(finished):
    details = json.loads((finished.data / "evaluate/details.json").read_text())
    details["protocol"]["dataset"] = details["obedience"]["turntables"][0] = '<b>&"x'
    curves = {name: pd.read_csv(finished.data / name / "curves.csv") for name in ("mesh", "bowtie")}
    predictions = pd.read_parquet(finished.data / "evaluate/predictions.parquet").assign(label='<b>&"x')
    picks = pd.read_parquet(finished.data / "select/picks.parquet")
    page = render_report(details, finished.data / "evaluate/pictures", curves, predictions, picks)
    assert page.count("&lt;b&gt;&amp;&#34;x") > 2 and "<b>" not in page and page.count("data:image/png") == 7
