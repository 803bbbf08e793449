"""Class names help as far as they are true, and otherwise cost nothing."""

import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from open_clip.model import _build_text_tower
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.labels import accuracy
from pipeline_lib.core.model import Model
from pipeline_lib.fewshot.learner import Classifier
from pipeline_lib.fewshot.names import NamedClasses, fit_correction, name_fits
from pipeline_lib.fewshot.settings import Metric, Settings
from pipeline_lib.recognition.phrases import phrase_of
from pipeline_lib.recognition.recogniser import Recogniser
from pipeline_lib.recognition.text import encode_names
from tests.test_learner import shots_of


@pytest.fixture
def top1(rng):
    """One-shot accuracy with some names, and the classes whose names count. `top1.truth` are the right names."""
    centres, labels = F.normalize(torch.randn(30, 128)), torch.arange(30).repeat(21)
    features = F.normalize(centres[labels] + 0.2 * torch.randn(len(labels), 128))

    def score(names):
        classifier = Classifier(shots_of(features[:30], labels[:30], names=names), Settings({"x": Metric()}, names="x"))
        named = [label for block in classifier.named for label in block.classes.tolist()]
        return accuracy(classifier.logits({"x": features[30:]}), labels[30:]), named

    score.truth = centres
    return score


def test_true_names_help_and_others_cost_nothing(top1):
    plain, _ = top1(None)
    assert top1(top1.truth)[0] > plain + 30
    for names in (top1.truth.roll(1, 0), 0 * top1.truth, F.normalize(torch.randn(30, 128))):
        assert top1(names) == (plain, [])


def test_names_that_do_not_fit_their_shots_are_passed_over(top1):
    names = top1.truth.clone()
    names[:6], names[6:9] = names[:6].roll(1, 0), 0
    found, named = top1(names)
    assert found > top1(None)[0] + 15 and set(named) >= set(range(9, 30)) and len(named) <= 23


def test_what_names_get_wrong_on_the_shots_is_corrected():
    """The names of classes 0 and 1 say nothing of how their photos differ."""
    photos, labels = torch.eye(8), torch.arange(8)
    names = F.normalize(torch.cat([photos[:2].sum(0).expand(2, -1), photos[2:]]))
    (block,) = NamedClasses.fit(shots_of(photos, labels, names=names), photos, photos)
    assert (block.logits(photos, photos).softmax(1).diagonal() > 0.8).all()


def test_a_photo_that_fits_a_name_better_than_its_shots_do_is_more_familiar():
    axes, settings = torch.eye(16), Settings({"x": Metric()}, names="x")
    shots = shots_of(0.6 * axes[:8] + 0.8 * axes[8:], torch.arange(8), names=axes[:8])
    found = Classifier(shots, settings).familiarities({"x": axes[[0, 8]]})[:, 0]
    assert found.tolist() == pytest.approx([0.6 + 2.5 * (1 - 0.6), 0.8 + 2.5 * (0 - 0.6)])


def test_many_classes_are_named_in_blocks(top1, monkeypatch):
    monkeypatch.setattr("pipeline_lib.fewshot.names._CLASSES_AT_ONCE", 10)
    found, named = top1(top1.truth)
    assert named == list(range(30)) and found > top1(None)[0] + 10


def test_a_name_that_fits_every_photo_does_not_stand_out(rng):
    cosines = torch.randn(6, 6) / 100 + torch.eye(6)
    assert torch.allclose(name_fits(cosines + torch.rand(6) + torch.rand(6, 1)), name_fits(cosines), rtol=1e-3)


def test_the_correction_agrees_with_scikit_learn(rng, monkeypatch):
    monkeypatch.setattr("pipeline_lib.fewshot.names._ITERATIONS", 300)
    features, labels, shares = torch.randn(60, 4).double(), torch.arange(60) % 3, torch.rand(60).double()
    expected = LogisticRegression(C=100, fit_intercept=False, tol=1e-9).fit(features, labels, shares).coef_
    found = fit_correction(torch.zeros(60, 3).double(), features, labels, shares)
    assert np.allclose(found.T, expected, atol=1e-3)
    offset = torch.randn(4, 3).double() / 10
    undone = fit_correction(features @ offset, features, labels, shares) + offset
    assert torch.allclose(undone - undone.mean(1, keepdim=True), found, atol=0.01)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("010.Red_winged_Blackbird", "red winged blackbird"),
        ("n02085620-Chihuahua", "chihuahua"),
        ("GoldenRetriever", "golden retriever"),
        ("Audi A4 2012", "audi a4 2012"),
        ("Forster's Tern", "forsters tern"),
        ("cat", "cat"),
        ("Émeu", "émeu"),
        *((name, "") for name in ("1", "cls_07", "Class12", "B", "class a", "Other", "not_bird", "a-12", "???")),
    ],
)
def test_what_a_name_says(name, phrase):
    assert phrase_of(name) == phrase


@pytest.mark.parametrize("pretrained", [True, False])
def test_only_published_weights_have_a_text_model(tiny_backbones, monkeypatch, pretrained):
    monkeypatch.setattr("pipeline_lib.recognition.recogniser.OPEN_CLIP_TOWERS", ["test_vit"])
    recipe = Recogniser.create(Model(), ["test_vit"], pretrained).recipe
    assert recipe.text_model == ("test_vit" if pretrained else None)


def test_reading_only_the_words_in_use_equals_the_whole_tower(tmp_path, monkeypatch, rng):
    words = ["<pad>", "wren", "unused", "a", "photo", "of", "the", "close", "up", "robin"]
    config = {"context_length": 8, "vocab_size": len(words), "width": 16, "heads": 2, "layers": 1}
    config |= {"no_causal_mask": True, "pool_type": "last"}
    tower = _build_text_tower(4, config).eval()
    save_file({f"text.{key}": x for key, x in tower.state_dict().items()}, tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": {"embed_dim": 4, "text_cfg": config}}))
    vocabulary = {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(words)}, "unk_token": "<pad>"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    monkeypatch.setattr("pipeline_lib.recognition.text.download", lambda _, file: tmp_path / file)

    prompts = torch.tensor([[3, 4, 5, 3, 9, 0, 0, 0], [9, 0, 0, 0, 0, 0, 0, 0], [3, 7, 8, 4, 5, 6, 9, 0]])
    expected = F.normalize(F.normalize(tower(prompts)).sum(0), dim=0)
    assert torch.allclose(encode_names(["wren", "robin"], "any", Compute.pick("float32"))[1], expected, atol=1e-5)
