"""The visibility pass on a CPU, in images per second, beside PyTorch3D and DRTK if they are installed.

python -m benchmarks.rasteriser
"""

import importlib
import time
from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from benchmarks.records import record
from pipeline_lib.core.randomness import stream
from pipeline_lib.geometry.raster import rasterise, to_pixels
from pipeline_lib.geometry.sphere import Sphere
from pipeline_lib.geometry.views import random_rotations

BATCH, SIZES_PX, LEAST_S = 32, (64, 128, 256), 1.0


def with_pytorch3d(points: Tensor, faces: Tensor, size_px: int) -> Tensor:
    corners = (points * torch.tensor([-1, -1, 1]) + torch.tensor([0, 0, 5]))[:, faces].flatten(0, 1)
    starts, counts = torch.arange(len(points)) * len(faces), torch.full((len(points),), len(faces))
    found = importlib.import_module("pytorch3d._C").rasterize_meshes(
        corners, starts, counts, torch.full((len(corners),), -1), (size_px, size_px), 0.0, 1, 0, 0, False, False, False
    )[0][..., 0]
    return torch.where(found < 0, -1, found % len(faces))


def with_drtk(points: Tensor, faces: Tensor, size_px: int) -> Tensor:
    placed = torch.cat([to_pixels(points, size_px), points[..., 2:] + 100], dim=2)
    return importlib.import_module("drtk").rasterize(placed, faces.int(), size_px, size_px)


def rate(function: Callable[..., Tensor], *arguments: object) -> float:
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < LEAST_S:
        function(*arguments)
        calls += 1
    return calls * BATCH / elapsed


if __name__ == "__main__":
    sphere, rng = Sphere(3), stream("benchmark")
    lumpy = sphere.vertices * torch.tensor([0.5, 0.6, 0.9]) + 0.01 * torch.randn(BATCH, 642, 3, generator=rng)
    meshes = lumpy @ random_rotations(BATCH, rng).mT
    peers = {"pytorch3d": with_pytorch3d, "drtk": with_drtk}
    rows = []
    for name, draw in ({"Bowtie": rasterise} | {name: x for name, x in peers.items() if find_spec(name)}).items():
        agreement = (draw(meshes, sphere.faces, 64) == rasterise(meshes, sphere.faces, 64)).double().mean()
        rates = {f"{size_px} px": round(rate(draw, meshes, sphere.faces, size_px)) for size_px in SIZES_PX}
        rows.append({"Rasteriser": name, **rates, "Pixels with Bowtie's face": f"{agreement:.2%}"})
    record("rasteriser", rows)
