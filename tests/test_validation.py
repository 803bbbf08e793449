"""The choices that are made on validation classes."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.core.labels import accuracy
from pipeline_lib.fewshot.episodes import ClassSampler
from pipeline_lib.fewshot.settings import Metric, Settings
from pipeline_lib.fewshot.validation import ValidationTasks, choose_synthetic_weights, is_clear_gain
from pipeline_lib.recognition import cache
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import Recogniser
from pipeline_lib.synthesis.head import Head


@pytest.fixture
def task(rng):
    labels, centres = torch.arange(10).repeat(20), torch.randn(10, 16)
    features = F.normalize(centres[labels] + torch.randn(200, 16))
    return ValidationTasks.draw(labels, torch.arange(50, 120), 1, 30, rng), features, F.normalize(centres)[labels]


def test_tasks_divide_each_class_into_support_and_queries(rng):
    labels = torch.tensor([7, 2, 7, 2, 9, 9, 9, 2, 7, 9, 9])
    for support, queries in ClassSampler(labels).tasks(2, 20, rng):
        assert labels[support].tolist() == [[2, 2], [7, 7], [9, 9]]
        assert sorted([*support.flatten().tolist(), *queries.tolist()]) == list(range(11))


def test_every_photo_but_a_tasks_shots_is_scored(task):
    (tasks, features, _), scores = task, []
    for shots in tasks.shots[tasks.tasks]:
        asked = ~torch.isin(torch.arange(200), shots)
        logits, labels = features[asked] @ features[shots[:, 0]].T, tasks.labels[asked]
        scores.append([accuracy(logits[labels == label], labels[labels == label]) for label in range(10)])
    assert tasks.accuracies(features, Metric()).tolist() == pytest.approx(np.mean(scores, 0))


def test_useful_synthetic_images_get_weight_and_misleading_ones_none(task):
    tasks, features, truth = task
    synthetic = {"good": truth[tasks.shots, None], "bad": -truth[tasks.shots, None]}
    chosen, top1 = choose_synthetic_weights(
        partial(tasks.accuracies, features, synthetic=synthetic), Metric(), synthetic
    )
    assert chosen.synthetic["good"] >= 1 and chosen.synthetic["bad"] == 0
    assert top1 > tasks.accuracies(features, Metric()).mean() + 10


@pytest.mark.parametrize(("gain", "used"), [(1.1, False), (1.12, True)])
def test_a_gain_within_two_standard_errors_gets_no_weight(gain, used):
    gains, asked = gain + torch.tensor([-3.0, 3]).repeat(15), []  # the standard error is 0.557

    def accuracies(metric):
        asked.append(metric)
        return 50 + any(metric.synthetic.values()) * gains

    assert (
        bool(choose_synthetic_weights(accuracies, Metric(), ["renders"])[0].synthetic["renders"])
        == used
        == is_clear_gain(gains)
    )
    assert len(asked) == 9, "no candidate is scored twice"


@pytest.mark.parametrize("helps", [True, False])
def test_a_head_counts_only_as_far_as_it_helps_unseen_classes(task, helps):
    tasks, features, truth = task
    head = Head(16, "prototypes", False)
    head.layers.forward = lambda _: truth if helps else 20 * truth.roll(1, dims=0)[torch.randperm(200)]
    assert head.choose_settings(tasks, features, {}).strength == helps


@pytest.mark.parametrize(("shots", "weight", "share"), [([1], 1.0, 0.15), ([5], 0.35, 1.0), ([1, 5], 0.65, 0.6)])
def test_the_recognisers_defaults_suit_every_number_of_shots(monkeypatch, shots, weight, share):
    def accuracies(recogniser, gallery, tasks, defaults):
        best = {1: (1.0, 0.15), 5: (0.35, 1.0)}[tasks.tasks.shape[2]]
        return -(torch.tensor([defaults.metrics["teacher"].weight, defaults.shot_share]) - torch.tensor(best)).square()

    monkeypatch.setattr(cache, "validation_accuracies", accuracies)
    recogniser = Recogniser(None, Settings({"teacher": Metric(specialist=True)}), phrases={"robin": torch.ones(2)})
    chosen = cache.choose_defaults(recogniser, Gallery(["robin", "wren"] * 8), shots, 0).defaults
    assert (chosen.metrics["teacher"].weight, chosen.shot_share) == (weight, share)
