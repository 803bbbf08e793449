"""Measures of pictures, as plain functions of tensors. PCK and IoU are in `reconstruction.metrics`."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.randomness import shuffled
from pipeline_lib.geometry.cameras import azimuth_gaps_deg

SECTOR_DEG = 60

_LEAST_SPLIT = 5
_ZERO_STEP_DEG = 2


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """FID (Heusel et al. 2017): |m1 - m2|^2 + tr(C1 + C2 - 2 sqrt(C1 C2)), for two sets of features [n, D].

    The trace of the root of the covariances' product is the sum of the singular values of the centred
    sets' product. That needs no matrix root, and is exact when n is below D.
    """
    first, second = first.double(), second.double()
    a, b = ((x - x.mean(0)) / math.sqrt(len(x) - 1) for x in (first, second))
    shift = (first.mean(0) - second.mean(0)).square().sum()
    return float(shift + a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum())


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """KID (Binkowski et al. 2018): the unbiased squared MMD with the kernel (x . y / D + 1)^3. It can be negative."""

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return (x.double() @ y.double().T / x.shape[1] + 1) ** 3

    def within(x: Tensor) -> Tensor:
        return kernel(x, x).fill_diagonal_(0).sum() / (len(x) * (len(x) - 1))

    return float(within(first) + within(second) - 2 * kernel(first, second).mean())


def inception_scores(logits: Tensor, rng: torch.Generator, splits: int = 10) -> list[float]:
    """IS (Salimans et al. 2016): exp E KL(p(y | x) || p(y)), of each of some shuffled splits.

    It cannot exceed a split's size, so with too few images there is none.
    """
    if len(logits) < _LEAST_SPLIT * splits:
        return []
    scores = []
    for part in shuffled(logits.double(), rng).tensor_split(splits):
        log_p = part.log_softmax(1)
        log_marginal = log_p.logsumexp(0) - math.log(len(part))
        scores.append(float((log_p.exp() * (log_p - log_marginal)).sum(1).mean().exp()))
    return scores


def nearest_distance(features: Tensor, training: Tensor) -> float:
    """The median cosine distance to the nearest training photo. Well under test photos' own, it shows copying."""
    features = F.normalize(features.float())
    nearest = [(features @ F.normalize(part.float()).T).amax(1) for part in training.split(2048)]
    return float(1 - torch.stack(nearest).amax(0).median())


def pair_distance(first: Tensor, second: Tensor) -> float:
    """The mean cosine distance between two sets of features [n, D], row by row."""
    return float(1 - F.cosine_similarity(first.float(), second.float()).mean())


def class_consistency(scores: Tensor, labels: Tensor) -> Tensor:
    """[C]: the percentage of each class's pictures to which a judge's `scores` [N, C] give their own class."""
    return 100 * labels.bincount((scores.argmax(1) == labels).double()) / labels.bincount()


def sectors(azimuths_deg: Tensor) -> Tensor:
    """Sector 0 is centred on the front, and sector 3 on the rear."""
    return ((azimuths_deg + SECTOR_DEG / 2) // SECTOR_DEG).long() % (360 // SECTOR_DEG)


def view_errors(seen_deg: Tensor, true_deg: Tensor) -> dict[str, object]:
    """The median gap, over the whole circle and in each sector that has pictures."""
    gaps, sector = azimuth_gaps_deg(seen_deg, true_deg), sectors(true_deg)
    by_sector = [
        {
            "azimuth_deg": s * SECTOR_DEG,
            "error_deg": float(gaps[sector == s].median()),
            "n": int((sector == s).sum()),
        }
        for s in sector.unique().tolist()
    ]
    return {"error_deg": float(gaps.median()), "n": len(gaps), "sectors": by_sector}


def aligned_view_error(seen_deg: Tensor, asked_deg: Tensor) -> float:
    """The median gap for a generator whose angles are its own: at the best zero, and in the better direction."""
    zeros = torch.arange(0, 360, _ZERO_STEP_DEG)[:, None]
    turned = torch.cat([zeros + asked_deg, zeros - asked_deg])
    return float(azimuth_gaps_deg(seen_deg, turned).median(1).values.min())


def psnr(images: Tensor, targets: Tensor, masks: Tensor) -> float:
    """In decibels, inside the masks: the mean over 8-bit images."""
    weights = to_unit(masks)
    errors = (weights * (to_unit(images) - to_unit(targets)).square().mean(1, True)).sum((1, 2, 3))
    return float(-10 * (errors / weights.sum((1, 2, 3))).log10().mean())
