import json
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg, stats
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_isc import isc_features_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.labels import ranks
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.accuracy import TrialScores, few_way_chances
from pipeline_lib.evaluation.details import read_details, summarise
from pipeline_lib.evaluation.findings import findings
from pipeline_lib.evaluation.inception import STANDARD, FidNetwork
from pipeline_lib.evaluation.intervals import estimate, gain_by_view, jackknife
from pipeline_lib.evaluation.judges import JudgeFeatures
from pipeline_lib.evaluation.metrics import (
    aligned_view_error,
    class_consistency,
    frechet_distance,
    inception_scores,
    kernel_distance,
    nearest_distance,
    pair_distance,
    psnr,
    view_errors,
)
from pipeline_lib.evaluation.references import References
from pipeline_lib.evaluation.report import render_report
from pipeline_lib.evaluation.synthesis import SynthesisEvaluation, realism
from pipeline_lib.evaluation.tables import result_tables
from pipeline_lib.geometry.cameras import rotations_to_azimuths_deg
from pipeline_lib.geometry.views import Views
from pipeline_lib.reconstruction.metrics import iou, pck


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
    assert inception_scores(sets[1], rng, splits=1)[0] == pytest.approx(
        isc_features_to_metric(sets[1], splits=1)["inception_score_mean"]
    )


def test_is_does_not_suffer_from_sorted_input(rng):
    scores = inception_scores(50 * torch.eye(4).repeat_interleave(5000, dim=0), rng)
    assert scores == pytest.approx([4] * 10, abs=0.1)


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


def test_pck_counts_visible_points_within_a_tenth_of_the_longer_side():
    keypoints = torch.tensor([[[0.0, 0, 1], [0, 0, 1], [1, 1, 1], [0, 0, 0]]])
    assert pck(torch.tensor([[[0.119, 0.159], [0.121, 0.161], [1, 1], [0, 0]]]), keypoints) == pytest.approx(2 / 3)


def test_iou():
    first, second = torch.tensor([[[[1, 1], [1, 0]], [[0, 0], [0, 0]]], [[[0, 1], [1, 1]], [[0, 0], [0, 0]]]]).bool()
    assert iou(first, second).tolist() == [0.5, 0]


def test_class_consistency():
    scores = torch.tensor([[2.0, 1], [2, 1], [2, 1], [0, 1], [0, 1], [1, 0]])
    assert class_consistency(scores, torch.tensor([0, 0, 0, 0, 1, 1])).tolist() == [75, 50]


def test_distances_between_pictures():
    features = torch.tensor([[3.0, 4], [0, 2], [-1, 0]])
    assert pair_distance(features, torch.tensor([[1.0, 0]] * 3)) == pytest.approx((0.4 + 1 + 2) / 3)
    assert nearest_distance(features, torch.tensor([[5.0, 0], [0, 1]])) == pytest.approx(0.2)


def test_realism_scores_the_fakes_and_its_floor_the_other_photos(rng):
    targets = {"features": torch.randn(60, 3), "logits": torch.zeros(60, 2)}
    fakes = {"features": targets["features"] + 2, "logits": 50 * torch.eye(2).repeat(30, 1)}
    found = realism(fakes, targets | {"features": targets["features"] + 1}, targets, rng)
    assert (found["fid"], found["fid_floor"], found["is_real"]) == pytest.approx((12, 3, 1))
    assert found["is"] > 1.5 and found["kid"] > found["kid_floor"] > 0


def test_the_jackknife_of_a_mean_is_students_interval(rng):
    values = torch.randn(40, generator=rng).double()
    low, high = stats.ttest_1samp(values.view(8, 5).mean(1), 0).confidence_interval()
    assert jackknife(lambda rows: float(values[rows].mean()), 40, 8) == pytest.approx((high - low) / 2)


def test_the_interval_of_an_fid_covers_most_draws(rng):
    """Two unit normal distributions whose means differ by 1 in each of 3 dimensions are 3 apart."""
    draws = torch.randn(100, 2, 300, 3, generator=rng)
    sets = [[{"features": x + shift, "logits": x} for shift, x in enumerate(pair)] for pair in draws]
    found = [realism(fakes, reals, reals, rng) for reals, fakes in sets]
    assert 88 <= sum(abs(x["fid"] - 3) < x["fid_ci95"] for x in found) < 100


@pytest.fixture
def evaluation(finished, rng):
    data = Prepared(finished.data / "prepare")
    references = References.load(finished.data / "judges")
    return SynthesisEvaluation(data, data.low, references, Views.unknown(80), 6, 0, Compute.pick("auto"))


def imaginer_of(views):
    """`views` gives what the judges are to see of some rows at some rotations, and its bare render is the negative."""

    def frames(seen):
        return SimpleNamespace(crops=lambda size_px: seen, renders=True, bare=lambda: frames(255 - seen))

    return SimpleNamespace(image_px=32, turn=lambda *asked, level: map(frames, views(*asked)))


def test_fid_is_of_what_the_generator_made(evaluation):
    imaginer = imaginer_of(lambda photos, rows, rotations: photos[rows][:, None])
    copied, negative = map(evaluation.base_realism, evaluation.base_fakes(imaginer))
    black = evaluation.base_realism(0 * evaluation.base_fakes(imaginer)[0])
    assert negative["fid"] > copied["fid"]
    for name in ("fid", "dino_fd"):
        assert copied[name] == pytest.approx(copied[f"{name}_floor"], rel=0.02) and black[name] > 2 * copied[name]


