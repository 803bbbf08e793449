import json
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from sklearn.linear_model import Ridge
from sklearn.metrics import top_k_accuracy_score
from torch import nn

from pipeline_lib.core import hub
from pipeline_lib.core.boxes import Box
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.labels import accuracy
from pipeline_lib.core.linear import fit_ridge, fit_whitening
from pipeline_lib.core.transformer import feature_after, plain_attention, through, tokenise
from pipeline_lib.fewshot.validation import one_shot_accuracy
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.finding import box_around, object_scores
from pipeline_lib.recognition.params import EncoderSize
from pipeline_lib.reconstruction.patches import to_patches


@pytest.mark.parametrize(
    "backbone", ["test_vit", "test_vit2", "test_resnet", "test_convnext", "test_efficientnet", "test_mambaout"]
)
def test_any_timm_network_gives_its_own_feature_and_trains_its_last_blocks(backbone, rng):
    encoder, images = Encoder(backbone, 64, tuned_blocks=2, feature_width=8).eval(), torch.rand(3, 3, 64, 64)
    assert torch.allclose(encoder.pooled(images), encoder.backbone(images), atol=1e-5)
    assert torch.allclose(encoder(images[1:2]), encoder(images)[1:2], atol=1e-5)
    assert to_patches(encoder.trunk(images)).shape[::3] == (3, encoder.backbone.net.num_features)
    assert encoder.has_frozen_trunk == (backbone == "test_vit") != encoder.trunk(images).requires_grad

    encoder.train()(images)[:, 0].sum().backward()
    tuned = [parameter.grad is not None for parameter in encoder.backbone.parameters()]
    assert not tuned[0] and 0 < sum(tuned) < len(tuned)
    norms = [layer for layer in encoder.modules() if isinstance(layer, nn.BatchNorm2d)]
    assert all(bool(layer.num_batches_tracked) == layer.weight.requires_grad for layer in norms)


@pytest.mark.parametrize(("depth", "convolutions"), [(10, 9), (18, 17), (34, 33), (50, 49)])
def test_the_papers_resnets(depth, convolutions):
    encoder = Encoder(f"fbnet/resnet{depth}", 32, "all", 8)
    layers = [x for name, x in encoder.named_modules() if isinstance(x, nn.Conv2d) and "downsample" not in name]
    assert (len(layers), layers[0].kernel_size, layers[0].stride) == (convolutions, (5, 5), (1, 1))
    assert all(parameter.requires_grad for parameter in encoder.parameters())


def test_a_backbone_that_does_not_load_is_an_error():
    with pytest.raises(BowtieError, match="Cannot load the network 'vit_imaginary'"):
        Encoder("vit_imaginary", 32, 1, 8)


@pytest.mark.parametrize("options", [{"qk_norm": True, "reg_tokens": 2, "init_values": 0.5}, {"qkv_bias": False}])
def test_a_transformer_run_block_by_block_agrees_with_timm(options, rng):
    net, images = timm.create_model("test_vit", img_size=48, num_classes=0, **options), torch.rand(2, 3, 48, 48)
    for parameter in net.parameters():
        parameter.data.add_(0.1 * torch.randn_like(parameter))
    assert torch.allclose(feature_after(net, 2, through(net.blocks[:2], tokenise(net, images))), net(images), atol=1e-4)


def test_the_attention_of_a_cpu_agrees_with_a_gpus(rng):
    inputs = torch.randn(3, 2, 4, 9, 8)
    assert torch.allclose(
        plain_attention(*inputs, scale=0.3), F.scaled_dot_product_attention(*inputs, scale=0.3), atol=1e-5
    )
    net = timm.create_model("test_vit").to("meta")
    assert through(net.blocks, torch.empty(2, 5, 64, device="meta")).shape == (2, 5, 64)


@pytest.mark.parametrize(
    ("backbone", "input_px", "complaint"),
    [
        ("test_vit", 70, "it would lose the edge; set input_px to 64 or 80"),
        ("inception_v3", 32, "does not take photos of 32 px"),
    ],
)
def test_an_unsuitable_backbone_is_explained(backbone, input_px, complaint):
    with pytest.raises(BowtieError, match=complaint):
        Encoder.create(EncoderSize(backbone=backbone, input_px=input_px, tuned_blocks=1, from_scratch=False), 8, False)


