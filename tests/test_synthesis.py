from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.geometry.cameras import angles_to_rotations
from pipeline_lib.geometry.views import Views, random_rotations
from pipeline_lib.pixels import pixel_centres
from pipeline_lib.randomness import seeded, stream
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.synthesis.bowtie import NOISE_WIDTH, Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.generator import Upsampler, rotate_volume
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.synthesis.spectral import Spectral
from pipeline_lib.synthesis.training import BowtieTraining, Objective
from pipeline_lib.training.loop import Step

CPU = torch.device("cpu")


def make_pool(counts, cameras=True):
    rng = stream("pool")
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    rows, features = 100 - torch.arange(len(labels)), F.normalize(torch.randn(len(labels), 8, generator=rng))
    images = torch.randint(256, (101, 3, 32, 32), dtype=torch.uint8, generator=rng)
    views = Views(random_rotations(len(rows), rng), torch.full((len(rows),), cameras))
    renders = Renders(images[rows], images[rows, :1], views.rotations, rows, rows) if cameras else Renders.none(32)
    return Pool(rows, labels, images, images[:, :1], views, features, features.roll(1, 1), renders)


def make_task(params, pool, lambda_id=10, lambda_cat=1, **changes):
    recipe = params.bowtie.model_copy(update=changes)
    with seeded(0):
        bowtie = Bowtie(feature_width=8, width=8, image_px=32, condition=recipe.condition)
        for head in (bowtie.head, bowtie.control):
            head.layers[-1].reset_parameters()
        critic, student = Discriminator("test_resnet", 8, 32, 8, NOISE_WIDTH), Encoder("test_vit", 32, 1, 8)
    objective = Objective(lambda_id, lambda_cat, recipe)
    return BowtieTraining(bowtie, critic, student.requires_grad_(False).forward, pool, objective, params.sizes.bowtie)


def losses_of(task):
    return task(Step(0, stream(0), CPU))


@pytest.mark.parametrize("cameras", [True, False])
def test_which_networks_each_loss_reaches(params, cameras):
    task = make_task(params, make_pool([3, 3, 3], cameras))
    networks = {
        "generator": task.generator,
        "average": task.bowtie.generator,
        "discriminator": task.discriminator,
        "pretrained": task.discriminator.backbone,
        "head": task.bowtie.head,
        "control": task.bowtie.control,
    }
    reached, untrained = {}, {name for name, parameter in task.named_parameters() if parameter.requires_grad}
    for name, loss in losses_of(task).items():
        task.zero_grad()
        loss.backward(retain_graph=True)
        moved = {parameter for parameter in task.parameters() if parameter.grad is not None and parameter.grad.any()}
        reached[name] = {key for key, network in networks.items() if moved & set(network.parameters())}
        untrained -= {key for key, parameter in task.named_parameters() if parameter in moved}
    assert reached == {
        "gan_discriminator": {"discriminator"},
        "gan_generator": {"generator"},
        "identity_encoder": {"discriminator"},
        "identity_generator": {"generator"},
        "categorical": {"generator"},
        "reconstruction": {"generator"} if cameras else set(),
        "recognition": {"head"},
        "control": {"control"},
    }
    assert all(name.endswith("bias") for name in untrained), "a hinge's biases cancel between real and fake"


def test_the_lambdas_scale_their_losses_alone(params):
    pool = make_pool([3, 3, 3])
    plain, scaled = losses_of(make_task(params, pool, 1, 1)), losses_of(make_task(params, pool, 10, 5))
    factors = {"identity_encoder": 10, "identity_generator": 10, "categorical": 5}
    for name, loss in plain.items():
        assert scaled[name].item() == pytest.approx(factors.get(name, 1) * loss.item(), rel=1e-4)


def test_both_feedback_connections_and_the_picks(params):
    pool = make_pool([1, 1, 1])
    before = losses_of(make_task(params, pool))

    def changed_by(task):
        return {name for name, loss in losses_of(task).items() if loss != before[name]}

    other_head, other_generator = make_task(params, pool), make_task(params, pool)
    other_head.bowtie.head.layers[-1].reset_parameters()
    other_generator.generator.to_rgb.reset_parameters()
    assert "reconstruction" in changed_by(other_head), "the head conditions the generator"
    assert changed_by(other_generator) & {"recognition", "control"} == {"recognition"}, "fakes join the support"
    assert changed_by(make_task(params, replace(pool, support_renders=[torch.randn(3, 2, 8)]))) == {"recognition"}


