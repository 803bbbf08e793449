import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.inpainting import borrow_detail
from pipeline_lib.core.pixels import dilate, fill, pixel_centres
from pipeline_lib.geometry.cameras import Cameras, angles_to_rotations, mirror_rotations, rotate, rotation_gaps_deg
from pipeline_lib.geometry.raster import rasterise
from pipeline_lib.geometry.sphere import Sphere, reflect
from pipeline_lib.reconstruction.articulation import Articulation
from pipeline_lib.reconstruction.hallucination import Hallucinator, Renderer, turned_cameras
from pipeline_lib.reconstruction.limbs import find_limbs, spokes, without_limbs
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.metrics import width_ratio, widths
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.reconstruction.params import Hallucination
from pipeline_lib.reconstruction.refinement import refine
from pipeline_lib.reconstruction.segmenter import Segmenter, tighten
from pipeline_lib.reconstruction.texture import unwrap

# A bill, a crown, a throat, a nape, a tail, two wings and two feet.
BIRD = torch.tensor(
    [[0, 0, -1], [0, -0.2, -0.75], [0, 0.2, -0.75], [0, 0, -0.65], [0, 0, 1]]
    + [[side * x, y, 0] for x, y in ((0.3, 0), (0.1, 0.8)) for side in (1, -1)]
)


@pytest.fixture
def network(rng):
    network = MeshNetwork(token_width=12, width=8, n_keypoints=9, subdivisions=2, limbs=[7, 8], articulated=True)
    network.start_from(BIRD)
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    return network


def test_shapes_are_symmetric_and_ignore_the_batch(network):
    tokens, extents, mirror = torch.randn(4, 17, 12), torch.rand(4, 2) + 0.5, network.sphere.mirror
    found = network(tokens, extents)
    assert torch.allclose(found.shapes[:, mirror], reflect(found.shapes), atol=1e-6)
    assert torch.allclose(network(tokens[1:2], extents[1:2]).vertices, found.vertices[1:2], atol=1e-3)
    assert torch.equal(network(tokens, extents, swapped=True).shapes, found.shapes[[1, 0, 3, 2]])


def test_feet_are_not_on_the_mesh(network):
    found = network(torch.randn(1, 17, 12), torch.ones(1, 2))
    assert network.mean_shape[:, 1].max() < 0.4
    assert network.keypoints(found.vertices, found.limbs)[0, 7:, 1].min() > 0.5


def test_rodrigues_formula_agrees_with_scipy(rng):
    points, turns = torch.randn(9, 3), F.pad(2 * torch.randn(8, 3), (0, 0, 0, 1))
    assert rotate(points, turns).numpy() == pytest.approx(Rotation.from_rotvec(turns).apply(points), abs=1e-5)


def test_a_camera_is_refitted_to_its_points(rng):
    points, true = torch.randn(1, 30, 3), angles_to_rotations(torch.tensor([50.0]), 10, 5)
    targets = Cameras(true, torch.tensor([0.7]), torch.tensor([[0.1, -0.2]])).project(points)[..., :2]
    cameras = Cameras.placed(angles_to_rotations(torch.tensor([70.0])), points, targets)
    for _ in range(5):
        cameras = cameras.refitted(points, targets)
    assert rotation_gaps_deg(cameras.rotations, true) < 0.5 and cameras.scales.item() == pytest.approx(0.7, abs=0.01)


def test_the_head_turns_as_one_piece_and_the_body_stays():
    joint, line = Articulation(1, 9), F.pad(torch.linspace(-1, 1, 41)[:, None], (2, 0))
    joint.start_from(BIRD, torch.arange(9) >= 7)
    joint.turns.bias.data[1] = 1.25 * math.atanh(math.pi / 5)
    posed = joint(line[None], line, torch.zeros(1, 1))[0]
    assert (posed[0] - posed[4]).tolist() == pytest.approx([-0.2, 0, 0], abs=0.04)
    assert torch.allclose(posed[20:], line[20:], atol=0.01)


def test_a_blunt_bill_is_drawn_to_a_point():
    joint, along = Articulation(1, 9), torch.tensor([0.5, -0.7, -0.9, -1.0])
    joint.start_from(BIRD, torch.arange(9) >= 7)
    tube = torch.stack([torch.full((4,), 0.15), torch.zeros(4), along], dim=1)
    radii = joint.pointed(tube[None], BIRD[None])[0, :, 0].tolist()
    assert radii[:2] == pytest.approx([0.15, 0.15]) and radii[2] < 0.1 and radii[3] < 0.02


def test_limbs_are_found_and_cut_but_a_thin_tail_is_not():
    x, y = pixel_centres(64).unbind(2)
    leg, tail = (x.abs() < 0.05) & (y > 0), (y.abs() < 0.05) & (x > 0)
    masks, extents = ((x.hypot(y) < 0.5) | leg | tail).float()[None, None], torch.ones(1, 2)
    keypoints = torch.tensor([[[0.95, 0, 1], [0.1, 0, 1], [0, 0.9, 1]]])
    assert find_limbs(keypoints, torch.tensor([0, 1, 1]), masks, extents) == [2]
    kept = without_limbs(masks, keypoints[..., :2], torch.arange(3) == 2, extents)[0, 0] > 0.5
    assert kept[tail].all() and kept[x.hypot(y) < 0.4].all() and not kept[y > 0.65].any()


