from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.core.labels import accuracy
from pipeline_lib.fewshot import calibration
from pipeline_lib.fewshot.calibration import best_temperature, best_threshold
from pipeline_lib.fewshot.learner import Classifier
from pipeline_lib.fewshot.settings import Metric, Settings
from tests.test_learner import shots_of

DEFAULTS = Settings({"x": Metric(centring=0.8, whitening=0.2, nearest=True)}, 17, unknown_below=0.05, likeness=0.6)


def calibrate(features, labels, copies=None, defaults=DEFAULTS):
    copies = torch.arange(len(labels)) if copies is None else copies
    shots = shots_of(
        features if isinstance(features, dict) else F.normalize(features), labels, shares=1 / copies.bincount()[copies]
    )
    return *calibration.calibrate(shots, shots.features, copies, defaults), shots


def test_leaving_out_leaks_nothing(rng):
    """Labels that mean nothing cannot be guessed, though a metric fitted to all photos would fit them."""
    tested = calibrate(torch.randn(200, 300), torch.arange(200) % 20)[1]
    assert tested.tested == 200 and tested.top1 < 12


def test_near_copies_are_left_out_together(rng):
    copies = torch.arange(40).repeat(3)
    features = torch.randn(40, 300)[copies] + 0.05 * torch.randn(120, 300)
    assert calibrate(features, copies % 20)[1].top1 == 100, "as it would be, were they not known"
    tested = calibrate(features, copies % 20, copies)[1]
    assert tested.tested == 40 and tested.top1 < 20
    assert calibrate(features, copies, copies)[1] is None


def test_the_work_is_bounded(rng, monkeypatch):
    monkeypatch.setattr(calibration, "MAX_QUERIES", 30)
    assert calibrate(torch.randn(200, 16), torch.arange(200) % 20)[1].tested == 30


def test_scores_and_flags_hold_on_new_photos(rng):
    labels, centres = torch.arange(60).repeat(25), torch.randn(60, 64) + torch.randn(64)
    features, is_known = F.normalize(centres[labels] + 1.4 * torch.randn(1500, 64)), labels < 30
    enrolled, asked = is_known & (torch.arange(1500) < 480), torch.arange(1500) >= 480
    settings, tested, shots = calibrate(features[enrolled], labels[enrolled], defaults=replace(DEFAULTS, temperature=8))
    answers = Classifier(shots, settings).answer({"x": features[asked]})
    known, flagged = is_known[asked], answers.familiarity < settings.unknown_below
    top1 = accuracy(answers.logits[known], labels[asked][known])
    assert 100 * answers.logits[known].softmax(1).amax(1).mean() == pytest.approx(top1, abs=4)
    assert tested.top1 == pytest.approx(top1, abs=6)
    assert 0.03 < flagged[known].float().mean() < 0.12 and flagged[~known].float().mean() > 0.3


def test_classes_that_look_alike_raise_the_threshold_at_one_shot(rng):
    distinct = torch.randn(8, 4000)
    assert calibrate(distinct, torch.arange(8))[0] == DEFAULTS
    assert calibrate(distinct + 2 * torch.randn(4000), torch.arange(8))[0].unknown_below == pytest.approx(0.8, abs=0.02)


def test_leave_one_out_goes_through_the_gate(rng):
    """The small embedding is sure and wrong, and the large one right."""
    labels = torch.arange(10).repeat(2)
    small, large = torch.eye(10)[torch.cat([labels[:10], labels[:10].roll(1)])], torch.eye(10)[labels]
    both = Settings({"small": Metric(0.1), "large": Metric(0.9)})
    gated = replace(both, gate=Settings({"small": Metric()}), gate_margin=0.25)
    features = {"small": small, "large": large}
    assert [calibrate(features, labels, defaults=x)[1].top1 for x in (both, gated)] == [100, 0]


def test_the_temperature_that_made_the_labels_is_found(rng):
    similarities = torch.rand(4000, 5) / 4
    labels = torch.multinomial((12 * similarities).softmax(1), 1)[:, 0]
    assert best_temperature(similarities, labels, prior=30) == pytest.approx(12, rel=0.1)
    assert best_temperature(similarities[:0], labels[:0], prior=30) == pytest.approx(30)


def test_the_threshold_lies_between_the_two_unless_that_flags_too_many():
    known = torch.linspace(0.6, 0.98, 39)
    assert best_threshold(known, known - 0.58, 0.1) == pytest.approx(0.5, abs=0.01)
    assert best_threshold(known, torch.full((39,), 0.9), 0.1) <= 0.63
    assert best_threshold(known, torch.full((39,), 0.625), 0.1) == pytest.approx(0.628, abs=0.004)


def test_a_gate_whose_embedding_counts_for_little_must_be_surer():
    def margin(weight):
        metrics, gate = {"small": Metric(weight), "large": Metric(1 - weight)}, Settings({"small": Metric()})
        defaults = Settings(metrics, gate=gate, gate_margin=0.2)
        return calibrate(dict.fromkeys(metrics, torch.eye(6)), torch.arange(6), defaults=defaults)[0].gate_margin

    assert [margin(weight) for weight in (0.5, 0.25, 0.125)] == pytest.approx([0.1, 0.1, 0.2])
