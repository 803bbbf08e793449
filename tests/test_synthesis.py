from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.core.layers import Upsampler
from pipeline_lib.core.pixels import pixel_centres
from pipeline_lib.core.randomness import seeded, stream
from pipeline_lib.geometry.cameras import angles_to_rotations
from pipeline_lib.geometry.views import Views, random_rotations
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.synthesis.batches import TrainingSet
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.discriminator import Discriminator
from pipeline_lib.synthesis.hologan import rotate_volume
from pipeline_lib.synthesis.params import BOWTIE_SIZE, METHOD
from pipeline_lib.synthesis.spectral import Spectral
from pipeline_lib.synthesis.training import BowtieTraining, Objective
from pipeline_lib.training.loop import Step

CPU = torch.device("cpu")


def make_training_set(counts, cameras=True):
    rng = stream("data")
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    rows, features = 100 - torch.arange(len(labels)), F.normalize(torch.randn(len(labels), 8, generator=rng))
    images = torch.randint(256, (101, 3, 32, 32), dtype=torch.uint8, generator=rng)
    views = Views(random_rotations(len(rows), rng), torch.full((len(rows),), cameras))
    guides = images[rows].repeat(1, 4, 1, 1)[:, :10]
    renders = Renders(guides, views.rotations, rows, rows) if cameras else Renders.none(32)
    own_views = renders[torch.randperm(len(renders), generator=rng)]
    return TrainingSet(rows, labels, images, images[:, :1], views, features, features.roll(1, 1), renders, own_views)


def make_task(params, data, lambda_id=10, lambda_cat=1, **changes):
    recipe = params[METHOD].model_copy(update=changes)
    with seeded(0):
        bowtie = Bowtie(
            8, 8, 32, recipe.condition, architecture=recipe.architecture if len(data.renders) else "hologan"
        )
        output_layer(bowtie.generator).reset_parameters()
        for head in (bowtie.head, bowtie.control):
            head.layers[-1].reset_parameters()
        critic, student = (
            Discriminator("test_resnet", 8, 32, 8, bowtie.generator.noise_width),
            Encoder("test_vit", 32, 1, 8),
        )
    objective = Objective(lambda_id, lambda_cat, recipe)
    schedule = params[BOWTIE_SIZE].model_copy(update={"categorical_batch_size": 5})
    return BowtieTraining(bowtie, critic, student.requires_grad_(False).forward, data, objective, schedule)


def output_layer(generator):
    return generator.unet.last if generator.is_guided else generator.to_rgb


def losses_of(task):
    return task(Step(0, stream(0), CPU))


@pytest.mark.parametrize("cameras", [True, False])
def test_which_networks_each_loss_reaches(params, cameras):
    task = make_task(params, make_training_set([3, 3, 3], cameras))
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


@pytest.mark.parametrize("architecture", ["guided", "hologan"])
def test_a_step_agrees_with_the_equations(params, monkeypatch, architecture):
    monkeypatch.setattr("pipeline_lib.synthesis.training.diff_augment", lambda images, rng: images)
    task = make_task(params, make_training_set([3, 3, 3]), 1, architecture=architecture, render_weight=0.5).eval()
    found, rng = {name: loss.item() for name, loss in losses_of(task).items()}, stream(0)
    episode, head, critic = task.data.episode(5, rng), task.bowtie.head, task.discriminator
    batch = task.data.batch(episode, 4, 2, architecture == "guided", Step(0, rng, CPU))
    reals, targets, noise = batch.reals, batch.targets, task.bowtie.draw_noise(6, rng)
    fakes = task.generator(torch.cat([head(targets.features) * 8**0.5, noise], 1), targets.rotations, batch.guides)
    real, fake = (
        critic(x, critic.backbone(x), torch.cat([head(told.features), told.rotations.flatten(1) / 2], 1))
        for x, told in ((reals.images, reals), (fakes, targets))
    )

    def error(ours, theirs):
        return (ours - theirs).square().mean().nan_to_num()

    def identity(read, told):
        features = error(read.features, head(told.features) * 8**0.5)
        return features + error(fake.noise, noise) / 4 + error(read.rotations, told.rotations)

    def cross_entropy(embed, queries, labels):
        prototypes = F.normalize(embed(task.data.features[episode.support[:, :2]]).sum(1))
        logits = -8 * torch.cdist(embed(queries), prototypes).square()
        return -logits.log_softmax(1)[range(len(labels)), labels].mean()

    layers = zip([fakes, *critic.backbone(fakes)], [targets.images, *critic.backbone(targets.images)], strict=True)
    errors = [(0.2 + F.adaptive_avg_pool2d(targets.masks, x.shape[-1])) * (x - y).square() / y.var() for x, y in layers]
    logits = zip(real.logits, fake.logits, strict=True)
    expected = {
        "gan_discriminator": sum((1 - x).relu().mean() + (1 + y).relu().mean() for x, y in logits),
        "gan_generator": -sum(x.mean() for x in fake.logits),
        "identity_encoder": identity(real, reals),
        "identity_generator": identity(fake, targets) - identity(real, reals) * (architecture == "guided"),
        "reconstruction": task.method.lambda_reconstruction
        * sum((4 * x[:4].mean() + x[4:].mean()) / 5 for x in errors),
        "categorical": cross_entropy(head, task.student(fakes[-5:]), targets.labels[-5:]),
        "control": cross_entropy(task.bowtie.control, task.data.query_features[episode.queries], [0, 1, 2]),
    }
    assert found.pop("recognition") > 0
    assert found == pytest.approx({name: value.item() for name, value in expected.items()}, rel=1e-3)