def test_a_mask_loses_its_rim_of_background_but_not_an_eye_of_that_colour():
    x, y = pixel_centres(96).unbind(2)
    is_red = (x.hypot(y) < 0.6) & ((x - 0.52).hypot(y) > 0.035)
    photo = torch.stack([is_red, ~is_red, is_red & False]).float()[None]
    kept = tighten((x.hypot(y) < 0.68).float()[None, None], photo)[0, 0] > 0.5
    assert kept[x.hypot(y) < 0.57].all() and not kept[x.hypot(y) > 0.63].any()


def test_widths():
    box = torch.cartesian_prod(*[torch.tensor([-1.0, 1])] * 3) * torch.tensor([0.3, 0.2, 1])
    assert widths(box[None] @ angles_to_rotations(torch.zeros(1), 40).mT).item() == pytest.approx(0.3)
    found = width_ratio(torch.tensor([0.2, 0.2, 9, 9, 0.4, 0.4]), torch.tensor([66.0, 294, 60, 20, 16, 164]))
    assert found == pytest.approx({"from_side": 0.2, "from_front_or_rear": 0.4, "ratio": 0.5})


def red_disc_on_green(network, count=1):
    disc = (pixel_centres(32).norm(dim=-1) < 0.6).expand(count, 1, -1, -1)
    photos = (255 * torch.cat([disc, ~disc, disc & False], dim=1)).byte()
    inputs = MeshInputs(torch.randn(count, 17, 12), torch.ones(count, 2), photos, 255 * disc.byte())
    return Renderer(Reconstructor(network, None), inputs, 32)


def test_renders_show_the_object_and_not_its_background(network, rng):
    """However the mesh is turned or posed, it is red on green."""
    renderer, rows = red_disc_on_green(network), torch.tensor([0])
    shot = renderer.reconstruct(rows)
    poses = replace(shot, vertices=shot.vertices * torch.tensor([1, 0.2, 2]), textures=0 * shot.textures)
    hallucinator = Hallucinator(renderer, poses, rows, Hallucination(view_range_deg=(-30, 30), mirror=True))
    made = [x.renders for x in hallucinator.candidates(shot, rows, 3, 1, rng)]
    for renders in (*made, renderer.own_views(shot, rows, rng)):
        red, green, _, masks = renders.guides[:, :4].unbind(1)
        assert red[masks == 255].min() > 180 and green[masks == 0].min() > 180


def test_new_cameras_start_from_the_shots_own_or_from_its_mirror_image(rng):
    own = angles_to_rotations(torch.tensor([40.0]), 10, 5)
    for mirror, first in ((False, own), (True, mirror_rotations(own))):
        found = turned_cameras(own, 2, Hallucination(view_range_deg=(0, 0), mirror=mirror), rng)
        assert torch.allclose(found, torch.cat([first, own]))


def test_poses_come_from_the_smoother_half(network):
    renderer = red_disc_on_green(network, 6)
    roughness = network.sphere.laplacian(renderer.reconstruct(torch.arange(6)).vertices).norm(dim=(1, 2))
    assert (
        roughness[renderer.base_poses(torch.arange(6), Compute.pick("float32", "cpu"))[1]].max() == roughness.median()
    )


def test_spokes_reach_a_tail_but_not_a_foot():
    keypoints, is_limb = torch.tensor([[[-0.8, 0], [0.8, 0], [0, 0.9], [0, -0.9]]]), torch.tensor([0, 0, 1, 1]) > 0
    x, y = (pixel_centres(40) * torch.tensor([1, 0.5])).unbind(2)
    expected = (x.abs() - 0.8).relu().hypot(y) < 0.1
    assert torch.equal(spokes(keypoints, is_limb, torch.tensor([[1, 0.5]]), 40)[0, 0], expected.float())


def test_refinement_grows_a_tail_and_ignores_a_distant_speck():
    network, (x, y) = MeshNetwork(12, 8, 1, subdivisions=3), pixel_centres(64).unbind(2)
    bird = (x.hypot(y + 0.3) < 0.35) | ((x > 0) & (x < 0.9) & ((y + 0.3).abs() < 0.12))
    masks = (bird | ((x + 0.85).hypot(y - 0.85) < 0.1)).float()[None, None]
    cameras = Cameras(angles_to_rotations(torch.tensor([90.0])), torch.tensor([0.45]), torch.tensor([[0, -0.2]]))
    ball = network.sphere.vertices[None]
    found = Prediction(
        ball, ball, ball, torch.zeros(1, 1, 3), cameras.rotations, cameras, torch.tensor([[[0.1, -0.3]]])
    )

    def iou(mesh):
        drawn = rasterise(mesh.cameras.project(mesh.vertices), network.sphere.faces, 64)[0] >= 0
        return (drawn & bird).sum() / (drawn | bird).sum()

    assert iou(found) < 0.6 and iou(refine(network, found, masks, torch.ones(1, 2))) > 0.75
    assert refine(network, found, 0 * masks, torch.ones(1, 2)).vertices.abs().max() < 1.1, "an empty mask is no guide"


def test_detail_is_borrowed_for_holes_alone_and_kept_faint():
    x, y = pixel_centres(64).unbind(2)
    stripes, trust = (0.5 + (50 * x).sin() / 2)[None, None], (x.hypot(y) > 0.3).float()[None, None]
    borrowed = borrow_detail(stripes * trust, trust, cells=8, most=0.1)
    assert not borrowed[trust == 1].any() and borrowed[trust == 0].std() > 0.07 and borrowed.abs().max() <= 0.1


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