@pytest.mark.parametrize("obeys", [True, False])
def test_consistency_is_of_what_was_asked_for(evaluation, obeys):
    """These pictures are their class and their azimuth, which these judges read off."""

    def views(photos, rows, rotations):
        azimuths = rotations_to_azimuths_deg(rotations) + 40 * (not obeys)
        return torch.stack([(torch.arange(2.0) * obeys)[:, None].expand(2, 6), azimuths], dim=2)

    judges = SimpleNamespace(
        encode=lambda images, compute, label: JudgeFeatures(*images.T),
        class_scores=lambda labels: torch.eye(2)[labels.long()],
        azimuths_deg=lambda azimuths, compute: azimuths,
    )
    evaluation = replace(evaluation, references=replace(evaluation.references, judges=judges))
    found = evaluation.consistency(evaluation.turned_shots([imaginer_of(views)] * 2)[0])
    assert (found["class_consistency"], found["by_class"]) == ((100, [100, 100]) if obeys else (50, [100, 0]))
    assert found["view"]["error_deg"] == pytest.approx(40 * (not obeys), abs=0.01)
    assert found["view"]["aligned_error_deg"] < 0.01


def test_angles_are_aligned_by_a_turn_and_a_mirror_but_no_more():
    asked = torch.arange(0.0, 360, 5)
    assert aligned_view_error((100 - asked) % 360, asked) == 0
    assert aligned_view_error(2 * asked % 360, asked) > 80


def test_a_gain_is_counted_at_the_view_where_it_was_made():
    ranks = {"top1_64px": [1, 1, 1, 2], "control_top1_64px": [1, 3, 2, 2], "top1": [9] * 4}
    rows = [(name, t, 1, path, x) for name in ranks for t in (0, 1) for path, x in enumerate(ranks[name])]
    predictions = pd.DataFrame(rows, columns=["measure", "trial", "k", "path", "rank"])
    gaps = pd.DataFrame({"trial": [0] * 4 + [1] * 4, "path": [0, 1, 2, 3] * 2, "gap_deg": [0, 170, 180, 40] * 2})
    found = {gap: (x["control"]["mean"], x["gain"]["mean"]) for gap, x in gain_by_view(predictions, gaps).items()}
    assert found == {"0 to 45": (50, 0), "135 to 180": (0, 100)}


def test_top_5_takes_the_fifth_class_and_not_the_sixth():
    labels = torch.arange(8)
    scores = TrialScores(SimpleNamespace(labels=labels, novel_test=labels, classes=pd.DataFrame({"novel": [True] * 8})))
    scores.add("{}", 0, 1, -torch.arange(8.0).expand(8, 8))
    assert scores.table().loc[0, ["top1", "top5"]].tolist() == [100 / 8, 500 / 8]


def test_a_gain_is_ours_less_the_controls(finished):
    scores = TrialScores(Prepared(finished.data / "prepare"))
    scores.add("{}_64px", 0, 1, torch.eye(2)[scores.labels])
    scores.add("control_{}_64px", 0, 1, torch.tensor([[1.0, 0]] * 6))
    assert scores.table().loc[0, ["top1_64px", "control_top1_64px", "synthetic_gain"]].tolist() == [100, 50, 50]


def test_the_summary_has_the_generator_that_ships_and_the_meshes_before_refinement(finished):
    details = json.loads((finished.data / "evaluate/details.json").read_text())
    details["consistency"] |= {"class_consistency": 1, "view": {"error_deg": 2}}
    details["realism"] |= {"fid": 3, "fid_floor": 4, "is": 5, "dino_fd": 6}
    details["mesh"] |= {"pck10": 7, "mask_iou": 8}
    keys = [
        "class_consistency_k1",
        "view_error_deg",
        "fid_base",
        "fid_base_floor",
        "is_base",
        "fd_dino_base",
        "pck10",
        "mask_iou",
    ]
    assert [summarise(details)[key] for key in keys] == list(range(1, 9))


def test_text_stays_text_in_the_report(finished):
    details = json.loads((finished.data / "evaluate/details.json").read_text())
    details["protocol"]["dataset"] = details["consistency"]["turntables"][0] = '<b>&"x'
    curves = {name: pd.read_csv(finished.data / name / "curves.csv") for name in ("mesh", "bowtie")}
    page = render_report(
        details, finished.data / "evaluate", curves, pd.read_parquet(finished.data / "select/picks.parquet")
    )
    assert page.count("&lt;b&gt;&amp;&#34;x") > 2 and "<b>" not in page and "2 novel classes at a time" in page


def test_every_gain_in_a_table_is_the_difference_of_two_of_its_rows(finished):
    for table in result_tables(read_details(finished.data / "evaluate")):
        means = {row[0]: float(row[1].split(" ±")[0]) for row in table.rows if "±" in row[1] and "top-1" not in row[0]}
        plain = [x for label, x in means.items() if "gain" not in label]
        for label in means.keys() & {x for x in means if "gain" in x}:
            assert any(abs(a - b - means[label]) < 0.11 for a in plain for b in plain), label


def test_the_findings_name_the_strongest_control(finished):
    details = read_details(finished.data / "evaluate")
    for name, mean in {"selected": 50, "unselected": 30, "copied": 48}.items():
        details["accuracy"][f"{name}_top5_k1"] = {"mean": mean, "ci95": 1, "trials": 5}
    for name, mean in {"": 20, "_over_copied": 2}.items():
        details["accuracy"][f"selection_gain{name}_top5_k1"] = {"mean": mean, "ci95": 3, "trials": 5}
    assert "50.0%, against 48.0% for 2D copies: no clear gain (+2.0 ± 3.0 over 5 trials)" in " ".join(findings(details))


def test_ten_images_have_no_inception_score(rng):
    assert inception_scores(torch.randn(10, 7), rng) == []
