"""Textured meshes from photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.inpainting import borrow_detail
from pipeline_lib.core.model import Model
from pipeline_lib.core.pixels import dilate, erode, fill, look_up, resize, to_unit
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.cameras import Cameras, rotate, stretch
from pipeline_lib.reconstruction.completion import CompletionNetwork, complete
from pipeline_lib.reconstruction.limbs import spokes, without_limbs
from pipeline_lib.reconstruction.network import MeshNetwork, Prediction
from pipeline_lib.reconstruction.refinement import refine
from pipeline_lib.reconstruction.segmenter import tighten
from pipeline_lib.reconstruction.texture import facing, on_chart, read_photo, texture_flow

_MOST_PITCH = 0.8
_SCENERY_CELLS, _MOST_SCENERY_DETAIL = 12, 0.15


@dataclass(frozen=True)
class MeshInputs:
    """What reconstruction may know of each photo."""

    tokens: Tensor
    extents: Tensor
    photos: Tensor
    masks: Tensor
    """8-bit, as are the photos."""

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @classmethod
    def open(cls, data: Prepared, tokens_folder: Path, masks_folder: Path) -> Self:
        tokens, masks = open_array(tokens_folder / "tokens.npy"), open_array(masks_folder / "masks.npy")
        return cls(tokens, data.extents, data.high, masks)


@dataclass(frozen=True)
class TexturedMeshes:
    """Reconstructed photos. All meshes share their connectivity, so any texture fits any shape."""

    vertices: Tensor
    keypoints: Tensor
    cameras: Cameras
    extents: Tensor
    flow: Tensor
    textures: Tensor
    """[N, 3, T, T]: the photo, with its object's colours spread over the background."""
    charts: Tensor
    backgrounds: Tensor
    """[N, 4, T, T]: the photo with its object painted out, and where it did not have to be."""

    def __len__(self) -> int:
        return len(self.vertices)

    def __getitem__(self, index: Tensor) -> Self:
        return type(self)(**{name: values[index] for name, values in vars(self).items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        def joined(items: Sequence[object]) -> dict[str, Any]:
            columns = {name: [getattr(item, name) for item in items] for name in vars(items[0])}
            return {name: Cameras(**joined(x)) if name == "cameras" else torch.cat(x) for name, x in columns.items()}

        return cls(**joined(parts))

    def repeated(self, count: int) -> Self:
        return self[torch.arange(len(self)).repeat_interleave(count)]

    def expanded(self, count: int) -> Self:
        """One mesh several times over, without copies."""

        def several(values: Tensor) -> Tensor:
            return values.expand(count, *values.shape[1:])

        parts = {name: several(x) for name, x in vars(self).items() if isinstance(x, Tensor)}
        return replace(self, **parts, cameras=Cameras(*map(several, vars(self.cameras).values())))

    @property
    def points(self) -> Tensor:
        """The vertices, and the keypoints, which limbs reach to."""
        return torch.cat([self.vertices, self.keypoints], dim=1)

    def levelled(self) -> Self:
        """Pitched as in the photo, so that a swimmer lies level. From the front, that cannot be seen."""
        rotations = self.cameras.rotations
        pitch = torch.atan2(rotations[:, 1, 2], rotations[:, 1, 1]) * rotations[:, 2, 0].abs()
        turns = F.pad(-pitch.clamp(-_MOST_PITCH, _MOST_PITCH)[:, None, None], (0, 2))
        vertices, keypoints, rows = (rotate(x, turns) for x in (self.vertices, self.keypoints, rotations))
        return replace(self, vertices=vertices, keypoints=keypoints, cameras=replace(self.cameras, rotations=rows))

    def dressed_as(self, others: Self) -> Self:
        return replace(self, flow=others.flow, textures=others.textures, charts=others.charts)


def paint_out(images: Tensor, clear: Tensor) -> Tensor:
    """Backgrounds [N, 4, S, S]: what is not `clear` is made up from the rest, and `clear` is the last channel."""
    made_up = fill(images, clear) + borrow_detail(images, clear, _SCENERY_CELLS, _MOST_SCENERY_DETAIL)
    return torch.cat([made_up, clear], dim=1)


@dataclass(frozen=True)
class Reconstructor:
    network: MeshNetwork
    completion: CompletionNetwork | None

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self | None:
        """What the `mesh` stage trained, if anything."""
        if not (folder / "mesh.safetensors").exists():
            return None
        completion = CompletionNetwork.load(folder / "completion.safetensors")
        return cls(MeshNetwork.load(folder / "mesh.safetensors").to(device), completion.to(device))

    @classmethod
    def of(cls, model: Model, device: torch.device) -> Self | None:
        if "mesh" not in model.parts:
            return None
        completion = model.get_network("completion", CompletionNetwork) if "completion" in model.parts else None
        return cls(model.get_network("mesh", MeshNetwork).to(device), completion and completion.to(device))

    @torch.no_grad()
    def predict(self, inputs: MeshInputs) -> Prediction:
        return self.network(inputs.tokens.to(self.network.device), inputs.extents.to(self.network.device))

    @torch.no_grad()
    def refined(self, inputs: MeshInputs) -> tuple[Prediction, Tensor]:
        """Each predicted mesh, fitted to the part of its mask that is surely the body. Also gives that part."""
        found, network = self.predict(inputs), self.network
        extents, photos, masks = (x.to(network.device) for x in (inputs.extents, inputs.photos, inputs.masks))
        tight = tighten(to_unit(masks), resize(to_unit(photos), 3 * masks.shape[-1] // 2))
        bodies = without_limbs(tight, found.detections, network.is_limb, extents)
        return refine(network, found, bodies, extents), bodies

    @torch.no_grad()
    def reconstruct(self, inputs: MeshInputs, texture_px: int) -> TexturedMeshes:
        """The refined meshes, each textured from its own photo."""
        network, sphere, (found, bodies) = self.network, self.network.sphere, self.refined(inputs)
        extents, photos, masks = (x.to(network.device) for x in (inputs.extents, inputs.photos, inputs.masks))
        images, masks = resize(to_unit(photos), texture_px, "bicubic").clamp(0, 1), to_unit(masks)

        # Pixels on the outline mix object and background, so neither fill may use them.
        textures = fill(images, erode(resize(bodies, texture_px), max(1, texture_px // 120)).square())
        masks = masks.maximum(spokes(found.detections, network.is_limb, extents, masks.shape[-1]))
        clear = resize(erode((1 - 2 * masks).clamp(min=0), masks.shape[-1] // 24), texture_px)

        points = found.cameras.project(found.vertices)
        places = stretch(points[..., :2], extents)
        on_object = look_up(dilate(bodies, 1), places[:, None])[:, 0, 0]
        flow = texture_flow(places, facing(points, sphere).minimum(2 * on_object - 0.5), sphere)
        keypoints, backgrounds = network.keypoints(found.vertices, found.limbs), paint_out(images, clear)
        meshes = TexturedMeshes(
            found.vertices, keypoints, found.cameras, extents, flow, textures, textures, backgrounds
        )
        return self.completed(meshes)

    def shown_charts(self, meshes: TexturedMeshes) -> tuple[Tensor, Tensor]:
        """The colours that the photos give each chart, from either side, and how far they do."""
        flow = on_chart(meshes.flow, self.network.sphere, meshes.textures.shape[-1] // 2)
        colours, shown = read_photo(flow, meshes.textures)
        return colours / shown.clamp(min=1e-4), shown

    @torch.no_grad()
    def completed(self, meshes: TexturedMeshes, others: Sequence[TexturedMeshes] = ()) -> TexturedMeshes:
        """What a photo does not show comes from the `others`, which are of its class, or else is predicted."""
        charts, shown = self.shown_charts(meshes)
        for other in others:
            colours, offered = self.shown_charts(other)
            taken = (1 - shown) * offered
            charts, shown = charts.lerp(colours, taken / (shown + taken).clamp(min=1e-4)), shown + taken
        return replace(meshes, charts=complete(charts, shown, self.completion))

    def as_seen_from(self, meshes: TexturedMeshes, rotations: Tensor) -> TexturedMeshes:
        """With only that part of each texture which a photo from these other views would have given too."""
        sphere = self.network.sphere
        cosines = facing(meshes.vertices @ rotations.to(meshes.vertices).mT, sphere)
        kept = texture_flow(meshes.flow[..., :2], cosines, sphere)[..., 4:].sum(-1, keepdim=True)
        return self.completed(replace(meshes, flow=torch.cat([meshes.flow[..., :4], kept * meshes.flow[..., 4:]], -1)))
