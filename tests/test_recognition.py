import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from sklearn.linear_model import Ridge
from sklearn.metrics import top_k_accuracy_score
from torch import nn

from pipeline_lib.errors import BowtieError
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.linear import fit_ridge, fit_whitening
from pipeline_lib.recognition.prototypes import Roster, accuracy, one_shot_accuracy
from pipeline_lib.recognition.transformer import feature_after, through, tokenise
from pipeline_lib.reconstruction.patches import to_patches


@pytest.mark.parametrize(
    "backbone", ["test_vit", "test_vit2", "test_resnet", "test_convnext", "test_efficientnet", "test_mambaout"]
)
def test_any_timm_network_gives_its_own_feature_and_trains_its_last_blocks(backbone, rng):
    encoder, images = Encoder(backbone, 64, tuned_blocks=2, feature_width=8).eval(), torch.rand(3, 3, 64, 64)
    assert torch.allclose(encoder.pooled(images), encoder.backbone(images), atol=1e-5)
    assert torch.allclose(encoder(images[1:2]), encoder(images)[1:2], atol=1e-5)
    assert to_patches(encoder.trunk(images)).shape[::3] == (3, encoder.backbone.net.num_features)
    assert encoder.resumable == (backbone == "test_vit") != encoder.trunk(images).requires_grad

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
    birds, cars = torch.randn(2, 1, 64) + 0.5 * torch.randn(2, 300, 64)
    domain = Domain.fit(birds[:100], torch.arange(100) % 10, held_out=birds[100:200])
    assert domain.contains(birds[200:]).float().mean() > 0.75 and not domain.contains(cars).any()


def test_accuracy_agrees_with_scikit_learn(rng):
    scores, labels = torch.randn(200, 9), torch.arange(200) % 9
    for top in (1, 5):
        assert accuracy(scores, labels, top) == pytest.approx(100 * top_k_accuracy_score(labels, scores, k=top))


def test_tasks_divide_each_class_into_support_and_queries(rng):
    labels = torch.tensor([7, 2, 7, 2, 9, 9, 9, 2, 7, 9, 9])
    for support, queries in Roster(labels).tasks(2, 20, rng):
        assert labels[support].tolist() == [[2, 2], [7, 7], [9, 9]]
        assert sorted([*support.flatten().tolist(), *queries.tolist()]) == list(range(11))
