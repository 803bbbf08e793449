"""Support sets, the rules that compare queries with them, and the choices made on validation classes."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge

from pipeline_lib.recognition.enrolment import Enrolment, Rehearsal
from pipeline_lib.recognition.head import Head
from pipeline_lib.recognition.prototypes import LOGIT_SCALE, accuracy, prototypes
from pipeline_lib.recognition.support import Support, group


def unit(*shape):
    return F.normalize(torch.randn(shape), dim=-1)


def test_synthetic_features_count_by_their_weight_and_not_by_what_they_share(rng):
    real, synthetic = unit(2, 6, 1, 8)
    support, plain = Support.of(real), prototypes(real)
    assert torch.allclose(support.joined(synthetic, 0.0).prototypes, plain, atol=1e-6)
    assert torch.allclose(support.joined(synthetic, 0.3, centring=0).prototypes, prototypes(real + 0.3 * synthetic))
    all_alike = synthetic[:1].expand(6, -1, -1)
    assert torch.allclose(support.joined(all_alike, 1.0).prototypes, F.normalize(plain + plain.mean(0)), atol=1e-6)


def test_a_class_without_synthetic_images_keeps_its_prototype(rng):
    support = Support.of(unit(3, 2, 8))
    joined = support.joined(group(unit(3, 8), torch.tensor([2, 0, 2]), classes=3), 1.0)
    assert torch.isclose(joined.prototypes, support.prototypes).all(1).tolist() == [False, True, False]


def test_each_rule_agrees_with_its_definition(rng):
    queries, real = unit(7, 8), unit(4, 3, 8)

    def logits(rule):
        return Head(8, rule, context=False).compare(queries, Support.of(real))

    distances = torch.cdist(queries, F.normalize(real.mean(1))).square()
    assert torch.allclose(logits("prototypes").softmax(1), (-LOGIT_SCALE / 2 * distances).softmax(1), atol=1e-5)
    attention = (LOGIT_SCALE * queries @ real.flatten(0, 1).T).softmax(1)
    assert torch.allclose(logits("neighbours").softmax(1), attention.view(7, 4, 3).sum(2), atol=1e-5)
    layer = Ridge(alpha=0.5 * 3, fit_intercept=False).fit(real.flatten(0, 1), np.eye(4).repeat(3, axis=0))
    assert np.allclose(logits("linear") / LOGIT_SCALE, layer.predict(queries), atol=1e-5)


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize("rule", ["prototypes", "neighbours", "linear"])
def test_scores_ignore_padding_and_other_queries(rule, context, rng):
    head, queries, real = Head(8, rule, context), unit(7, 8), unit(4, 3, 8)
    for parameter in head.parameters():
        parameter.data.normal_(0, 0.2)
    scores = Enrolment(strength=1).scores(head, queries, real, {})
    alone = Enrolment(strength=1).scores(head, queries[2:3], F.pad(real, (0, 0, 0, 2)), {})
    assert torch.allclose(alone, scores[2:3], atol=1e-3)
    untrained = Enrolment(strength=1).scores(Head(8, rule, context), queries, real, {})
    assert torch.allclose(Enrolment(strength=0).scores(head, queries, real, {}), untrained, atol=1e-3)
    assert not torch.allclose(scores, untrained, atol=0.1)


@pytest.fixture
def task(rng):
    labels, centres = torch.arange(10).repeat(20), torch.randn(10, 16)
    real = F.normalize(centres[labels] + torch.randn(200, 16))
    return Rehearsal.draw(real, labels, torch.arange(50, 120), 1, 30, rng), F.normalize(centres)[labels]


def test_a_rehearsal_scores_every_photo_but_its_shots(task):
    rehearsal, _ = task
    scores = []
    for shots in rehearsal.shots[rehearsal.tasks]:
        asked = ~torch.isin(torch.arange(200), shots)
        logits = rehearsal.features[asked] @ rehearsal.features[shots[:, 0]].T
        labels = rehearsal.labels[asked]
        scores.append([accuracy(logits[labels == label], labels[labels == label]) for label in range(10)])
    assert rehearsal.accuracies(Head(16, "prototypes", False), Enrolment(), {}).tolist() == pytest.approx(
        np.mean(scores, 0)
    )


def test_useful_synthetic_images_get_weight_and_misleading_ones_none(task):
    rehearsal, truth = task
    head, made = Head(16, "prototypes", False), truth[rehearsal.shots, None]
    chosen = rehearsal.choose(head, {"good": made, "bad": -made})
    assert chosen.weights["good"] >= 1 and chosen.weights["bad"] == 0
    assert chosen.validation_top1 > rehearsal.choose(head, {}).validation_top1 + 10


def test_a_gain_within_its_noise_gets_no_weight(task, monkeypatch):
    def accuracies(self, head, enrolment, synthetic):
        return 50 + any(enrolment.weights.values()) * (gain + torch.tensor([-3.0, 3]).repeat(15))

    monkeypatch.setattr(Rehearsal, "accuracies", accuracies)
    for gain, used in ((0.5, False), (2, True)):  # noqa: B007 (read by `accuracies`)
        assert bool(task[0].choose(None, {"renders": None}).weights["renders"]) == used


@pytest.mark.parametrize("helps", [True, False])
def test_a_head_counts_only_as_far_as_it_helps_unseen_classes(task, helps):
    rehearsal, truth = task
    head = Head(16, "prototypes", False)
    head.layers.forward = lambda _: truth if helps else 20 * truth.roll(1, dims=0)[torch.randperm(200)]
    assert rehearsal.choose(head, {}).strength == helps
