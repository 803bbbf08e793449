"""From a photo to the features that `enroll` stores and `predict` compares.

Photos go through the networks one at a time, so that no answer depends, even in its last bit, on other photos.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from bowtie.observer import Observer
from pipeline_lib.datasets.images import Box, crop
from pipeline_lib.pixels import to_unit
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.training.compute import Compute


@dataclass(frozen=True)
class Query:
    """Unit features [N, C] and [N, D], from the observer and, if there is one, the teacher."""

    general: Tensor
    expert: Tensor | None


def blend(glance: Tensor, look: Tensor) -> Tensor:
    """The glance at the whole photo counts for a third, which softens a bad box."""
    return F.normalize(glance + 2 * look)


class Describer:
    def __init__(self, observer: Observer, teacher: Encoder | None, compute: Compute) -> None:
        self.observer, self.teacher = compute.lower(observer), compute.lower(teacher) if teacher else None
        self.compute = compute

    def find(self, photo: Image.Image) -> tuple[Box, Tensor]:
        with torch.no_grad(), self.compute.autocast():
            return self.observer.find(photo)

    def query(self, photo: Image.Image, cropped: bool) -> Query:
        box, glance = (None, None) if cropped else self.find(photo)
        look = self.compute.run(self.observer, crop(photo, box, self.observer.look_px)[None])
        general = look if glance is None else blend(glance, look)
        if not self.teacher:
            return Query(general, None)
        image = crop(photo, box, self.teacher.backbone.input_px)
        return Query(general, self.compute.run(self.teacher.describe, image[None]))

    def shot(self, photo: Image.Image, cropped: bool) -> tuple[Box, dict[str, Tensor]]:
        """The object's box, and the features of several views of it. docs/model-format.md lists them."""
        box, glance = self.find(photo)
        box = Box(0, 0, *photo.size) if cropped else box
        look = crop(photo, box, self.observer.look_px)
        looks = self.compute.run(self.observer, torch.stack([look, look.flip(-1)]))
        features = {"general": torch.cat([glance[None], looks]), "thumbnails": crop(photo, None, 16)}

        if teacher := self.teacher:
            image = to_unit(crop(photo, box, teacher.backbone.input_px))
            pooled = self.compute.run(teacher.pooled, torch.stack([image, image.flip(-1)]))
            features |= {"pooled": pooled[0], "expert": self.compute.run(teacher.embed, pooled)}
        return box, features
