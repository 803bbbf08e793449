"""Structure from motion: one symmetric 3D shape, and a camera per photo, from 2D keypoints.

Keypoints are [N, K, 3]: box-frame x and y, and 1 where the point is visible. `mirror` [K] gives each
point's partner on the other side, and `sides` [K] is 1 for left points, -1 for right ones, else 0.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.randomness import shuffled
from pipeline_lib.core.storage import load_tensors, save_tensors
from pipeline_lib.geometry.cameras import Cameras, angles_to_rotations, rows_to_rotations
from pipeline_lib.geometry.sphere import symmetrise

MIN_VISIBLE = 5
"""A camera has six unknowns; fewer points than this leave too little to tell a good fit from a bad one."""
MIN_PHOTOS = 20

_PHOTOS_AT_ONCE = 128
_RESTARTS = 8
_ROUNDS = 15
_SIDE_PRIOR = 0.02
_UPRIGHT_PRIOR = 0.004


@dataclass(frozen=True)
class Fit:
    cameras: Cameras
    costs: Tensor
    """[N]: the mean squared reprojection error, plus the priors."""


@dataclass(frozen=True)
class Structure:
    shape: Tensor
    """[K, 3]"""
    rows: Tensor
    """The photos that `cameras` belong to."""
    cameras: Cameras

    @classmethod
    def recover(
        cls,
        keypoints: Tensor,
        rows: Tensor,
        symmetry: tuple[Tensor, Tensor],
        device: torch.device,
        rng: torch.Generator,
    ) -> Self:
        """From those of these `rows` of the keypoints that show enough points. `symmetry` is `mirror` and `sides`."""
        rows = rows[has_enough_points(keypoints[rows])]
        keypoints, mirror, sides = (x.to(device) for x in (keypoints[rows], *symmetry))
        shape = recover_shape(keypoints, mirror, sides, rng)
        return cls(shape.cpu(), rows, fit_cameras(shape, keypoints, sides).cameras.to("cpu"))

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors = load_tensors(path)
        return cls(tensors.pop("shape"), tensors.pop("rows"), Cameras(**tensors))

    def save(self, path: Path) -> None:
        save_tensors(path, {"shape": self.shape, "rows": self.rows, **vars(self.cameras)})


def has_enough_points(keypoints: Tensor) -> Tensor:
    return keypoints[..., 2].sum(1) >= MIN_VISIBLE


def why_unrecoverable(keypoints: Tensor, sides: Tensor) -> str | None:
    if not len(sides):
        return "the data has no keypoints, so no camera and no mesh can be learned"
    if not sides.any():
        return "no two keypoints are named as a left and right pair, so the object's sides cannot be told apart"
    if (usable := int(has_enough_points(keypoints).sum())) < MIN_PHOTOS:
        return f"{usable} base training photos show {MIN_VISIBLE} keypoints, and cameras need {MIN_PHOTOS}"
    return None


def fit_cameras(shape: Tensor, keypoints: Tensor, sides: Tensor, step_deg: float = 3, upright: bool = True) -> Fit:
    """The best camera for each photo of `shape` [K, 3], by trying every viewing direction on a grid.

    For one direction, scale, roll and shift are a complex linear regression with a closed form.
    Seeing only left points is evidence that the left side faces the camera. If the shape is known to be
    `upright`, level views are preferred where the points leave a choice.
    """
    azimuths, elevations = torch.cartesian_prod(
        torch.arange(0.0, 360, step_deg), torch.arange(-90.0 + step_deg, 90, step_deg)
    ).T.to(shape)
    directions = angles_to_rotations(azimuths, elevations)
    model = torch.view_as_complex((shape @ directions.mT)[..., :2].contiguous())
    tilt_costs = upright * _UPRIGHT_PRIOR * directions[:, 2, 1].square()

    count = len(keypoints)
    cost, (gain, shift) = shape.new_empty(count), model.new_empty(2, count)
    best = torch.empty_like(cost, dtype=torch.long)
    for rows in (slice(start, start + _PHOTOS_AT_ONCE) for start in range(0, count, _PHOTOS_AT_ONCE)):
        chunk = keypoints[rows]
        weights = chunk[..., 2] / chunk[..., 2].sum(1, keepdim=True)
        seen = torch.view_as_complex(chunk[..., :2].contiguous())
        centre = (weights * seen).sum(1, keepdim=True)
        model_centre = weights.to(model) @ model.T
        model_spread = (weights @ model.abs().square().T - model_centre.abs().square()).clamp(min=1e-6)
        similarity = (weights * (seen - centre)) @ model.conj().T / model_spread
        spread = (weights * (seen - centre).abs().square()).sum(1, keepdim=True)
        far_side_seen = ((chunk[..., 2] @ sides).sign()[:, None] * directions[:, 2, 0]).relu()
        costs = spread - similarity.abs().square() * model_spread + _SIDE_PRIOR * far_side_seen + tilt_costs
        cost[rows], best[rows] = costs.min(1)
        gain[rows], placed = (x.gather(1, best[rows, None])[:, 0] for x in (similarity, model_centre))
        shift[rows] = centre[:, 0] - gain[rows] * placed

    rotations = angles_to_rotations(azimuths[best], elevations[best], torch.rad2deg(gain.angle()))
    return Fit(Cameras(rotations, gain.abs(), torch.view_as_real(shift.clone())), cost)


def _fit_shape(cameras: Cameras, keypoints: Tensor, mirror: Tensor) -> Tensor:
    """The symmetric least-squares shape, centred, with its two farthest points 2 apart."""
    visible = keypoints[..., 2]
    projections = cameras.scales[:, None, None] * cameras.rotations[:, :2]
    normal = torch.einsum("nk,nij,nil->kjl", visible, projections, projections)
    target = torch.einsum("nk,nij,nki->kj", visible, projections, keypoints[..., :2] - cameras.shifts[:, None])
    flip = normal.new_tensor([-1, 1, 1])
    normal = normal + flip[:, None] * normal[mirror] * flip + 1e-4 * torch.eye(3).to(normal)
    shape = torch.linalg.solve(normal, target + flip * target[mirror])
    return (shape - shape.mean(0)) * 2 / torch.pdist(shape).max()


def recover_shape(keypoints: Tensor, mirror: Tensor, sides: Tensor, rng: torch.Generator) -> Tensor:
    """The upright shape [K, 3] that best explains the keypoints, by alternating least squares.

    A shape and its reflection in depth project alike. CMR asks a person which is right; here both are
    tried, and the one that turns the visible left or right points towards the camera costs less.
    """

    def refine(shape: Tensor, points: Tensor, step_deg: float) -> tuple[Tensor, Fit]:
        for _ in range(_ROUNDS):
            fit = fit_cameras(shape, points, sides, step_deg, upright=False)
            shape = _fit_shape(fit.cameras, points, mirror)
        return shape, fit_cameras(shape, points, sides, step_deg, upright=False)

    subset = shuffled(keypoints, rng)[:2000]
    candidates = []
    for _ in range(_RESTARTS):
        start = symmetrise(torch.randn(len(mirror), 3, generator=rng).to(keypoints), mirror)
        start[:, 0] = sides / 2
        shape, fit = refine(start, subset[:300], 12)
        candidates += [(shape, fit), refine(shape * shape.new_tensor([1, 1, -1]), subset[:300], 12)]
    shape, fit = refine(min(candidates, key=lambda candidate: float(candidate[1].costs.mean()))[0], subset, 6)

    # Photographers hold the camera level, so the photos' mean downward direction is the object's.
    down = F.pad(fit.cameras.rotations[:, 1, 1:].mean(0), (1, 0))
    return shape @ rows_to_rotations(torch.stack([down.new_tensor([1, 0, 0]), down])).T
