from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.core.pixels import dilate, fill, pixel_centres
from pipeline_lib.geometry.cameras import Cameras, angles_to_rotations, mirror_rotations
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.geometry.sphere import Sphere, reflect, symmetrise
from pipeline_lib.reconstruction.hallucination import base_poses, new_poses, new_views
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.reconstruction.refinement import refine
from pipeline_lib.reconstruction.segmenter import Segmenter
from pipeline_lib.reconstruction.texture import sample_texture, texture_flow, unwrap


@pytest.fixture
def network(rng):
    network = MeshNetwork(token_width=12, width=8, n_keypoints=5, subdivisions=2)
    network.start_from(symmetrise(torch.randn(5, 3), torch.tensor([1, 0, 2, 3, 4])))
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return network


def test_shapes_are_symmetric_and_ignore_the_batch(network):
    tokens, extents, mirror = torch.randn(3, 17, 12), torch.rand(3, 2) + 0.5, network.sphere.mirror
    found = network(tokens, extents)
    assert torch.allclose(found.vertices[:, mirror], reflect(found.vertices), atol=1e-6)
    assert torch.allclose(network(tokens[1:2], extents[1:2]).vertices, found.vertices[1:2], atol=1e-4)


def test_renders_fill_their_box_with_the_object_and_not_its_background(network, rng):
    """A red disc on green: however the mesh is turned or posed, it is red on green."""
    disc = (pixel_centres(32).norm(dim=-1) < 0.6)[None, None]
    photo = (255 * torch.cat([disc, ~disc, disc & False], dim=1)).byte()
    reconstructor = Reconstructor(
        network, MeshInputs(torch.randn(1, 17, 12), torch.ones(1, 2), photo, 255 * disc.byte()), 32
    )
    rows, view = torch.tensor([0]), angles_to_rotations(torch.tensor([70.0]))
    shot = reconstructor.reconstruct(rows)
    poses = replace(
        shot,
        vertices=shot.vertices * torch.tensor([1, 0.2, 2]),
        cameras=replace(shot.cameras, rotations=view),
        textures=0 * shot.textures,
    )

    for renders in (new_views(reconstructor, shot, 3, (-30, 30), True, rng), new_poses(reconstructor, shot, poses)):
        masks, red, green = renders.masks[:, 0], renders.images[:, 0], renders.images[:, 1]
        assert red[masks == 255].min() > 200 and green[masks == 0].min() > 200
        assert all(
            edge.flatten(1).any(1).all() for edge in (masks[:, :2], masks[:, -2:], masks[..., :2], masks[..., -2:])
        )
    own = shot.cameras.rotations
    assert torch.allclose(new_views(reconstructor, shot, 2, (0, 0), False, rng).rotations, torch.cat([own, own]))
    assert torch.allclose(
        new_views(reconstructor, shot, 2, (0, 0), True, rng).rotations, torch.cat([mirror_rotations(own), own])
    )


def test_poses_come_from_the_smoother_half(network):
    masks = torch.full((6, 1, 32, 32), 255).byte()
    inputs = MeshInputs(torch.randn(6, 17, 12), torch.ones(6, 2), masks.expand(-1, 3, -1, -1), masks)
    reconstructor = Reconstructor(network, inputs, 16)
    roughness = network.sphere.laplacian(reconstructor.reconstruct(torch.arange(6)).vertices).norm(dim=(1, 2))
    assert roughness[base_poses(reconstructor, torch.arange(6)).rows].max() == roughness.median()


def test_refinement_grows_a_tail_and_ignores_a_distant_speck():
    network, (x, y) = MeshNetwork(12, 8, n_keypoints=2, subdivisions=3), pixel_centres(64).unbind(2)
    body = ((x + 0.3) / 0.4).square() + (y / 0.3).square() < 1
    bird = body | ((x > 0) & (x < 0.6) & (y.abs() < 0.1))
    masks = (bird | ((x > 0.85) & (y > 0.85))).float()[None, None]
    cameras = Cameras(angles_to_rotations(torch.tensor([90.0])), torch.tensor([0.45]), torch.tensor([[-0.2, 0.0]]))
    found = Prediction(network.sphere.vertices[None], torch.zeros(1, 2, 3), cameras, cameras.shifts[:, None])

    def iou(mesh):
        drawn = rasterise(cameras.project(mesh.vertices), network.sphere.faces, 64)[0] >= 0
        return (drawn & bird).sum() / (drawn | bird).sum()

    assert iou(found) < 0.6 and iou(refine(network, found, masks, torch.ones(1, 2))) > 0.8
    assert refine(network, found, 0 * masks, torch.ones(1, 2)).vertices.abs().max() < 1.1, "an empty mask is no guide"


@pytest.mark.parametrize(("taken_deg", "mirrored"), [(90.0, True), (0.0, False)])
def test_the_far_side_mirrors_the_near_one_but_the_back_is_not_the_face(taken_deg, mirrored):
    sphere, (x, y) = Sphere(3), pixel_centres(48).unbind(2)
    photo = ((9 * x).sin() * (7 * y).cos() / 2 + 0.5).expand(1, 3, -1, -1)
    near, far = (sphere.vertices @ angles_to_rotations(torch.tensor([taken_deg + turn])).mT for turn in (0, 180))
    flow, middle = texture_flow(near, torch.ones(1, 2), photo, sphere), x.hypot(y) < 0.6

    def seen(points):
        return sample_texture(interpolate(flow, points, sphere.faces, rasterise(points, sphere.faces, 48)), photo)[0, 0]

    assert torch.allclose(seen(near)[middle], photo[0, 0][middle], atol=0.1)
    assert torch.allclose(seen(far).flip(1)[middle], photo[0, 0][middle], atol=0.1) == mirrored
    assert mirrored or seen(far)[middle].std() < photo.std() / 2


def test_the_atlas_gives_every_face_a_place_of_its_own():
    sphere = Sphere(2)
    points, faces = unwrap(sphere)
    assert points[faces].abs().max() < 1 and torch.equal(faces % len(sphere.vertices), sphere.faces)
    assert len(rasterise(F.pad(points, (0, 1))[None], faces, 256).unique()) == len(faces) + 1


def test_dilation_agrees_with_max_pooling(rng):
    masks = torch.rand(2, 1, 9, 9)
    assert torch.equal(dilate(masks, 2), F.max_pool2d(masks, 5, 1, 2))


def test_filling_keeps_trusted_pixels_and_forgets_the_others(rng):
    image, trust = torch.rand(1, 3, 24, 24), (pixel_centres(24)[..., 0] < 0).float()[None, None]
    filled = fill(image, trust)
    assert torch.equal(filled[..., :12], image[..., :12])
    assert torch.allclose(fill(image * trust, trust), filled, atol=0.01)


@pytest.mark.parametrize("given", [True, False])
def test_the_probe_finds_objects_that_are_off_centre(rng, given):
    truth = (pixel_centres(8) - 0.3 * torch.randn(60, 1, 1, 2)).norm(dim=-1) < 0.8
    patches = torch.randn(2, 16)[truth.long()] + 0.3 * torch.randn(60, 8, 8, 16)
    tokens, masks = torch.cat([torch.randn(60, 1, 16), patches.flatten(1, 2)], dim=1), 255 * truth[:, None].byte()
    segmenter = Segmenter(16)
    segmenter.fit_to_masks(tokens, masks) if given else segmenter.fit_to_boxes(tokens)
    assert ((segmenter(tokens, masks.expand(-1, 3, -1, -1))[:, 0] > 0.5) == truth).float().mean() > 0.98
