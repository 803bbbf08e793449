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
from pipeline_lib.synthesis.enrolment import choose_strength, choose_weights
from pipeline_lib.synthesis.generator import rotate_volume
from pipeline_lib.synthesis.pool import Pool
from pipeline_lib.synthesis.training import BowtieTraining, Objective
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Step

CPU = torch.device("cpu")


def make_pool(counts, cameras=True):
    rng = stream("pool")
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    rows, features = 100 - torch.arange(len(labels)), F.normalize(torch.randn(len(labels), 8, generator=rng))
    images = torch.randint(256, (len(rows), 3, 32, 32), dtype=torch.uint8, generator=rng)
    views = Views(random_rotations(len(rows), rng), torch.full((len(rows),), cameras))
    renders = Renders(images, images[:, :1], views.rotations, rows, rows) if cameras else Renders.none(32)
    return Pool(rows, labels, images, images[:, :1], views, features, features.roll(1, 1), renders)


def make_task(params, pool, lambda_id=10, lambda_cat=1):
    with seeded(0):
        bowtie = Bowtie(feature_width=8, width=8, image_px=32)
        for head in (bowtie.head, bowtie.control):
            head.layers[-1].reset_parameters()
        networks = bowtie, Discriminator("test_resnet", 8, 32, 8, NOISE_WIDTH), Encoder("test_vit", 32, 1, 8)
    return BowtieTraining(*networks, pool, Objective(lambda_id, lambda_cat, params.bowtie), params.sizes.bowtie)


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
        "student": task.student,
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


def test_a_query_is_in_the_support_only_when_it_is_the_only_photo(rng):
    pool = make_pool([1, 2, 9])
    for _ in range(20):
        episode = pool.episode(5, rng)
        support = [row[row >= 0] for row in episode.support]
        assert [pool.labels[row].tolist() for row in support] == [[0], [1], [2] * 5]
        assert [query in row for query, row in zip(episode.queries, support, strict=True)] == [True, False, False]


def test_a_batch_pairs_each_picture_with_its_own_features(rng):
    pool = make_pool([2, 2, 2])
    batch = pool.batch(pool.episode(5, rng), 3, 8, rng, CPU)
    sources = (batch.features @ pool.features.T).argmax(1)
    assert torch.allclose(batch.images.mean((1, 2, 3)), pool.images[sources].float().mean((1, 2, 3)) / 255)
    flipped = (255 * batch.images).round().ne(pool.images[sources]).flatten(1).any(1)
    assert 0 < flipped.sum() < 11
    assert torch.equal(batch.rotations[:, 2, 0], pool.views.rotations[sources, 2, 0] * (1 - 2 * flipped))


def test_a_volume_turns_as_points_do():
    volume = torch.zeros(1, 1, 8, 8, 8)
    volume[0, 0, 2, 3, 6] = 1
    steps = pixel_centres(8)[0, :, 0]
    rotation = angles_to_rotations(torch.tensor([90.0]), 90.0)
    z, y, x = (rotate_volume(volume, rotation)[0, 0] > 0.99).nonzero()[0]
    assert torch.allclose(steps[torch.stack([x, y, z])], rotation[0] @ steps[[6, 3, 2]], atol=1e-5)


def test_a_head_counts_only_as_far_as_it_helps_unseen_classes(rng):
    labels, compute = torch.arange(10).repeat(20), Compute.pick("float32")
    clean = F.normalize(torch.randn(10, 16))[labels]
    features = F.normalize(clean + 0.3 * torch.randn(200, 16))
    assert choose_strength(lambda _: clean, features, labels, compute) >= 0.5
    assert choose_strength(lambda x: x.roll(1, dims=0), clean, labels, compute) == 0


def test_useful_synthetic_images_get_weight_and_misleading_ones_none(rng):
    labels, centres = torch.arange(10).repeat(20), torch.randn(10, 16)
    real = F.normalize(centres[labels] + torch.randn(200, 16))
    useful = choose_weights(real, {"generated": centres[labels, None]}, labels, 1, 20, rng)
    assert useful.weights == {"generated": 1.0} and useful.validation_gain > 10
    assert choose_weights(real, {"generated": -centres[labels, None]}, labels, 1, 20, rng) == ({"generated": 0.0}, 0)