def test_each_switch_cuts_its_own_connection(params):
    pool = make_pool([3, 3, 3])

    def generator_trains_head(**changes):
        task = make_task(params, pool, **changes)
        losses_of(task)["gan_generator"].backward()
        return task.bowtie.head.layers[-1].weight.grad is not None

    def depends_on(change, loss, **changes):
        task = make_task(params, pool, **changes)
        change(task)
        return losses_of(task)[loss] != losses_of(make_task(params, pool, **changes))[loss]

    def new_head(task):
        task.bowtie.head.layers[-1].reset_parameters()

    def new_features(task):
        task.pool = replace(pool, features=-pool.features)

    assert generator_trains_head(shared_head=True) and not generator_trains_head()
    assert not depends_on(new_head, "gan_generator", condition="student")
    assert depends_on(new_features, "gan_generator", condition="student")
    assert not depends_on(new_features, "gan_generator", condition="noise")
    assert not depends_on(lambda task: task.generator.to_rgb.reset_parameters(), "recognition", synthetic_weight=0)
    assert losses_of(make_task(params, pool.restricted(cameras=False, renders=False)))["reconstruction"] == 0


def test_style_mixing_takes_the_volume_from_one_photo_and_the_2d_layers_from_the_other(rng):
    bowtie, (first, second) = Bowtie(feature_width=8, width=8, image_px=128), F.normalize(torch.randn(2, 1, 8), dim=-1)
    view, noise, volumes = random_rotations(1, rng), bowtie.draw_noise(1, rng), []
    bowtie.generator.project.register_forward_hook(lambda _, inputs, output: volumes.append(output))
    plain, mixed, same = (bowtie.imagine(first, view, noise, style) for style in (None, second, first))
    assert plain.shape == (1, 3, 128, 128) and torch.equal(plain, same) and not torch.allclose(plain, mixed)
    assert torch.equal(volumes[0], volumes[1])


def test_a_query_is_in_the_support_only_when_it_is_the_only_photo(rng):
    pool = make_pool([1, 2, 9])
    for _ in range(20):
        episode = pool.episode(5, rng)
        support = [row[row >= 0] for row in episode.support]
        assert [pool.labels[row].tolist() for row in support] == [[0], [1], [2] * 5]
        assert [query in row for query, row in zip(episode.queries, support, strict=True)] == [True, False, False]


def test_a_batch_pairs_each_picture_with_its_own_features(rng):
    pool = make_pool([2, 2, 2])
    batch = pool.batch(pool.episode(5, rng), 3, 8, Step(0, rng, CPU))
    sources = (batch.features @ pool.features.T).argmax(1)
    assert torch.allclose(batch.images.mean((1, 2, 3)), pool.images[pool.rows[sources]].float().mean((1, 2, 3)) / 255)
    flipped = (255 * batch.images).round().ne(pool.images[pool.rows[sources]]).flatten(1).any(1)
    assert 0 < flipped.sum() < 11
    assert torch.equal(batch.rotations[:, 2, 0], pool.views.rotations[sources, 2, 0] * (1 - 2 * flipped))


def test_merged_upsampling_equals_its_two_steps(rng):
    features, layer = torch.randn(2, 5, 4, 4), Upsampler(5, 3)
    expected = F.conv2d(F.interpolate(features, scale_factor=2), layer.weight, padding=1)
    assert torch.allclose(layer(features), expected, atol=1e-4)


def test_spectral_normalisation_agrees_with_the_exact_norm(rng):
    layer, inputs = Spectral(torch.nn.Conv2d(2, 3, 3)), torch.randn(2, 2, 5, 5)
    for _ in range(200):
        found = layer(inputs)
    weight = layer.layer.weight
    expected = F.conv2d(inputs, weight / torch.linalg.matrix_norm(weight.flatten(1), 2), layer.bias)
    assert torch.allclose(found, expected, atol=1e-4)
    assert torch.allclose(*(torch.autograd.grad(x.square().sum(), weight)[0] for x in (found, expected)), atol=1e-2)


def test_a_volume_turns_as_points_do():
    volume = torch.zeros(1, 1, 8, 8, 8)
    volume[0, 0, 2, 3, 6] = 1
    steps = pixel_centres(8)[0, :, 0]
    rotation = angles_to_rotations(torch.tensor([90.0]), 90.0)
    z, y, x = (rotate_volume(volume, rotation)[0, 0] > 0.99).nonzero()[0]
    assert torch.allclose(steps[torch.stack([x, y, z])], rotation[0] @ steps[[6, 3, 2]], atol=1e-5)
