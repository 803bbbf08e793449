"""Sheets of pictures, for the eye to check what the numbers say. Each is uint8 [rows, columns, 3, S, S]."""

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torchvision.utils import make_grid

from pipeline_lib.datasets.images import to_picture
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import angles_to_rotations, stretch, turntable_azimuths_deg
from pipeline_lib.geometry.raster import rasterise
from pipeline_lib.pixels import resize, to_bytes, to_unit
from pipeline_lib.reconstruction.studio import Studio
from pipeline_lib.synthesis.bowtie import Bowtie, draw_noise
from pipeline_lib.training.compute import Compute


def sheet_picture(sheet: Tensor) -> Image.Image:
    return to_picture(make_grid(sheet.flatten(0, 1), nrow=sheet.shape[1], padding=2, pad_value=255))


def spread(values: Tensor, count: int) -> Tensor:
    """At most `count` evenly spaced entries: a choice that does not look at the results."""
    return values[torch.linspace(0, len(values) - 1, min(count, len(values))).long()]


def generated_turntables(
    bowtie: Bowtie, photos: Tensor, features: Tensor, azimuths: int, compute: Compute, rng: torch.Generator
) -> Tensor:
    """Each photo, then what the generator makes of it all the way round, with the noise held fixed."""
    rotations = angles_to_rotations(turntable_azimuths_deg(azimuths)).repeat(len(photos), 1, 1)
    features, noise = (x.repeat_interleave(azimuths, dim=0) for x in (features, draw_noise(len(photos), rng)))
    fakes = bowtie.paint(compute, features, rotations, noise)
    return torch.cat([photos[:, None], fakes.unflatten(0, (-1, azimuths))], dim=1)


@torch.no_grad()
def mesh_overlays(studio: Studio, data: Prepared, rows: Tensor, tokens: Tensor, masks: Tensor, azimuths: int) -> Tensor:
    """Each photo, its estimated mask, its shaded mesh laid over it, and the textured mesh all the way round."""
    network, size_px = studio.network, studio.size_px
    photos = resize(to_unit(data.high[rows]), size_px)
    extents = data.extents[rows].to(network.device)
    found = network(tokens[rows].to(network.device), extents)
    points = found.cameras.project(found.vertices)
    face_ids = rasterise(stretch(points, extents), network.sphere.faces, size_px).cpu()
    a, b, c = points[:, network.sphere.faces].cpu().unbind(2)
    light = F.normalize(torch.linalg.cross(b - a, c - a), dim=-1)[..., 2].abs()
    shaded = light.gather(1, face_ids.clamp(min=0).flatten(1)).view_as(face_ids)[:, None]
    overlay = photos.lerp(shaded * torch.tensor([0.3, 0.8, 1.0])[:, None, None], 0.7 * (face_ids >= 0)[:, None])
    masked = torch.ones_like(photos).lerp(photos, resize(to_unit(masks[rows]), size_px))

    subjects = studio.reconstruct(rows, tokens, data.extents, data.high, masks)
    turned = [
        studio.render(subjects, rotation.expand(len(rows), 3, 3)).images
        for rotation in angles_to_rotations(turntable_azimuths_deg(azimuths))
    ]
    return torch.stack([*map(to_bytes, (photos, masked, overlay)), *turned], dim=1)
