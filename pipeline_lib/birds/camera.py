"""Photographing a built-in bird: viewpoint, light and scenery."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter

from pipeline_lib.birds.anatomy import Bird
from pipeline_lib.birds.plumage import paint
from pipeline_lib.birds.species import Species
from pipeline_lib.geometry.cameras import Cameras, angles_to_rotations
from pipeline_lib.geometry.raster import interpolate, rasterise
from pipeline_lib.geometry.sphere import Sphere

_SKY = np.array([(120, 165, 220), (200, 220, 240)])
_SCENERY = np.array(
    [
        _SKY,
        [(40, 75, 35), (150, 180, 90)],
        [(105, 85, 60), (200, 185, 145)],
        [(70, 100, 115), (185, 200, 205)],
    ]
)
_HIDDEN_BEHIND = 0.45
"""How deep, in halves of the body's length, a keypoint may lie behind the surface and count as visible."""


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    mask: Image.Image
    keypoints: np.ndarray
    """[K, 3]: x and y in pixels, and 1 if visible."""
    keypoint_names: list[str]
    camera: Cameras
    """Into the frame in which the whole image spans -1 to 1."""

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        return self.mask.getbbox() or (0, 0, 0, 0)


def photograph(
    bird: Bird, species: Species, sphere: Sphere, size_px: int, rng: np.random.Generator, turn_deg: float = 0
) -> Picture:
    """`turn_deg` walks the camera round the bird, and leaves the light on the bird as it was."""
    local = sphere.vertices.repeat(len(bird.parts), 1)
    vertices = torch.tensor(np.concatenate([part.place(sphere.vertices.numpy()) for part in bird.parts])).float()
    faces = torch.cat([sphere.faces + index * len(sphere.vertices) for index in range(len(bird.parts))])
    turn = angles_to_rotations(torch.tensor(float(turn_deg)))
    camera = _aim(vertices, turn, rng)
    points = camera.project(vertices)
    face_ids = rasterise(points, faces, size_px)
    normals = sphere.normals((points[0] @ turn).view(len(bird.parts), -1, 3)).flatten(0, 1)
    attributes = torch.cat([local, normals, points[0, :, 2:]], dim=1)
    surface = interpolate(attributes[None], points, faces, face_ids)[0].numpy()
    part_ids = (face_ids[0] // len(sphere.faces)).numpy()

    colours = np.zeros((size_px, size_px, 3))
    for index, part in enumerate(bird.parts):
        colours[part_ids == index] = paint(species, part.kind, surface[part_ids == index][:, :3])
    sun = rng.normal([0, -0.7, -0.8], 0.4)
    light = rng.uniform(0.45, 0.7) + rng.uniform(0.35, 0.7) * np.maximum(
        surface[..., 3:6] @ sun / np.linalg.norm(sun), 0
    )
    lit = colours * light[..., None] * rng.normal(1, 0.04, 3)

    located = camera.project(torch.tensor(np.array(list(bird.keypoints.values()))).float())[0].numpy()
    pixels = (located[:, :2] + 1) * size_px / 2
    x, y = pixels.astype(int).clip(0, size_px - 1).T
    hidden = (part_ids[y, x] >= 0) & (located[:, 2] - surface[y, x, 6] > _HIDDEN_BEHIND * float(camera.scales))

    feet = pixels[[name.endswith("leg") for name in bird.keypoints]].mean(0)
    image = _scenery(size_px, None if bird.flying else feet, rng)
    mask = Image.fromarray(part_ids >= 0).convert("L")
    image.paste(Image.fromarray((255 * lit.clip(0, 1)).astype(np.uint8)), mask=mask)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 0.8)))
    return Picture(image, mask, np.column_stack([pixels, ~hidden]), list(bird.keypoints), camera)


def _aim(vertices: torch.Tensor, turn: torch.Tensor, rng: np.random.Generator) -> Cameras:
    """Mostly from the side, as people photograph birds, but from anywhere round."""
    azimuth = rng.uniform(0, 360) if rng.random() < 0.4 else rng.choice([80, 280]) + rng.normal(0, 25)
    rotation = turn @ angles_to_rotations(torch.tensor([azimuth]).float(), rng.normal(5, 12), rng.normal(0, 6))
    low, high = (vertices @ rotation[0].T)[:, :2].aminmax(dim=0)
    fill = rng.uniform(0.7, 0.92)
    scale = 2 * fill / (high - low).max()
    shift = torch.tensor(rng.uniform(-0.9, 0.9, 2)).float() * (1 - fill) - scale * (low + high) / 2
    return Cameras(rotation, scale[None], shift[None])


def _scenery(size_px: int, perch: np.ndarray | None, rng: np.random.Generator) -> Image.Image:
    """Out-of-focus leaves, ground, water or sky, with twigs and a branch under a perching bird."""
    dark, light = _SKY if perch is None else rng.choice(_SCENERY)
    cells = rng.integers(3, 12)
    blotches = dark + rng.random((cells, cells, 1)) * (light - dark) + rng.normal(0, 7, (cells, cells, 3))
    image = Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize((size_px,) * 2, Image.Resampling.BICUBIC)
    if perch is None:
        return image

    def branch(through: np.ndarray, angle: float, width: float) -> None:
        reach = 2 * size_px * np.array([np.cos(angle), np.sin(angle)])
        bark = tuple((np.array([95, 75, 55]) * rng.uniform(0.5, 1.5)).astype(int))
        ImageDraw.Draw(image).line([*(through - reach), *(through + reach)], bark, max(1, round(width * size_px)))

    for _ in range(rng.integers(4)):
        branch(rng.uniform(0, size_px, 2), rng.uniform(0, np.pi), rng.uniform(0.008, 0.03))
    image = image.filter(ImageFilter.GaussianBlur(size_px / 80))
    branch(perch + np.array([0, 0.025 * size_px]), rng.normal(0, 0.2), rng.uniform(0.03, 0.06))
    return image