@pytest.mark.parametrize("name", ["hf-hub:timm/test_vit.r160_in1k", "hf-hub:someone/birds"])
def test_a_network_from_the_hub_says_its_size_and_then_opens_offline(name, tmp_path, monkeypatch, caplog):
    net = timm.create_model("test_vit")
    save_file(net.state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": "test_vit", "num_classes": 1000, "pretrained_cfg": net.pretrained_cfg}
    (tmp_path / "config.json").write_text(json.dumps(config))

    def fetch(repository, file, revision, dry_run=False):
        assert repository == name.removeprefix("hf-hub:") and (
            dry_run or file == "config.json" or "88 MB" in caplog.text
        )
        return SimpleNamespace(file_size=88_000_000 * (file != "config.json")) if dry_run else tmp_path / file

    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *args, **kwargs: None)
    monkeypatch.setattr(hub, "hf_hub_download", fetch)
    Encoder.frozen(name, pretrained=True).save(tmp_path / "saved")
    monkeypatch.setattr(hub, "hf_hub_download", None)
    assert torch.equal(Encoder.load(tmp_path / "saved").backbone.net.cls_token, net.cls_token)


@pytest.mark.parametrize(("rows", "columns", "seed_share"), [((3, 9), (6, 10), 0), ((2, 4), (8, 10), 0.1)])
def test_the_whole_object_is_found_from_saliency_on_a_part(rng, rows, columns, seed_share):
    truth = torch.zeros(12, 12, dtype=torch.long)
    truth[slice(*rows), slice(*columns)] = 1
    saliency = torch.rand(12, 12) / 10 + truth / 20
    saliency[rows[0] : rows[0] + 4] += truth[rows[0] : rows[0] + 4]
    scores = object_scores(torch.randn(2, 32)[truth] + 0.3 * torch.randn(12, 12, 32), saliency, seed_share)
    frame, expected = (
        Box(100, 0, 1300, 600),
        (100 + 100 * columns[0], 50 * rows[0], 100 + 100 * columns[1], 50 * rows[1]),
    )
    assert box_around(scores, saliency, frame) == pytest.approx(expected, abs=26)
    assert box_around(-saliency, saliency, frame) == frame


def test_ridge_agrees_with_scikit_learn(rng):
    inputs, targets, layer = torch.randn(50, 6) + 2, torch.randn(50, 3), nn.Linear(6, 3)
    fit_ridge(layer, inputs, targets, penalty=0.5)
    reference = Ridge(alpha=0.5 * 49 * inputs.var(0).mean().item()).fit(inputs, targets)
    assert np.allclose(layer(inputs).detach(), reference.predict(inputs), atol=1e-5)


def test_whitening_discounts_what_varies_within_classes(rng):
    labels = 3 * torch.arange(20).repeat(30)
    features = torch.randn(60, 40)[labels] + 0.3 * torch.randn(600, 40)
    features[:, :2] += 8 * torch.randn(600, 2)
    layer = nn.Linear(40, 16)
    fit_whitening(layer, features, labels)
    assert one_shot_accuracy(F.normalize(features), labels) < 50
    assert one_shot_accuracy(F.normalize(layer(features)), labels) > 90


def test_a_domain_holds_unseen_classes_of_its_kind_and_no_other_kind(rng):
    birds, cars = torch.randn(2, 900, 6) @ torch.randn(2, 6, 64) + 0.3 * torch.randn(2, 900, 64)
    domain = Domain.fit(birds[:100], torch.arange(100) % 10, held_out=birds[100:500])
    assert (domain.typicality(birds[500:]) > 0).float().mean() > 0.99 and (domain.typicality(cars) < 0).all()


def test_accuracy_agrees_with_scikit_learn(rng):
    scores, labels = torch.randn(200, 9), torch.arange(200) % 9
    for top in (1, 5):
        assert accuracy(scores, labels, top) == pytest.approx(100 * top_k_accuracy_score(labels, scores, k=top))
