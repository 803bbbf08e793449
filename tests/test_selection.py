import numpy as np
import pandas as pd
import torch

from pipeline_lib.core.compute import Compute
from pipeline_lib.selection.clusters import cluster_poses
from pipeline_lib.selection.params import SELECT, SelectSize
from pipeline_lib.selection.self_paced import SelfPacedLearning
from pipeline_lib.training.loop import Trainer

# Per class, from the most convincing candidate to the least.
BRANCHES = ["view", "view", "view", "pose", "pose", "pose"]
CLUSTERS = [0, 0, 1, 2, 2, 3]


def learn(params, folder, rounds, ranker=None, seed=0, **rules):
    strengths = torch.linspace(1, 0.2, 6)[:, None]
    candidates = torch.cat([strengths * torch.eye(2)[way] for way in range(2)])
    rows = [(way, rank, BRANCHES[rank], 4 * way + CLUSTERS[rank]) for way in range(2) for rank in range(6)]
    table = pd.DataFrame(rows, columns=["way", "merit_rank", "branch", "cluster"])
    size = SelectSize(rounds=rounds, round_steps=10, batch_size=16, learning_rate=0.1)
    shots, rules = torch.eye(2)[:, None], params[SELECT].model_copy(update=rules)
    task = SelfPacedLearning(shots, 2 * shots, candidates, table, rules, size, ranker)
    Trainer(Compute.pick("float32"), seed, folder).fit(task, "select", task.steps, size.learning_rate)
    return task


def order(task):
    picks = task.picks()
    assert picks.groupby("way").size().nunique() == 1
    return picks[picks.way == 1].merit_rank.tolist()


def test_the_most_convincing_come_first(params, tmp_path, rng):
    assert order(learn(params, tmp_path, 3, balanced=False, discard_clusters=False)) == [0, 1, 2]


def test_balancing_takes_one_from_each_branch(params, tmp_path, rng):
    assert order(learn(params, tmp_path, 2, discard_clusters=False)) == [3, 0, 4, 1]


def test_clusters_return_only_when_all_are_spent_and_candidates_never(params, tmp_path, rng):
    assert order(learn(params, tmp_path, 8, balanced=False)) == [0, 2, 3, 5, 1, 4]


def test_one_branch_at_random(params, tmp_path, rng):
    rules = {"branches": ("pose",), "discard_clusters": False}
    firsts = [
        order(learn(params, tmp_path / str(seed), 1, seed=seed, self_paced=False, **rules))[0] for seed in range(12)
    ]
    assert set(firsts) == {3, 4, 5} and order(learn(params, tmp_path, 1, **rules)) == [3]


def test_the_baseline_differs_by_the_picks_alone(params, tmp_path, rng):
    picked, nothing = learn(params, tmp_path / "a", 2), learn(params, tmp_path / "b", 2, branches=())
    assert not torch.equal(picked.heads.selected.weight, picked.heads.baseline.weight)
    assert torch.equal(nothing.heads.selected.weight, nothing.heads.baseline.weight)


def test_the_brief_baseline_stops_after_20_epochs(params, tmp_path, rng):
    """Two shots make an epoch one step, and no pick is made in the first 20."""
    torch.manual_seed(0)
    longer = learn(params, tmp_path / "a", 3).heads
    torch.manual_seed(0)
    assert torch.equal(longer.brief.weight, learn(params, tmp_path / "b", 1).heads.brief.weight)
    assert not torch.equal(longer.brief.weight, longer.baseline.weight)
    assert not torch.equal(longer.copied.weight, longer.baseline.weight)


def test_a_second_learner_follows_the_rankers_picks(params, tmp_path, rng):
    ranker = learn(params, tmp_path / "a", 3, self_paced=False)
    assert order(learn(params, tmp_path / "b", 3, ranker)) == order(ranker) != order(learn(params, tmp_path / "c", 3))


def test_clusters_stay_within_a_shot_and_survive_duplicate_poses():
    keypoints = np.array([0, 0.1, 5, 5.1, 9, 9, 9, 9], dtype=float).reshape(8, 1, 1)
    clusters = cluster_poses(keypoints, np.repeat([40, 7], 4), 2, seed=0)
    assert pd.factorize(clusters)[0].tolist() == [0, 0, 1, 1, 2, 2, 2, 2]
