"""A bowtie step, beside the same networks and losses built from torch's and timm's usual layers.

Both make the same passes, so the peer too shares one generator pass between all losses. Neither has 8-bit products.
"""

import copy
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from benchmarks.peers.race import COMPUTE, PARAMS, Row, race
from pipeline_lib.core.layers import AdaIN, Upsampler
from pipeline_lib.core.products import WideLinear
from pipeline_lib.core.randomness import stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.synthesis.spectral import Spectral
from pipeline_lib.training.loop import Step, Task, Trainer
from stages._shared.stage import DATA, Stage
from stages.bowtie import base_task

STEPS = 6


class PlainAdaIN(nn.Module):
    def __init__(self, affine: nn.Linear) -> None:
        super().__init__()
        self.affine = affine

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        scale, shift = self.affine(style).view(len(style), -1, *[1] * (features.dim() - 2)).chunk(2, dim=1)
        return F.leaky_relu((1 + scale) * F.instance_norm(features) + shift, 0.2)


def plain(module: nn.Module) -> nn.Module:
    match module:
        case AdaIN():
            return PlainAdaIN(module.affine)
        case Upsampler():
            convolution = nn.Conv2d(module.in_channels, module.out_channels, 3, padding=1, bias=False)
            return nn.Sequential(nn.Upsample(scale_factor=2), convolution)
        case WideLinear():
            usual = nn.Linear(module.in_features, module.out_features)
            usual.weight, usual.bias = module.weight, module.bias
            return usual
        case Spectral():
            module.layer.bias = module.bias
            return spectral_norm(module.layer)
    for name, child in list(module.named_children()):
        module.add_module(name, plain(child))
    return module


def train(task: Task, optimizer: torch.optim.Optimizer, held: dict) -> None:
    for number in range(STEPS):
        Trainer(COMPUTE, 0, DATA).update(task, task, optimizer, Step(number, stream(number), COMPUTE.device, held))


def main() -> list[Row]:
    stage = Stage("bowtie", PARAMS, DATA, fingerprint=None)
    ours, theirs = (base_task(stage, replace(COMPUTE, int8=False)).to(COMPUTE.device) for _ in range(2))
    student = plain(Encoder.load(DATA / "student/student.safetensors")).requires_grad_(False).to(COMPUTE.device)
    theirs.student = lambda images: student.embed(student.backbone(images))
    theirs.bowtie.generator = copy.deepcopy(plain(theirs.generator)).requires_grad_(False)
    plain(theirs.discriminator)
    usual = torch.optim.Adam(theirs.to(COMPUTE.device).parameter_groups(), 1e-3)
    our_steps, their_steps = partial(train, ours, ours.optimizer(1e-3), {}), partial(train, theirs, usual, {})
    return [race("Steps of `bowtie`", STEPS, our_steps, "plain layers", their_steps)]
