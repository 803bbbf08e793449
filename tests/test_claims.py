"""Verdicts follow from the figures, and the published figures are whole."""

import pytest

from benchmarks.claims import Claim
from benchmarks.comparisons import TABLES, stored
from benchmarks.reference import both_splits
from benchmarks.split import score
from pipeline_lib.evaluation.details import read_details

ROWS = ("fbnet-1-fbnet", "fbnet-1-matching-net", "fbnet-1-proto-matching-net")


def accuracies(*trials):
    """Each row's own interval is wide, so only pairs can show a difference."""
    return {
        name: {"accuracy": {"top1_64px_k1": {"mean": sum(x) / 3, "ci95": 25}}, "by_trial": {"top1_64px_k1": x}}
        for name, x in zip(ROWS, trials, strict=True)
    }


@pytest.mark.parametrize(
    ("ours", "verdict", "gap"),
    [
        ([54, 65, 76], "Holds", "+5.0 ± 2.5"),
        ([44, 55, 66], "Reversed", "-5.0 ± 2.5"),
        ([51, 62, 73], "Not shown", "+2.0 ± 2.5"),
    ],
)
def test_accuracy_is_compared_in_pairs_with_the_strongest_control(ours, verdict, gap):
    claim = Claim("", "fbnet-1", "1-shot", "FBNet", ("Matching Net", "Proto-Matching Net"))
    found = claim.judge(accuracies(ours, [10, 20, 30], [50, 60, 70]))
    assert found[1:] == [verdict, "1-shot", "FBNet", "Proto-Matching Net", gap]


def test_a_lower_fid_is_better():
    fids = {"fbnet": (40, 3), "fbnet-view": (46, 4), "hologan": (90, 1)}
    results = {f"fbnet-2-{name}": {"realism": {"fid": x, "fid_ci95": width}} for name, (x, width) in fids.items()}
    claim = Claim("", "fbnet-2", "FID, base", "FBNet", ("HoloGAN", "FBNet-view"))
    assert claim.judge(results)[1:] == ["Holds", "FID, base", "FBNet", "FBNet-view", "-6.0 ± 5.0"]


def test_a_claim_is_not_judged_without_all_its_controls():
    results = accuracies([54, 65, 76], [10, 20, 30], [50, 60, 70])
    del results["fbnet-1-proto-matching-net"]
    claim = Claim("", "fbnet-1", "1-shot", "FBNet", ("Matching Net", "Proto-Matching Net"))
    assert claim.judge(results)[1] == "Not run"


@pytest.mark.parametrize("name", TABLES)
def test_every_published_row_has_all_its_figures_and_their_intervals(name):
    table, results = TABLES[name], stored(name)
    assert set(map(table.experiment, table.rows)) == set(results)
    assert table.markdown(results).count("±") == len(table.rows) * len(table.columns)


def test_a_split_is_scored_as_the_whole_pipeline_scores_it(finished):
    reference, second = read_details(finished.data / "evaluate"), score(finished.data)
    assert "gain_over_frozen_k5" in second["accuracy"]
    assert second["accuracy"] == {key: reference["accuracy"][key] for key in second["accuracy"]}


def test_the_share_of_errors_removed():
    def details(ours, frozen):
        means = {"top1": ours, "frozen_top1": frozen}
        return {"accuracy": {f"{x}_k{k}": {"mean": means[x], "ci95": 1} for x in means for k in (1, 5)}}

    table = both_splits({"easy": details(94, 91), "hard": details(85, 80)})
    assert table.rows[3][1:] == ["33%", "33%", "25%", "25%"]
