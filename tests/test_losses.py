"""Each loss on a case that is small enough to work out by hand."""

from math import exp, log, sqrt

import pytest
import torch
from torch import tensor

from pipeline_lib.recognition.losses import cosine_classifier_loss, distillation_loss
from pipeline_lib.reconstruction import losses as mesh
from pipeline_lib.selection.losses import class_loss
from pipeline_lib.synthesis import losses as bowtie


def equals(found, expected):
    assert found.tolist() == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_distillation():
    equals(distillation_loss(tensor([[1.0, 0], [0, 1]]), tensor([[0.0, 1], [0, 3]])), (2 + 4) / 2)


def test_the_cosine_classifier_ignores_the_length_of_its_weights():
    found = cosine_classifier_loss(tensor([[0.6, 0.8]]), tensor([[5.0, 0], [0, 0.1]]), tensor([0]))
    equals(found, log(1 + exp(16 * (0.8 - 0.6))))


def test_the_ranking_classifier():
    logits = tensor([[3.0, 1]]).log()
    equals(class_loss(logits, tensor([0])), -log(0.75))
    equals(class_loss(logits, tensor([0]), smoothing=0.2), -0.9 * log(0.75) - 0.1 * log(0.25))


def test_the_hinges():
    real, fake = [tensor([2.0, 0.5]), tensor([-1.0])], [tensor([-3.0, 0]), tensor([0.25])]
    equals(bowtie.discriminator_loss(real, fake), (0.5 / 2 + 1 / 2) + (2 + 1.25))
    equals(bowtie.generator_loss(fake), 1.5 - 0.25)


def test_identity():
    equals(bowtie.latent_loss(tensor([[1.0, 3]]), tensor([[2.0]]), tensor([[0.0, 0]]), tensor([[4.0]])), 5 + 4 / 4)
    rotations, true = torch.stack([torch.eye(3), -torch.eye(3)]), torch.eye(3).expand(2, 3, 3)
    equals(bowtie.view_loss(rotations, true), 12 / 18)
    equals(bowtie.view_loss(rotations, true, tensor([False, True])), 12 / 9)
    equals(bowtie.view_loss(rotations, true, tensor([False, False])), 0)


def test_recognition():
    equals(bowtie.recognition_loss(tensor([[1.0, 3], [4, 1]]).log(), tensor([0, 0])), (log(4) + log(1.25)) / 2)


def test_reconstruction_weighs_the_object_and_skips_unknown_views():
    target = tensor([[0.0, 2], [0, 2]]).expand(2, 1, 2, 2)  # its variance is 8 / 7
    made, masks = target + tensor([[1.0, 0], [0, 3]]), tensor([[1.0, 0], [0, 0]]).expand(2, 1, 2, 2)
    made[1] = 99
    expected = (1.2 * 1 + 0.2 * 9) / 4 * 7 / 8
    equals(bowtie.reconstruction_loss([made, made], [target, target], masks, tensor([True, False])), 2 * expected)


def test_keypoints():
    points = tensor([[[3.0, 4], [0, 1]]])
    equals(mesh.keypoint_loss(points, 0 * points, tensor([[1.0, 0.25]])), [(5 + 0.25) / 1.25])


def test_camera():
    equals(mesh.camera_loss(torch.eye(3)[None], torch.eye(3).flip(0)[None]), [4 / 9])


def test_mask():
    equals(mesh.mask_loss(tensor([[[0.5, 1], [0, 0]]]), tensor([[[1.0, 1], [1, 0]]])), [(0.25 + 1) / 4])


def test_the_outline_loss_draws_points_along_their_moves():
    points, weights = torch.zeros(1, 3, 2, requires_grad=True), tensor([[[2.0], [1], [0]]])
    loss = mesh.outline_loss(points, weights * tensor([[[3.0, 4], [0, -2], [9, 9]]]), weights)
    equals(loss, [(2 * 5 + 2) / 3])
    equals(torch.autograd.grad(loss, points)[0].flatten(), [-0.4, -1.6 / 3, 0, 1 / 3, 0, 0])


def test_visibility():
    facing, visible = tensor([[-0.5, 0.5, 0.25, -1.0, 0.9]]), tensor([[1.0, 1, 0, 0, 0]])
    equals(mesh.visibility_loss(facing, visible, tensor([True] * 4 + [False])), [(0.5 + 0.25) / 5])


def test_folds():
    normals = tensor([[[2.0, 0, 0], [0, 3, 0], [-1, 0, 0]]])
    equals(mesh.fold_loss(normals, tensor([[0, 1], [0, 2], [0, 0]])), [(1 + 4 + 0) / 3])


def test_a_flat_shape_is_further_from_round_than_a_wide_one():
    outline = tensor([[[0.0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]]])
    equals(mesh.roundness_loss(tensor([[[0.25, 0, 0], [0.3, 0.6, 0]]]), outline), [(0.75 + 0.5) / 2])
    equals(mesh.roundness_loss(tensor([[[1.5, 0, 0], [0.9, 0.6, 0]]]), outline), [0.3 * (0.5 + 0.1) / 2])


def test_completion():
    charts = tensor([[[[0.5, 1.0]], [[0.0, 1.0]]]])
    equals(mesh.completion_loss(charts, 0 * charts + 0.25, tensor([[[[1.0, 0]]]])), [(0.25 + 0.25) / 4])


def test_the_priors():
    vertices = tensor([[[3.0, 4, 0], [0, 0, 1]]])
    equals(mesh.deformation_loss(vertices + 1, torch.ones(2, 3)), [3])
    equals(mesh.smoothness_loss(vertices), [sqrt(26 / 2)])
    equals(mesh.assignment_loss(tensor([[0.0, 0, 0, 0], [50, 0, 0, 0]])), log(4) / 2)
