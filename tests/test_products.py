"""Quick kernels give what the plain ones do."""

import copy
import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.layers import AdaIN
from pipeline_lib.core.products import WideLinear, quantise
from pipeline_lib.recognition.encoder import Encoder
from tests.project import ROOT


def outputs_and_gradients(layer, inputs, weights):
    outputs = layer(inputs.requires_grad_())
    learning = [x for x in layer.parameters() if x.requires_grad]
    return [outputs, *torch.autograd.grad((outputs * weights).sum(), [inputs, *learning])]


def test_each_row_is_rounded_to_the_nearest_of_its_own_levels():
    values, scales = quantise(torch.tensor([[-254.0, 3.2, 2.8], [0.5, -0.1, 0.0], [0.0, 0.0, 0.0]]))
    assert values.tolist() == [[-127, 2, 1], [127, -25, 0], [0, 0, 0]]
    assert scales[:2, 0].tolist() == pytest.approx([2, 0.5 / 127])


@pytest.mark.parametrize("bias", [True, False])
def test_a_wide_layer_is_a_linear_one(rng, bias):
    plain, inputs, weights = nn.Linear(64, 48, bias), torch.randn(3, 5, 64), torch.randn(3, 5, 48)
    expected = outputs_and_gradients(plain, inputs, weights)
    torch.testing.assert_close(outputs_and_gradients(WideLinear(plain), inputs, weights), expected)


@pytest.mark.parametrize("bias", [True, False])
def test_in_8_bits_a_huge_token_or_a_huge_weight_costs_the_others_nothing(rng, bias):
    plain, inputs, weights = nn.Linear(64, 48, bias).requires_grad_(False), torch.randn(3, 5, 64), torch.randn(3, 5, 48)
    inputs[0, 0] *= 1000
    plain.weight[0] *= 1000
    weights[..., 0] = 0
    rounded = WideLinear(copy.deepcopy(plain))
    rounded.quantise()
    found, expected = (outputs_and_gradients(layer, inputs, weights) for layer in (rounded, plain))
    for ours, exact in zip(found, expected, strict=True):
        errors = (ours - exact)[..., 1:].norm(dim=-1) / exact[..., 1:].norm(dim=-1)
        assert errors.min() > 0 and errors.max() < 0.02


def test_an_encoder_in_8_bits_keeps_its_features(rng):
    encoder, photos = Encoder("test_vit", 64), torch.randint(256, (6, 3, 1, 1), dtype=torch.uint8).expand(6, 3, 64, 64)
    for parameter in encoder.backbone.net.blocks.parameters():
        nn.init.normal_(parameter, std=0.1)
    exact, quick = Compute(torch.device("cpu"), False), Compute(torch.device("cpu"), False, int8=True)
    expected, found = (x.map(x.for_inference(copy.deepcopy(encoder)).pool, photos) for x in (exact, quick))
    assert not torch.equal(found, expected)
    assert F.cosine_similarity(found - expected.mean(0), expected - expected.mean(0)).min() > 0.99


@pytest.mark.parametrize(
    ("has", "precision", "expected"),
    [
        (["avx512_vnni", "avx512_bf16"], "auto", (True, True)),
        (["avx512_vnni"], "auto", (False, True)),
        (["avx_vnni"], "auto", (False, False)),
        (["avx512_vnni", "avx512_bf16", "amx_bf16"], "auto", (True, False)),
        (["avx512_vnni", "avx512_bf16"], "bfloat16", (True, False)),
        (["avx512_vnni", "avx512_bf16"], "float32", (False, False)),
    ],
)
def test_only_auto_takes_8_bits_and_only_where_they_are_quick(monkeypatch, has, precision, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(has, True))
    compute = Compute.pick(precision, "cpu")
    assert (compute.bfloat16, compute.int8) == expected and not compute.exact().int8


@pytest.mark.parametrize(
    ("given", "spins"), [({}, "1500"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "None")]
)
def test_a_stage_limits_spinning_before_torch_loads_unless_the_user_has_chosen(given, spins):
    script = "import os, sys, stages; print(os.environ.get('GOMP_SPINCOUNT'), 'torch' in sys.modules)"
    others = {key: x for key, x in os.environ.items() if key not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    said = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=others | given, text=True)
    assert said.split() == [spins, "False"]


@pytest.mark.parametrize("space", [(5, 6), (3, 4, 5)])
def test_adain_is_instance_normalisation_with_the_styles_scale_and_shift(rng, space):
    layer, features, style = AdaIN(7, 8), 3 + 2 * torch.randn(2, 8, *space), torch.randn(2, 7)
    scale, shift = layer.affine(style).view(2, -1, *[1] * len(space)).chunk(2, dim=1)
    expected = F.leaky_relu((1 + scale) * F.instance_norm(features) + shift, 0.2)
    torch.testing.assert_close(layer(features, style), expected)
