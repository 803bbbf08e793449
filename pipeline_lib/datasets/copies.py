"""Copies and near-copies of a photo: saved again, resized, edited, cropped, mirrored, or the next frame of a burst.

Coarse descriptors propose pairs. Each pair is then aligned (Lucas and Kanade 1981), and is a match if its fine detail
agrees nearly everywhere. No network is needed.
"""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from pipeline_lib.core.boxes import stretch_pixels
from pipeline_lib.core.pixels import pixel_centres
from pipeline_lib.core.randomness import stream

THUMBNAIL_PX = 48

_SPANS = torch.tensor([(1, 0), *((0.88, x) for x in (-0.12, 0, 0.12)), *((0.75, x / 8) for x in range(-2, 3))])
"""The half-length and centre, along one side, of each part of a photo that a crop may be."""
_CELLS = 8
_WORTH_ALIGNING = 0.72
_MOST_MISMATCH = 0.15
_MOST_CHANGED = 0.015
"""Room for a watermark, but not for another object in the same scene."""
_FLAT = 0.002
_AT_ONCE = 512

# Whole photos may also be mirrored or turned: each is a map from the copy's frame into the original's.
_TURNS = torch.tensor([[[x, 0.0], [0, y]] for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))])
_TURNS = torch.cat([_TURNS, _TURNS.flip(2)])


def find_copies(thumbnails: Tensor, labels: Tensor, digests: Sequence[Hashable]) -> Tensor:
    """A number [N] for each 8-bit thumbnail [N, 3, 48, 48], which near-copies share, as do equal `digests`.

    All pairs within a class are searched. Between classes, only whole photos that were hardly changed are found.
    """
    classes = labels.argsort(stable=True).split(labels.unique(return_counts=True)[1].tolist())
    wholes, proposals = torch.empty(len(labels), _CELLS**2), []
    for rows in classes:
        grey = _grey(thumbnails[rows])
        wholes[rows] = _describe(grey, _SPANS[:1])[:, 0]
        proposals += [(rows[pairs], maps) for pairs, maps in _propose(grey, wholes[rows])]
    across = _collisions(wholes, labels)
    proposals.append((across, torch.eye(2, 3).expand(len(across), 2, 3)))
    pairs, maps = map(torch.cat, zip(*proposals, strict=True))
    batches = zip(pairs.split(_AT_ONCE), maps.split(_AT_ONCE), strict=True)
    mismatches = torch.cat([_mismatch(thumbnails[x[:, 0]], thumbnails[x[:, 1]], y) for x, y in batches])

    # Under a fixed camera, photos of different classes match too. A copy must then match far better than those do.
    limit, rivals = _MOST_MISMATCH, (mismatches < _MOST_MISMATCH) & (labels[pairs[:, 0]] != labels[pairs[:, 1]])
    if len(pairs[rivals].unique()) > len(labels) / 2:
        limit = max(0.002, float(mismatches[rivals].quantile(0.1)) / 3)
    first: dict[Hashable, int] = {}
    same = torch.tensor([(first.setdefault(digest, row), row) for row, digest in enumerate(digests)])
    return components(len(labels), torch.cat([pairs[mismatches < limit], same]))


def are_copies(image: Tensor, others: Tensor) -> Tensor:
    """[N], boolean: which of some 8-bit squares show what this one does, in about the same place."""
    ours, theirs = (stretch_pixels(x, THUMBNAIL_PX) for x in (image.expand_as(others), others))
    return (_mismatch(ours, theirs, torch.eye(2, 3).expand(len(others), 2, 3)) < _MOST_MISMATCH) | (
        others == image
    ).flatten(1).all(1)


def components(count: int, pairs: Tensor) -> Tensor:
    """A number [count] for each item, which items that are joined by `pairs` [P, 2] share."""
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.numpy().T)), (count, count))
    return torch.from_numpy(connected_components(graph, directed=False)[1]).long()


def _grey(thumbnails: Tensor) -> Tensor:
    return torch.einsum("nchw,c->nhw", thumbnails.float(), torch.tensor([0.299, 0.587, 0.114]) / 255)


def _gaussians(centres: Tensor, widths: Tensor | float) -> Tensor:
    """Rows that each average one side of a thumbnail round a centre."""
    return (-((pixel_centres(THUMBNAIL_PX)[0, :, 0] - centres[..., None]) / widths).square() / 2).softmax(-1)


def _describe(grey: Tensor, spans: Tensor) -> Tensor:
    """[N, spans x spans, 64]: for each part of each photo, how its cells differ from their surroundings."""
    halves, centres = spans[:, :1], spans[:, 1:]
    cells = centres + halves * pixel_centres(_CELLS)[0, :, 0]
    fine, coarse = (_gaussians(cells, width * halves[..., None] / _CELLS).flatten(0, 1) for width in (1, 2))
    parts = (fine @ grey @ fine.T - coarse @ grey @ coarse.T).view(len(grey), len(spans), _CELLS, len(spans), _CELLS)
    return F.normalize(parts.transpose(2, 3).reshape(len(grey), len(spans) ** 2, -1), dim=-1, eps=_FLAT)


