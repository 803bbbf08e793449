from dataclasses import replace

import pytest
import torch

from pipeline_lib.geometry.cameras import angles_to_rotations
from pipeline_lib.geometry.sphere import reflect, symmetrise
from pipeline_lib.pixels import pixel_centres
from pipeline_lib.reconstruction.hallucination import Poses, new_poses, new_views
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.segmenter import Segmenter
from pipeline_lib.reconstruction.studio import Studio, fill


@pytest.fixture
def network(rng):
    network = MeshNetwork(token_width=12, width=8, n_keypoints=5, subdivisions=2)
    network.start_from(symmetrise(torch.randn(5, 3), torch.tensor([1, 0, 2, 3, 4])))
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return network


def test_shape_and_texture_are_symmetric_and_ignore_the_batch(network):
    tokens, extents, mirror = torch.randn(3, 17, 12), torch.rand(3, 2) + 0.5, network.sphere.mirror
    found = network(tokens, extents)
    assert torch.allclose(found.vertices[:, mirror], reflect(found.vertices), atol=1e-6)
    assert torch.allclose(found.flow[:, mirror], found.flow, atol=1e-6)
    assert torch.allclose(network(tokens[1:2], extents[1:2]).flow, found.flow[1:2], atol=1e-4)


def test_renders_fill_their_box_with_the_object_and_not_its_background(network, rng):
    """A red disc on green: however the mesh is turned or posed, it is red on green."""
    disc = (pixel_centres(32).norm(dim=-1) < 0.6)[None, None]
    photo = (255 * torch.cat([disc, ~disc, disc & False], dim=1)).byte()
    studio, rows = Studio(network, 32), torch.tensor([0])
    shot = studio.reconstruct(rows, torch.randn(1, 17, 12), torch.ones(1, 2), photo, 255 * disc.byte())
    poses = Poses(shot.vertices * torch.tensor([1, 0.2, 2]), shot.keypoints, angles_to_rotations(torch.tensor([70.0])))

    for renders in (new_views(studio, shot, 3, (-30, 30), rng), new_poses(studio, shot, poses, rows)):
        masks, red, green = renders.masks[:, 0], renders.images[:, 0], renders.images[:, 1]
        assert red[masks == 255].min() > 200 and green[masks == 0].min() > 200
        assert all(
            edge.flatten(1).any(1).all() for edge in (masks[:, :2], masks[:, -2:], masks[..., :2], masks[..., -2:])
        )
    unturned = new_views(studio, replace(shot, rotations=poses.rotations), 1, (0, 0), rng)
    assert torch.allclose(unturned.rotations, poses.rotations)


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