def test_the_categorical_loss_has_its_whole_weight_however_seldom_it_is_scored(params):
    task = make_task(params, make_training_set([3, 3, 3])).eval()
    always = losses_of(task)["categorical"].item()
    task.schedule = task.schedule.model_copy(update={"categorical_interval": 3})
    seldom = [task(Step(number, stream(0), CPU))["categorical"].item() for number in range(3)]
    assert sum(seldom) / 3 == pytest.approx(always) and seldom[1:] == [0, 0]


def test_rare_views_are_drawn_more_often(rng):
    views = Views(angles_to_rotations(torch.tensor([90.0] * 81 + [180, 0])), torch.arange(83) < 82)
    assert (views.all_round(4000, rng)[:, 2, 2] < -0.5).float().mean().item() == pytest.approx(1 / 4, abs=0.03)


def test_the_kept_generator_is_an_ema(params):
    task = make_task(params, make_training_set([3, 3, 3]))
    with torch.no_grad():
        output_layer(task.generator).bias.fill_(1), output_layer(task.bowtie.generator).bias.zero_()
        task.after_step(Step(60, stream(0), CPU))
    assert output_layer(task.bowtie.generator).bias.tolist() == [0.25] * 3


def test_the_lambdas_scale_their_losses_alone(params):
    data = make_training_set([3, 3, 3])
    plain, scaled = losses_of(make_task(params, data, 1, 1)), losses_of(make_task(params, data, 10, 5))
    factors = {"identity_encoder": 10, "identity_generator": 10, "categorical": 5}
    for name, loss in plain.items():
        assert scaled[name].item() == pytest.approx(factors.get(name, 1) * loss.item(), rel=1e-4)


def test_both_feedback_connections_and_the_picks(params):
    data = make_training_set([1, 1, 1])
    before = losses_of(make_task(params, data))

    def changed_by(task):
        return {name for name, loss in losses_of(task).items() if loss != before[name]}

    other_head, other_generator = make_task(params, data), make_task(params, data)
    other_head.bowtie.head.layers[-1].reset_parameters()
    output_layer(other_generator.generator).reset_parameters()
    assert "reconstruction" in changed_by(other_head), "the head conditions the generator"
    assert changed_by(other_generator) & {"recognition", "control"} == {"recognition"}, "fakes join the support"
    assert changed_by(make_task(params, replace(data, support_renders={"view": torch.randn(3, 2, 8)}))) == {
        "recognition"
    }


def test_each_switch_cuts_its_own_connection(params):
    data = make_training_set([3, 3, 3])

    def generator_trains_head(**changes):
        task = make_task(params, data, **changes)
        losses_of(task)["gan_generator"].backward()
        return task.bowtie.head.layers[-1].weight.grad is not None

    def depends_on(change, loss, **changes):
        task = make_task(params, data, **changes)
        change(task)
        return losses_of(task)[loss] != losses_of(make_task(params, data, **changes))[loss]

    def new_head(task):
        task.bowtie.head.layers[-1].reset_parameters()

    def new_features(task):
        task.data = replace(data, features=-data.features)

    assert generator_trains_head(shared_head=True) and not generator_trains_head()
    assert not depends_on(new_head, "gan_generator", condition="student")
    assert depends_on(new_features, "gan_generator", condition="student")
    assert not depends_on(new_features, "gan_generator", condition="noise")
    assert not depends_on(
        lambda task: output_layer(task.generator).reset_parameters(), "recognition", synthetic_weight=0
    )
    assert losses_of(make_task(params, data.restricted(cameras=False, renders=False)))["reconstruction"] == 0


def test_style_mixing_takes_the_volume_from_one_photo_and_the_2d_layers_from_the_other(rng):
    bowtie, (first, second) = Bowtie(feature_width=8, width=8, image_px=128), F.normalize(torch.randn(2, 1, 8), dim=-1)
    view, noise, volumes = random_rotations(1, rng), bowtie.draw_noise(1, rng), []
    bowtie.generator.project.register_forward_hook(lambda _, inputs, output: volumes.append(output))
    plain, mixed, same = (bowtie.imagine(first, view, noise, None, style) for style in (None, second, first))
    assert plain.shape == (1, 3, 128, 128) and torch.equal(plain, same) and not torch.allclose(plain, mixed)
    assert torch.equal(volumes[0], volumes[1])


def test_a_query_is_in_the_support_only_when_it_is_the_only_photo(rng):
    data = make_training_set([1, 2, 9])
    for _ in range(20):
        episode = data.episode(5, rng)
        support = [row[row >= 0] for row in episode.support]
        assert [data.labels[row].tolist() for row in support] == [[0], [1], [2] * 5]
        assert [query in row for query, row in zip(episode.queries, support, strict=True)] == [True, False, False]


def test_a_batch_pairs_each_picture_with_its_own_features(rng):
    data = make_training_set([2, 2, 2])
    batch = data.batch(data.episode(5, rng), 3, 8, True, Step(0, rng, CPU))
    assert torch.equal(batch.guides[:, :3], batch.targets.images), "here each render is its photo"
    for pictures in (batch.targets, batch.reals):
        sources = (pictures.features @ data.features.T).argmax(1)
        photos = data.images[data.rows[sources]]
        assert torch.allclose(pictures.images.mean((1, 2, 3)), photos.float().mean((1, 2, 3)) / 255)
        flipped = (255 * pictures.images).round().ne(photos).flatten(1).any(1)
        assert 0 < flipped.sum() < 11
        assert torch.equal(pictures.rotations[:, 2, 0], data.views.rotations[sources, 2, 0] * (1 - 2 * flipped))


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