def _propose(grey: Tensor, wholes: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Pairs [P, 2] of a possible copy and its original, and affine maps [P, 2, 3] from the first into the second."""
    (heights, ys), (widths, xs) = _SPANS[torch.cartesian_prod(*[torch.arange(len(_SPANS))] * 2)].permute(1, 2, 0)
    crops = torch.stack([widths, 0 * xs, xs, 0 * ys, heights, ys], dim=1).view(-1, 2, 3)
    maps = torch.cat([crops, F.pad(_TURNS[1:], (0, 1))])
    grids = F.affine_grid(maps[len(crops) :], [len(_TURNS) - 1, 1, _CELLS, _CELLS], align_corners=False)
    for originals in torch.arange(len(grey)).split(64):
        squares = wholes[originals].view(1, -1, _CELLS, _CELLS).expand(len(grids), -1, -1, -1)
        turned = F.grid_sample(squares, grids, mode="nearest", align_corners=False).transpose(0, 1).flatten(2)
        likeness = torch.cat([_describe(grey[originals], _SPANS), turned], dim=1) @ wholes.T
        best = likeness.amax(1).scatter(1, originals[:, None], -1)
        scores, copies = best.topk(min(3, len(grey)), dim=1)
        original, rank = (scores > _WORTH_ALIGNING).nonzero().T
        copy = copies[original, rank]
        yield torch.stack([copy, originals[original]], dim=1), maps[likeness[original, :, copy].argmax(1)]


def _collisions(wholes: Tensor, labels: Tensor) -> Tensor:
    """Pairs of different classes whose descriptors lie on the same side of some 16 random planes."""
    found = []
    for planes in torch.randn(8, wholes.shape[1], 16, generator=stream("copies")):
        order = ((wholes @ planes > 0) * 2 ** torch.arange(16)).sum(1).argsort(stable=True)
        found += [torch.stack([order[:-gap], order[gap:]], dim=1) for gap in (1, 2)]
    first, second = (pairs := torch.cat(found)).T
    return pairs[((wholes[first] * wholes[second]).sum(1) > 0.9) & (labels[first] != labels[second])].unique(dim=0)


def _detail(grey: Tensor, width_px: float) -> Tensor:
    """What is about this fine in thumbnails [N, H, W]."""
    centres = pixel_centres(THUMBNAIL_PX)[0, :, 0]
    fine, coarse = (_gaussians(centres, 2 * width_px * factor / THUMBNAIL_PX) for factor in (1, 2.5))
    return fine @ grey @ fine.T - coarse @ grey @ coarse.T


def _texture(grey: Tensor) -> Tensor:
    """The finest detail, with strong edges played down: two birds against the sky may have one outline."""
    detail = _detail(grey, 0.7)
    return detail / (F.avg_pool2d(detail.abs(), 5, 1, 2) + 0.02)


def _warp(images: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Images [P, C, H, W] as the maps see them, and where they have pixels to show [P, H, W]."""
    grid = F.affine_grid(maps, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False), grid.abs().amax(-1) < 0.96


def _unit(values: Tensor) -> Tensor:
    return F.normalize(values.flatten(1), eps=_FLAT * THUMBNAIL_PX)


def _align(copies: Tensor, originals: Tensor, maps: Tensor, width_px: float) -> tuple[Tensor, Tensor]:
    """Better maps, from detail of this width in grey thumbnails, and how well that detail then agrees."""
    target, points = (
        _unit(_detail(copies, width_px)).view_as(copies),
        F.pad(pixel_centres(THUMBNAIL_PX), (0, 1), value=1),
    )
    slopes = torch.stack(torch.gradient(target, spacing=2 / THUMBNAIL_PX, dim=(2, 1)), dim=1)
    jacobian = (slopes[:, :, None] * points.permute(2, 0, 1)).flatten(3).flatten(1, 2)
    inverse = torch.linalg.inv(jacobian @ jacobian.mT + 0.01 * torch.eye(6))
    for _ in range(4):
        seen, inside = _warp(originals[:, None], maps)
        wanted, found = _unit(inside * target), _unit(inside * _detail(seen[:, 0], width_px))
        maps = maps + maps[..., :2] @ (inverse @ (jacobian @ (wanted - found)[..., None])).view(-1, 2, 3)
    return maps, (wanted * found).sum(1)


def _changed_share(copies: Tensor, seen: Tensor, inside: Tensor) -> Tensor:
    """[P]: how much of each picture has colours that no edit of the whole would explain."""
    copies, seen = (F.avg_pool2d(x, 2).flatten(2).mT for x in (copies, seen))
    inside = F.avg_pool2d(inside.float(), 2).flatten(1)[..., None] == 1
    terms = F.pad(torch.cat([seen, seen.square()], dim=2), (0, 1), value=1) * inside
    edit = torch.linalg.solve(terms.mT @ terms + 1e-3 * torch.eye(7), terms.mT @ copies)
    return ((terms @ edit - copies * inside).abs().amax(2) > 0.2).float().mean(1)


def _mismatch(copies: Tensor, originals: Tensor, maps: Tensor) -> Tensor:
    """[P], from 0 to 1: the share of the fine detail that differs, once each original is aligned with its copy."""
    mismatches = torch.ones(len(maps))
    if not len(maps):
        return mismatches
    maps, agreement = _align(_grey(copies), _grey(originals), maps, width_px=2)
    if not len(kept := (agreement > 0.9).nonzero()[:, 0]):
        return mismatches
    copies, originals = copies[kept], originals[kept]
    maps = _align(_grey(copies), _grey(originals), maps[kept], width_px=1)[0]
    seen, inside = _warp(originals.float(), maps)
    agreement = (_unit(inside * _texture(_grey(copies))) * _unit(inside * _texture(_grey(seen)))).sum(1)
    overlaps = (inside.float().mean((1, 2)) > 0.7) & (maps[..., :2].det().abs() > 0.4)
    is_alike = overlaps & (_changed_share(copies / 255, seen / 255, inside) < _MOST_CHANGED)
    return mismatches.index_copy(0, kept, (1 - agreement).where(is_alike, 1))
