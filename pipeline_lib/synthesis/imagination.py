"""From a photo to new views of its object. `imagine`, `enroll` and the scores all go through here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.pixels import dilate, resize, to_bytes
from pipeline_lib.core.randomness import stream
from pipeline_lib.geometry.views import random_rotations
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor, TexturedMeshes
from pipeline_lib.reconstruction.rendering import Layer, Windows
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.frames import Frames, Framing

FRAME_PX = 256

_PHOTOS_AT_ONCE, _VIEWS_AT_ONCE = 8, 6


@dataclass(frozen=True)
class Crops:
    """Photos, cut to their objects, in the forms that the networks take."""

    low: Tensor
    for_meshes: MeshInputs | None

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)(self.low[rows], self.for_meshes and self.for_meshes[rows])


@dataclass(frozen=True)
class Scene:
    """For each of some photos, all that stays the same while its object turns."""

    features: Tensor
    """[N, D]: the student's."""
    style: Tensor
    noise: Tensor
    mesh: TexturedMeshes | None
    background: Tensor
    """[N, 3, S, S], at the size of the frames."""

    def __getitem__(self, index: Tensor) -> Self:
        return replace(self, **{name: part[index] for name, part in vars(self).items() if part is not None})

    def levelled(self) -> Self:
        return replace(self, mesh=self.mesh and self.mesh.levelled())


@dataclass(frozen=True)
class Imaginer:
    student: Encoder
    bowtie: Bowtie
    reconstructor: Reconstructor | None
    compute: Compute

    @classmethod
    def of(cls, model: Model, compute: Compute) -> Self:
        student = compute.for_inference(model.get_network("student", Encoder))
        bowtie = model.get_network("bowtie", Bowtie).to(compute.device)
        return cls(student, bowtie, Reconstructor.of(model, compute.device), compute)

    @property
    def image_px(self) -> int:
        return self.bowtie.config["image_px"]

    @torch.no_grad()
    def scene(
        self,
        crops: Crops,
        size_px: int = FRAME_PX,
        others: Sequence[Crops] = (),
        style: Crops | None = None,
        seed: int = 0,
    ) -> Scene:
        """`others` of a photo's class fill the sides that it does not show; a `style` gives its colours."""
        features = self.compute.run(self.student.encode, crops.low).to(self.compute.device)
        styled = features if style is None else self.compute.run(self.student.encode, style.low).to(features)
        noise = self.bowtie.draw_noise(1, stream(seed)).to(features).expand(len(features), -1)
        scene = Scene(features, styled, noise, None, features.new_zeros(len(features), 3, size_px, size_px))
        if not self.reconstructor:
            return scene

        def reconstruct(some: Crops) -> TexturedMeshes:
            assert self.reconstructor and some.for_meshes
            return self.reconstructor.reconstruct(some.for_meshes, size_px)

        mesh = reconstruct(crops)
        if others:
            mesh = self.reconstructor.completed(mesh, [reconstruct(other) for other in others])
        scene = replace(scene, mesh=mesh.dressed_as(reconstruct(style)) if style else mesh)
        background = mesh.backgrounds[:, :3]
        if not self.bowtie.generator.is_guided:  # which paints its own round the object
            background = background.mean((2, 3), keepdim=True).expand_as(background)
        return replace(scene, background=background)

    def _generate(self, scene: Scene, rotations: Tensor, guides: Tensor | None) -> Tensor:
        features, noise, style = (x.expand(len(rotations), -1) for x in (scene.features, scene.noise, scene.style))
        with self.compute.autocast():
            return self.bowtie.imagine(features, rotations, noise, guides, style)

    def frames(self, scene: Scene, rotations: Tensor) -> Frames:
        """Of a scene of one photo: a frame for each of `rotations` [V, 3, 3]."""
        parts = [self._frames(scene, some.to(self.compute.device)) for some in rotations.split(_VIEWS_AT_ONCE)]
        boxes, *layers = (torch.cat(x).cpu() for x in zip(*parts, strict=True))
        return Frames(layers[0], boxes, *layers[1:])

    @torch.no_grad()
    def _frames(self, scene: Scene, rotations: Tensor) -> tuple[Tensor, ...]:
        """The boxes, the pictures and, if the generator is guided, the bare renders."""
        size_px, background = scene.background.shape[-1], scene.background.expand(len(rotations), -1, -1, -1)
        if not (scene.mesh and self.reconstructor):  # nothing says what the object's proportions are
            whole = torch.tensor([0.0, 0, 1, 1]).expand(len(rotations), 4)
            return whole, to_bytes(resize(self._generate(scene, rotations, None), size_px, "bicubic"))

        meshes, sphere = scene.mesh.expanded(len(rotations)), self.reconstructor.network.sphere
        windows, frames = Windows.around(meshes, rotations), Windows.at_one_scale(meshes, rotations)
        framing = Framing.of(windows, frames)
        if not self.bowtie.generator.is_guided:
            pasted = framing.paste(F.pad(self._generate(scene, rotations, None), (0, 0, 0, 0, 0, 1), value=1), size_px)
            return framing.boxes, to_bytes(pasted[:, :3] + (1 - pasted[:, 3:]) * background)

        colours, coverage = Layer.draw_colours(meshes, sphere, frames, size_px)
        renders = colours + (1 - coverage) * background
        # What the generator changes at its own size, on and beside the object, is laid over the sharp render.
        layer = Layer.draw(meshes, sphere, windows, self.image_px)
        reduced = resize(scene.background, 2 * self.image_px).expand(len(rotations), -1, -1, -1)
        guides = layer.guides(F.pad(framing.cut(reduced, self.image_px), (0, 0, 0, 0, 0, 1), value=1))
        near = F.avg_pool2d(dilate(layer.coverage, self.image_px // 16), 5, 1, 2)
        changes = framing.paste(near * (self._generate(scene, rotations, guides) - guides[:, :3]), size_px)
        return framing.boxes, to_bytes(renders + changes), to_bytes(renders)

    def turn(
        self, crops: Crops, rows: Tensor, rotations: Tensor, size_px: int = FRAME_PX, level: bool = False, seed: int = 0
    ) -> Iterable[Frames]:
        """The frames of each of these `rows` of the photos, at its `rotations` [N, V, 3, 3]. None affects another."""

        def frames(places: Tensor) -> list[Frames]:
            scenes = self.scene(crops[rows[places]], size_px, seed=seed)
            scenes = scenes.levelled() if level else scenes
            return [self.frames(scenes[torch.tensor([n])], views) for n, views in enumerate(rotations[places])]

        return self.compute.in_batches(frames, torch.arange(len(rows)), _PHOTOS_AT_ONCE, "views")

    def views(self, crops: Crops, rows: Tensor, rotations: Tensor, **options: Any) -> Tensor:
        """Those frames as networks see them: 8-bit [N, V, 3, S, S]."""
        return torch.stack([frames.crops(self.image_px) for frames in self.turn(crops, rows, rotations, **options)])

    def view_features(self, crops: Crops, rows: Tensor, count: int) -> Tensor:
        """The student's features [N, count, D] of views of each photo, from the same directions for all."""
        rotations = random_rotations(count, stream("enroll")).expand(len(rows), -1, -1, -1)
        views = self.views(crops, rows, rotations, size_px=2 * self.image_px, level=True)
        return self.compute.map(self.student.encode, views.flatten(0, 1)).unflatten(0, (-1, count))
