"""From a photo to new views of its object. `imagine`, `enroll` and the scores all go through here."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.core.pixels import to_bytes
from pipeline_lib.core.randomness import stream
from pipeline_lib.geometry.views import random_rotations
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.synthesis.bowtie import Bowtie


@dataclass(frozen=True)
class Imaginer:
    student: Encoder
    bowtie: Bowtie
    compute: Compute

    @classmethod
    def of(cls, model: Model, compute: Compute) -> Self:
        student = compute.for_inference(model.get_network("student", Encoder))
        return cls(student, model.get_network("bowtie", Bowtie).to(compute.device), compute)

    @property
    def image_px(self) -> int:
        return self.bowtie.config["image_px"]

    def views(self, photos: Tensor, rotations: Tensor, styles: Tensor | None = None, seed: int = 0) -> Tensor:
        """8-bit [N, V, 3, S, S]: each 8-bit crop's object at its `rotations` [N, V, 3, 3].

        The noise depends on `seed` alone, so a turntable does not flicker, and no photo affects another.
        """
        count = rotations.shape[1]
        features = self.compute.map(self.student.encode, photos)
        style = features if styles is None else self.compute.map(self.student.encode, styles)
        features, style = (x.repeat_interleave(count, 0) for x in (features, style))
        noise = self.bowtie.draw_noise(1, stream(seed)).expand(len(features), -1)
        images = self.compute.map(self.bowtie.imagine, features, rotations.flatten(0, 1), noise, style)
        return to_bytes(images).unflatten(0, (-1, count))

    def view_features(self, photos: Tensor, count: int) -> Tensor:
        """The student's features [N, count, D] of views of each 8-bit crop, from the same directions for all."""
        rotations = random_rotations(count, stream("enroll"))
        views = (self.views(batch, rotations.expand(len(batch), -1, -1, -1)) for batch in photos.split(256))
        return torch.cat([self.compute.map(self.student.encode, x.flatten(0, 1)) for x in views]).unflatten(
            0, (-1, count)
        )
