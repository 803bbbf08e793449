import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pipeline_lib.birds.dataset import draw_dataset
from pipeline_lib.birds.params import SourceSize
from pipeline_lib.core.randomness import stream, uniform
from pipeline_lib.datasets.cub import read_cub
from pipeline_lib.datasets.params import PREPARE_SIZE, SPLIT
from pipeline_lib.datasets.preparation import prepare
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import (
    Cameras,
    angles_to_rotations,
    azimuth_gaps_deg,
    mirror_rotations,
    rotations_to_azimuths_deg,
    rows_to_rotations,
)
from pipeline_lib.geometry.sfm import fit_cameras, recover_shape
from pipeline_lib.geometry.sphere import reflect, symmetrise

MIRROR, SIDES = torch.tensor([1, 0, 3, 2, 4, 5, 6, 7]), torch.tensor([1.0, -1, 1, -1, 0, 0, 0, 0])


def random_angles(count, rng):
    return uniform(0, 360, count, rng=rng), uniform(-40, 40, count, rng=rng), uniform(-20, 20, count, rng=rng)


def gaps_deg(first, second):
    return np.degrees(Rotation.from_matrix((first @ second.mT).numpy()).magnitude())


def test_angles_agree_with_scipy_and_come_back(rng):
    angles = random_angles(50, rng)
    rotations = angles_to_rotations(*angles)
    assert np.allclose(
        rotations, Rotation.from_euler("yxz", torch.stack(angles, 1), degrees=True).as_matrix(), atol=1e-5
    )
    assert azimuth_gaps_deg(rotations_to_azimuths_deg(rotations), angles[0]).max() < 1e-3
    assert torch.allclose(rows_to_rotations(3 * rotations[:, :2]), rotations, atol=1e-5)


def test_the_documented_directions():
    left, top = torch.tensor([1.0, 0, 0]), torch.tensor([0.0, -1, 0])
    assert (angles_to_rotations(torch.tensor(90.0)) @ left)[2] == pytest.approx(-1)
    assert (angles_to_rotations(torch.tensor(0.0), 90.0) @ top)[2] == pytest.approx(-1)


def test_a_mirrored_view_shows_the_mirrored_picture(rng):
    shape, rotations = symmetrise(torch.randn(8, 3), MIRROR), angles_to_rotations(*random_angles(5, rng))
    assert torch.allclose(shape[MIRROR] @ mirror_rotations(rotations).mT, reflect(shape @ rotations.mT), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_rigid_shape_is_recovered_and_not_its_reflection(seed):
    rng = stream(seed)
    shape = symmetrise(torch.randn(8, 3, generator=rng) / 2, MIRROR)
    shape[:, 0] = 0.3 * SIDES
    truth = Cameras(angles_to_rotations(*random_angles(200, rng)), uniform(0.7, 1.3, 200, rng=rng), torch.zeros(200, 2))
    visible = SIDES * truth.rotations[:, 2, :1] < 0.6
    keypoints = torch.cat([truth.project(shape)[..., :2], torch.ones(200, 8, 1)], -1) * visible[..., None]

    found = fit_cameras(recover_shape(keypoints, MIRROR, SIDES, rng), keypoints, SIDES).cameras
    assert np.median(gaps_deg(found.rotations, truth.rotations)) < 6


def test_the_true_cameras_of_built_in_birds_are_recovered(tmp_path, params, rng):
    draw_dataset(tmp_path, SourceSize(species=12, photos_per_species=10, image_px=64), seed=1)
    prepare(read_cub(tmp_path), "builtin", params[SPLIT], params[PREPARE_SIZE], 0, tmp_path)
    data = Prepared(tmp_path)
    mirror, sides = data.keypoint_symmetry()
    found = fit_cameras(recover_shape(data.keypoints, mirror, sides, rng), data.keypoints, sides).cameras
    truth = torch.tensor(np.loadtxt(tmp_path / "cameras.txt")[:, 1:10]).float().view(-1, 3, 3)
    assert azimuth_gaps_deg(*map(rotations_to_azimuths_deg, (found.rotations, truth))).median() < 10
