"""The one learner: its rules, synthetic support, whitening, specialists and the gate."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge

from pipeline_lib.core.labels import accuracy
from pipeline_lib.fewshot.learner import Classifier, classify, rerank
from pipeline_lib.fewshot.settings import Metric, Settings
from pipeline_lib.fewshot.support import Shots, stack
from pipeline_lib.synthesis.head import Head, HeadSettings

SCALE = 16


def unit(*shape):
    return F.normalize(torch.randn(shape), dim=-1)


def shots_of(features, labels, **more):
    features = features if isinstance(features, dict) else {"x": features}
    return Shots(features, labels, int(labels.max()) + 1, more.pop("shares", torch.ones(len(labels))), **more)


def similarities(features, labels, queries, metric, **settings):
    return Classifier(shots_of(features, labels), Settings({"x": metric}, **settings)).similarities({"x": queries})


def test_each_rule_agrees_with_its_definition(rng):
    queries, real = unit(7, 8), unit(4, 3, 8)
    distances = torch.cdist(queries, F.normalize(real.mean(1))).square()
    assert torch.allclose(classify(queries, real).softmax(1), (-SCALE / 2 * distances).softmax(1), atol=1e-5)
    attention = (SCALE * queries @ real.flatten(0, 1).T).softmax(1).view(7, 4, 3).sum(2)
    assert torch.allclose(classify(queries, real, Metric(rule="neighbours")).softmax(1), attention, atol=1e-5)
    layer = Ridge(alpha=0.5 * 3, fit_intercept=False).fit(real.flatten(0, 1), np.eye(4).repeat(3, axis=0))
    assert np.allclose(classify(queries, real, Metric(rule="linear")) / SCALE, layer.predict(queries), atol=1e-5)


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize("rule", ["prototypes", "neighbours", "linear"])
def test_scores_ignore_padding_and_other_queries(rule, context, rng):
    head, queries, real = Head(8, rule, context), unit(7, 8), unit(4, 3, 8)
    for parameter in head.parameters():
        parameter.data.normal_(0, 0.2)
    scores = head.logits(queries, real, {}, HeadSettings())
    assert torch.allclose(
        head.logits(queries[2:3], F.pad(real, (0, 0, 0, 2)), {}, HeadSettings()), scores[2:3], atol=1e-3
    )
    untrained = Head(8, rule, context).logits(queries, real, {}, HeadSettings())
    assert torch.allclose(head.logits(queries, real, {}, HeadSettings(strength=0)), untrained, atol=1e-3)
    assert not torch.allclose(scores, untrained, atol=0.1)


def test_tasks_side_by_side_equal_tasks_one_by_one(rng):
    queries, real, made = unit(7, 8), unit(3, 4, 2, 8), unit(3, 4, 5, 8)
    metric = Metric(centring=0.8, whitening=0.2, synthetic={"made": 0.5})
    alone = torch.stack([classify(queries, x, metric, {"made": y}) for x, y in zip(real, made, strict=True)])
    assert torch.allclose(classify(queries, real, metric, {"made": made}), alone, atol=1e-4)


def test_synthetic_features_count_by_their_weight_and_not_by_what_they_share(rng):
    real, made = unit(2, 6, 1, 8)

    def prototypes(synthetic, weight, centring=1.0):
        metric = Metric(synthetic={"made": weight}, synthetic_centring=centring)
        return classify(torch.eye(8), real, metric, {"made": synthetic}).T / SCALE

    assert torch.allclose(prototypes(made, 0), real[:, 0], atol=1e-6)
    assert torch.allclose(prototypes(made, 0.3, centring=0), F.normalize((real + 0.3 * made)[:, 0]), atol=1e-6)
    assert torch.allclose(
        prototypes(made[:1].expand(6, -1, -1), 1), F.normalize((real + real.mean(0))[:, 0]), atol=1e-6
    )
    some = prototypes(stack(unit(3, 8), torch.tensor([2, 0, 2]), 6), 1)
    assert torch.isclose(some, real[:, 0], atol=1e-6).all(1).tolist() == [False, True, False, True, True, True]


def test_centring_and_whitening_agree_with_a_slow_implementation(rng):
    features, labels, queries = unit(12, 20), torch.arange(4).repeat(3), unit(5, 20)
    shots, asked = (F.normalize(x - 0.8 * 4 / 5 * features.mean(0)) for x in (features, queries))
    means = shots.view(3, 4, 20).mean(0)
    values, vectors = torch.linalg.eigh((shots - means[labels]).T @ (shots - means[labels]))
    whiten = vectors / (values + 0.2 + 0.4 * values.mean()).sqrt()
    expected = F.normalize(asked @ whiten) @ F.normalize(means @ whiten).T
    assert torch.allclose(
        similarities(features, labels, queries, Metric(centring=0.8, whitening=0.2)), expected, atol=1e-4
    )


def test_an_embedding_in_which_classes_bunch_counts_for_less(rng):
    """One embedding shows the class. The other shows which of two poses a photo has, and else only noise."""
    labels, centres, poses = torch.arange(40), unit(40, 64), unit(2, 64)

    def photos():
        posed = poses[torch.randint(2, (40,))]
        return {"class": F.normalize(centres + unit(40, 64)), "pose": F.normalize(posed + unit(40, 64))}

    shots = photos()
    classifier = Classifier(shots_of(shots, labels), Settings(dict.fromkeys(shots, Metric(0.5))))
    merits = [((x @ x.T)[~torch.eye(40, dtype=torch.bool)].var(correction=0) + 0.3 / 40) ** -2 for x in shots.values()]
    assert [*classifier.weights.values()] == pytest.approx([float(x / sum(merits)) for x in merits], rel=1e-3)
    assert accuracy(classifier.logits(photos()), labels) > 85


def test_near_copies_count_as_one_photo(rng):
    features, labels, queries = unit(6, 20), torch.arange(3).repeat(2), {"x": unit(5, 20)}
    settings = Settings({"x": Metric(centring=0.8, whitening=0.2)}, likeness=0.6)
    rows, shares = torch.tensor([0, 0, 0, 0, 1, 2, 3, 4, 5]), torch.tensor([0.25] * 4 + [1] * 5)
    once, often = shots_of(features, labels), shots_of(features[rows], labels[rows], shares=shares)
    assert torch.allclose(*(Classifier(x, settings).logits(queries) for x in (once, often)), atol=1e-4)


def test_a_class_does_not_win_by_having_more_photos(rng):
    def photos(count):
        return F.normalize(0.6**0.5 * shared + 0.4**0.5 * torch.randn(count, 400))

    shared, labels = torch.randn(400), torch.cat([torch.arange(20), torch.arange(20, 40).repeat(5)])
    single, stocked = similarities(photos(len(labels)), labels, photos(50), Metric(), likeness=0.6).chunk(2, dim=1)
    assert single.mean().item() == pytest.approx(stocked.mean().item(), rel=0.02)


def test_a_catch_all_class_keeps_each_of_its_looks(rng):
    """Class 3 has nine looks, and every query somewhat resembles class 0."""
    looks, labels = torch.eye(12), torch.arange(12).clamp(max=3)
    queries = F.normalize(looks + 0.5 * looks[0])
    right = [accuracy(similarities(looks, labels, queries, Metric(nearest=x)), labels) for x in (False, True)]
    assert right == [25, 100]


def test_reranking_keeps_what_the_other_classes_had(rng):
    before, among, classes = torch.rand(5, 6), torch.rand(5, 3), torch.tensor([0, 2, 5])
    old, new = (20 * before).softmax(1), (20 * rerank(before, classes, among)).softmax(1)
    assert torch.allclose(new[:, [1, 3, 4]], old[:, [1, 3, 4]], atol=1e-5)
    assert torch.allclose(F.normalize(new[:, classes], p=1, eps=0), (20 * among).softmax(1), atol=1e-4)


def test_a_specialist_counts_only_for_classes_of_its_own_kind(rng):
    """Birds are 0 to 4, which the teacher tells apart. To it, the cats all look like bird 0."""
    labels, is_bird = torch.arange(10), torch.arange(10) < 5
    general = F.normalize(torch.where(is_bird[:, None], unit(1, 32), unit(10, 32)))
    teacher = torch.where(is_bird[:, None], birds := unit(10, 32), birds[:1])
    shots, queries = (
        {k: F.normalize(x + 0.03 * torch.randn(10, 32)) for k, x in (("g", general), ("t", teacher))} for _ in range(2)
    )
    settings = Settings({"g": Metric(), "t": Metric(0.8, specialist=True)})
    both = Classifier(shots_of(shots, labels, typicality=is_bird.float() - 0.5), settings).logits(queries)
    alone = Classifier(shots_of(shots, labels), Settings({"g": Metric()})).logits(queries)
    assert accuracy(both, labels) == 100 > accuracy(alone, labels) and torch.equal(both[:, 5:], alone[:, 5:])


def test_the_gate_answers_alone_only_if_it_is_sure_and_finds_the_photo_familiar():
    shots = shots_of({"small": torch.eye(4)[:3], "large": torch.eye(4)[[1, 2, 0]]}, torch.arange(3))
    gate = Settings({"small": Metric()}, unknown_below=0.5)
    settings = Settings({"small": Metric(0.1), "large": Metric(0.9)}, gate=gate, gate_margin=0.25)
    small = F.normalize(torch.tensor([[1, 0.6, 0, 0], [1, 0.8, 0, 0], [1, 0, 0, 2]]))
    answers = Classifier(shots, settings).answer({"small": small, "large": torch.eye(4)[[0, 0, 0]]})
    assert answers.early.tolist() == [True, False, False] and answers.logits.argmax(1).tolist() == [0, 2, 2]
    assert Classifier(shots, settings).answer({"small": small[:1]}).early, "the large network is never asked"
    assert (
        not Classifier(shots, replace(settings, unknown_below=0.9)).answer({"small": small, "large": small}).early.any()
    )


def test_familiarity_starts_at_the_cosine_of_unrelated_photos():
    settings = Settings({"x": Metric(unrelated=0.6, centring=0.8)})
    found = Classifier(shots_of(torch.eye(2), torch.arange(2)), settings).familiarities(
        {"x": torch.tensor([[0.6, 0.8]])}
    )
    assert found[0].tolist() == pytest.approx([0, 0.5], abs=1e-6)
