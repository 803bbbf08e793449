"""A ball with a pattern on it stands in for a bird."""

import pytest
import torch
import torch.nn.functional as F

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.pixels import fill, pixel_centres, to_bytes
from pipeline_lib.geometry.cameras import Cameras, angles_to_rotations
from pipeline_lib.reconstruction.completion import CompletionNetwork, CompletionTraining
from pipeline_lib.reconstruction.meshes import Reconstructor, TexturedMeshes
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.rendering import Layer, Windows
from pipeline_lib.reconstruction.texture import facing, texture_flow
from pipeline_lib.training.loop import Trainer

X, Y = pixel_centres(64).unbind(2)
MIDDLE = X.hypot(Y) < 0.6
PATTERN = ((9 * X).sin() * (7 * Y).cos() / 2 + 0.5).expand(1, 3, -1, -1)
RECONSTRUCTOR = Reconstructor(MeshNetwork(4, 4, 1, 3), None)
SPHERE = RECONSTRUCTOR.network.sphere


def ball(azimuth_deg, photo=PATTERN, roll_deg=0, stretch=(1, 1, 1)):
    rotations = angles_to_rotations(torch.tensor([float(azimuth_deg)]), 0, roll_deg)
    cameras, vertices = (
        Cameras(rotations, torch.ones(1), torch.zeros(1, 2)),
        SPHERE.vertices[None] * torch.tensor(stretch),
    )
    points = cameras.project(vertices)
    flow = texture_flow(points[..., :2], facing(points, SPHERE), SPHERE)
    backgrounds = F.pad(0 * photo + torch.tensor([0.0, 1, 0])[:, None, None], (0, 0, 0, 0, 0, 1), value=1)
    meshes = TexturedMeshes(vertices, vertices[:, :1], cameras, torch.ones(1, 2), flow, photo, photo, backgrounds)
    return RECONSTRUCTOR.completed(meshes)


def seen(meshes, azimuth_deg):
    windows = Windows(angles_to_rotations(torch.tensor([float(azimuth_deg)])), torch.zeros(1, 2), torch.ones(1, 2))
    return Layer.draw(meshes, SPHERE, windows, 64)


@pytest.mark.parametrize(("taken_deg", "mirrored"), [(90, True), (0, False)])
def test_the_far_side_mirrors_the_near_one_but_the_back_is_not_the_face(taken_deg, mirrored):
    near, far = (seen(ball(taken_deg), taken_deg + turn) for turn in (0, 180))
    assert torch.allclose(near.colours[0, 0][MIDDLE], PATTERN[0, 0][MIDDLE], atol=0.05)
    assert torch.allclose(far.colours[0, 0].flip(1)[MIDDLE], PATTERN[0, 0][MIDDLE], atol=0.05) == mirrored
    assert far.surfaces[0, 0][MIDDLE].mean().item() == pytest.approx(float(mirrored), abs=0.02)
    assert mirrored or far.colours[0, 0][MIDDLE].std() < PATTERN.std() / 2


def test_another_photo_fills_the_unseen_side_and_leaves_the_seen_one():
    both = RECONSTRUCTOR.completed(ball(0, 0 * PATTERN + 0.2), [ball(180, 0 * PATTERN + 0.9)])
    assert [seen(both, x).colours[0, 0][MIDDLE].mean().item() for x in (0, 180)] == pytest.approx([0.2, 0.9], abs=0.02)


def test_a_round_trip_loses_what_the_other_view_does_not_show():
    front = ball(0)
    kept = [RECONSTRUCTOR.as_seen_from(front, angles_to_rotations(torch.tensor([x]))) for x in (0.0, 180.0)]
    assert [seen(x, 0).surfaces[0, 0][MIDDLE].mean().item() for x in kept] == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize("azimuth_deg", [90, 270])
def test_a_levelled_mesh_lies_as_in_its_photo(azimuth_deg):
    tilted = ball(azimuth_deg, roll_deg=25)
    level = tilted.levelled()
    assert torch.allclose(level.cameras.project(level.vertices), tilted.cameras.project(tilted.vertices), atol=1e-5)
    assert torch.allclose(level.cameras.rotations, angles_to_rotations(torch.tensor([float(azimuth_deg)])), atol=1e-5)


def test_completion_learns_what_spreading_colours_cannot(rng, tmp_path):
    """These birds' right halves are as dark as their left halves are bright. Half of the photos show the left only."""
    is_left, greys = (pixel_centres(32)[..., 0] < 0).float(), torch.rand(40, 1, 1, 1)
    colours = (greys * is_left + (1 - greys) * (1 - is_left)).expand(-1, 3, -1, -1)
    shown = torch.maximum(is_left, (torch.arange(40) % 2)[:, None, None, None])
    network, trainer = CompletionNetwork(4), Trainer(Compute.pick("float32", "cpu"), 0, tmp_path)
    trainer.fit(CompletionTraining(network, to_bytes(torch.cat([colours, shown], 1)), 8), "completion", 120, 0.005)
    learned, spread = (
        (guess(colours, is_left.expand_as(shown)) - colours)[..., 16:].abs().mean() for guess in (network, fill)
    )
    assert learned < spread / 2
