import numpy as np
import pandas as pd
import torch

from pipeline_lib.core.compute import Compute
from pipeline_lib.selection.clusters import cluster_poses
from pipeline_lib.selection.params import SELECT, SelectSize
from pipeline_lib.selection.self_paced import Activations, SelfPacedLearning, curricula
from pipeline_lib.training.loop import Step, Trainer

# Per class, from the most convincing candidate to the least.
BRANCHES = ["view", "view", "view", "pose", "pose", "pose"]
CLUSTERS = [0, 0, 1, 2, 2, 3]


def learn(params, folder, rounds, ranker=None, seed=0, **rules):
    """Each class has two alike shots, whose candidates alternate."""
    strengths = torch.linspace(1, 0.2, 6)[:, None]
    candidates = torch.cat([strengths * torch.eye(2)[way] for way in range(2)])
    rows = [(way, rank, BRANCHES[rank], 4 * way + CLUSTERS[rank]) for way in range(2) for rank in range(6)]
    table = pd.DataFrame(rows, columns=["way", "merit_rank", "branch", "cluster"]).eval(
        "row = 2 * way + merit_rank % 2"
    )
    size = SelectSize(rounds=rounds, round_steps=10, batch_size=16, learning_rate=0.1)
    shots, rules = torch.eye(2)[:, None].expand(-1, 2, -1), params[SELECT].model_copy(update=rules)
    seen = Activations(shots, 2 * shots, candidates, 3 * candidates)
    task = SelfPacedLearning(seen, table, curricula(rules), rules, size, ranker)
    Trainer(Compute.pick("float32", "cpu"), seed, folder).fit(task, "select", task.steps, size.learning_rate)
    return task


def order(task, name="selected"):
    picks = task.picks(name)
    assert picks.groupby("way").size().nunique() == 1
    return picks[picks.way == 1].merit_rank.tolist()


def test_the_most_convincing_come_first(params, tmp_path, rng):
    assert order(learn(params, tmp_path, 3, balanced=False, discard_clusters=False)) == [0, 1, 2]


def test_the_papers_picks_learn_the_same_without_their_controls(params, tmp_path, rng):
    learned = []
    for controls in (True, False):
        torch.manual_seed(0)
        learned.append(learn(params, tmp_path / str(controls), 3, controls=controls).heads.layers)
    assert list(learned[1]) == ["selected"] and torch.equal(*(heads["selected"].weight for heads in learned))


def test_fewer_shots_get_only_their_own_copies_and_candidates():
    """Each activation is the place, from 0 to 2, of the shot that it was made from."""
    shots = torch.arange(3.0).expand(2, 3)[..., None]
    candidates = shots.flatten(0, 1).repeat_interleave(5, 0)
    seen = Activations(shots, shots.repeat_interleave(4, 1), candidates, candidates)
    some = seen.of_first(2, candidates[:, 0] < 2)
    assert [x.flatten().long().bincount().tolist() for x in vars(some).values()] == [[2, 2], [8, 8], [10, 10], [10, 10]]


def test_ours_takes_the_least_convincing_of_each_shot(params, tmp_path, rng):
    picks = order(learn(params, tmp_path, 2, balanced=False, discard_clusters=False), "hardest")
    assert (set(picks[:2]), set(picks[2:])) == ({4, 5}, {2, 3})


def test_each_curriculum_sees_its_own_examples(params, tmp_path, rng):
    """An example's length says what it is: 1 a shot, 2 its copy, under 1 a candidate, and three times that its copy."""
    task, lengths = learn(params, tmp_path, 1, balanced=False), {}
    for name, head in task.heads.layers.items():
        head.register_forward_pre_hook(lambda _, x, name=name: lengths.update({name: x[0].sum(1)}))
    task.size = task.size.model_copy(update={"batch_size": 500})
    task(Step(task.steps - 1, rng, torch.device("cpu")))
    seen = {name: {round(x, 2) for x in values.tolist()} for name, values in lengths.items()}
    assert seen["unselected"] == seen["selected"] == {1} and seen["copied"] == {1, 2}
    assert seen["hardest"] == {1, 2, 0.2, 0.36, 0.6, 1.08}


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
    assert not torch.equal(picked.heads.layers.selected.weight, picked.heads.layers.unselected.weight)
    assert torch.equal(nothing.heads.layers.selected.weight, nothing.heads.layers.unselected.weight)


def test_the_brief_baseline_stops_after_20_epochs(params, tmp_path, rng):
    """Four shots make an epoch one step, and no pick is made in the first 20."""
    torch.manual_seed(0)
    longer = learn(params, tmp_path / "a", 3).heads.layers
    torch.manual_seed(0)
    assert torch.equal(longer.brief.weight, learn(params, tmp_path / "b", 1).heads.layers.brief.weight)
    assert not torch.equal(longer.brief.weight, longer.unselected.weight)
    assert not torch.equal(longer.copied.weight, longer.unselected.weight)


def test_a_second_learner_follows_the_rankers_picks(params, tmp_path, rng):
    ranker = learn(params, tmp_path / "a", 3, self_paced=False)
    assert order(learn(params, tmp_path / "b", 3, ranker)) == order(ranker) != order(learn(params, tmp_path / "c", 3))


def test_clusters_stay_within_a_shot_and_survive_duplicate_poses():
    keypoints = np.array([0, 0.1, 5, 5.1, 9, 9, 9, 9], dtype=float).reshape(8, 1, 1)
    clusters = cluster_poses(keypoints, np.repeat([40, 7], 4), 2, seed=0)
    assert pd.factorize(clusters)[0].tolist() == [0, 0, 1, 1, 2, 2, 2, 2]
