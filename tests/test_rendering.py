import math

import numpy as np
import pytest
import torch
import trimesh

from pipeline_lib.core.pixels import pixel_centres
from pipeline_lib.core.randomness import stream
from pipeline_lib.geometry.raster import interpolate, rasterise, shade
from pipeline_lib.geometry.silhouette import silhouette
from pipeline_lib.geometry.sphere import Sphere, reflect


def slow_rasterise(points, faces, size):
    nearest, depths = np.full((size, size), -1), np.full((size, size), np.inf)
    for index, corners in enumerate(points[faces]):
        for y, x in np.ndindex(size, size):
            centre = [(2 * x + 1) / size - 1, (2 * y + 1) / size - 1, 1]
            weights = np.linalg.solve(np.vstack([corners[:, :2].T, np.ones(3)]), centre)
            if weights.min() >= 0 and weights @ corners[:, 2] < depths[y, x]:
                nearest[y, x], depths[y, x] = index, weights @ corners[:, 2]
    return nearest


def lumpy(sphere, rng):
    return (0.6 * sphere.vertices + 0.04 * torch.randn(2, *sphere.vertices.shape, generator=rng)).double()


@pytest.mark.parametrize("seed", range(3))
def test_visibility_agrees_with_a_slow_rasteriser(seed):
    points, faces = torch.randn(2, 30, 3, generator=stream(seed)), torch.arange(30).view(10, 3)
    for fast, mesh in zip(rasterise(points, faces, 16), points, strict=True):
        assert np.array_equal(fast, slow_rasterise(mesh.double().numpy(), faces.numpy(), 16))


@pytest.mark.parametrize(
    "corners", [[[0, 0, 0]] * 3, [[-1, -1, 0], [0, 0, 0], [1, 1, 0]], [[2, 2, 0], [9, 2, 0], [2, 1e9, 0]]]
)
def test_degenerate_and_off_screen_faces_draw_nothing(corners):
    assert (rasterise(torch.tensor([corners]).float(), torch.tensor([[0, 1, 2]]), 9) == -1).all()


def test_interpolating_positions_gives_pixel_centres(rng):
    sphere = Sphere(1)
    points = lumpy(sphere, rng)
    face_ids = rasterise(points, sphere.faces, 20)
    expected = pixel_centres(20).double() * (face_ids >= 0)[..., None]
    assert torch.allclose(interpolate(points[..., :2], points, sphere.faces, face_ids), expected, atol=1e-6)


def test_a_ball_has_the_area_of_a_disc_and_grows_by_its_circumference():
    sphere, radius = Sphere(3), torch.tensor(0.7, requires_grad=True)
    points = radius * sphere.vertices[None] + 0.013
    area = 4 * silhouette(points, sphere, 64).mean()
    area.backward()
    assert area.item() == pytest.approx(math.pi * 0.7**2, rel=0.01)
    assert radius.grad.item() == pytest.approx(2 * math.pi * 0.7, rel=0.1)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 0.8), (1, -0.8), (3, 0.1)])
def test_silhouettes_agree_with_a_finer_z_buffer(scale, shift, rng):
    sphere = Sphere(2)
    points = scale * lumpy(sphere, rng) + shift
    coverage, fine = silhouette(points, sphere, 24), (rasterise(points, sphere.faces, 24 * 8) >= 0).double()
    expected, hard = torch.nn.functional.avg_pool2d(fine, 8), (rasterise(points, sphere.faces, 24) >= 0).double()
    assert (coverage - expected).abs().mean() <= (hard - expected).abs().mean() / 2
    assert (coverage - expected).abs().max() < 0.5


def test_gradients_agree_with_finite_differences(rng):
    sphere = Sphere(1)
    points = lumpy(sphere, rng).requires_grad_()
    colours = torch.rand_like(points, requires_grad=True)

    def render(points, colours):
        face_ids = rasterise(points, sphere.faces, 12)
        return silhouette(points, sphere, 12), interpolate(colours, points, sphere.faces, face_ids)

    assert torch.autograd.gradcheck(render, (points, colours), fast_mode=True)


@pytest.mark.parametrize(("scale", "shift"), [(0, 0), (0.5, 5), (50, 0)])
def test_collapsed_absent_and_engulfing_meshes_have_finite_gradients(scale, shift):
    sphere = Sphere(1)
    points = (scale * sphere.vertices[None] + shift).requires_grad_()
    coverage = silhouette(points, sphere, 8)
    coverage.sum().backward()
    assert points.grad.isfinite().all() and coverage.mean() == (scale == 50)


def test_normals_point_outwards():
    sphere = Sphere(2)
    assert torch.allclose(sphere.normals(3 * sphere.vertices[None] + 1)[0], sphere.vertices, atol=0.03)


def test_the_sphere_is_symmetric_and_its_laplacian_agrees_with_trimesh(rng):
    sphere = Sphere(2)
    assert torch.allclose(sphere.vertices[sphere.mirror], reflect(sphere.vertices), atol=1e-6)
    values = lumpy(sphere, rng)[0]
    averaging = trimesh.smoothing.laplacian_calculation(trimesh.creation.icosphere(2)).toarray()
    assert np.allclose(sphere.laplacian(values), values.numpy() - averaging @ values.numpy())


def test_a_mesh_too_crumpled_to_draw_is_an_error(rng):
    sphere = Sphere(3)
    with pytest.raises(RuntimeError, match="too crumpled"):
        silhouette(torch.rand(1, len(sphere.vertices), 3) * 2 - 1, sphere, 16)


def test_a_shader_gives_each_image_what_it_would_on_all_pixels(rng):
    sphere, gains = Sphere(2), torch.tensor([2.0, 3, 5, 7])[:, None, None, None]
    points = sphere.vertices * torch.tensor([0.3, 0.9, 0.0, 0.6])[:, None, None]  # the third draws nothing
    values, face_ids = torch.randn(*points.shape), rasterise(points, sphere.faces, 16)
    expected = gains * interpolate(values, points, sphere.faces, face_ids)[..., :2]
    assert torch.equal(shade(lambda pixels: gains * pixels[..., :2], values, points, sphere.faces, face_ids), expected)


def test_normals_and_the_laplacian_agree_with_trimesh(rng):
    sphere = Sphere(2)
    points = sphere.vertices + 0.03 * torch.randn(2, *sphere.vertices.shape)
    mesh = trimesh.Trimesh(points[1].numpy(), sphere.faces.numpy(), process=False)
    assert np.allclose(sphere.face_normals(points)[1], mesh.triangles_cross, atol=1e-6)
    summed = mesh.faces_sparse @ mesh.triangles_cross
    assert np.allclose(sphere.normals(points)[1], trimesh.util.unitize(summed), atol=1e-5)
    means = trimesh.smoothing.laplacian_calculation(mesh) @ mesh.vertices
    assert np.allclose(sphere.laplacian(points)[1], mesh.vertices - means, atol=1e-5)
