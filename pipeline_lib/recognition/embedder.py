"""The one way from a photo to its features, by a model's recipe.

Each photo goes through the networks alone, so that no answer depends, even in its last bit, on other photos.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.model import Model
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.finding import box_around, object_scores
from pipeline_lib.recognition.recipe import Recipe, View

_ZOOM_MARGIN = 0.35


class Embedder:
    def __init__(self, model: Model, compute: Compute, only: Iterable[str] | None = None) -> None:
        """`only` names the embeddings that will be asked for."""
        self.recipe, self.compute = Recipe.from_json(model.parts["recipe"]), compute
        names = {*(self.recipe.views if only is None else only), self.recipe.finder.network}
        self.encoders = {name: compute.for_inference(model.get_network(name, Encoder)) for name in names}
        self.domain = Domain(**model.get("domain")[1]) if "domain" in model.parts else None

    def pool(self, name: str, image: Tensor) -> Tensor:
        """The pooled feature [C] of an 8-bit crop."""
        return self.compute.run(self.encoders[name].pool, image[None])[0]

    def glance(self, photo: Image.Image, frame: Box) -> tuple[Box, Tensor]:
        """The box of the object in this part of the photo, and that part's pooled feature."""
        finder = self.recipe.finder
        image = crop(photo, frame, finder.glance_px)[None].to(self.compute.device)
        with torch.no_grad(), self.compute.autocast():
            found = self.encoders[finder.network].patches(image)
        patches, saliency, pooled = (x[0].float().cpu() for x in found)
        return box_around(object_scores(patches, saliency, finder.seed_share), saliency, frame), pooled

    def zoom(self, photo: Image.Image, box: Box) -> Box:
        """A closer box round the object that is roughly in this one."""
        return self.glance(photo, box.widened(_ZOOM_MARGIN).clip(*photo.size))[0]


class Embedded(Mapping[str, Tensor]):
    """One photo's query feature [1, D] in each embedding. A network runs only when its feature is looked up."""

    def __init__(self, embedder: Embedder, photo: Image.Image, box: Box | None) -> None:
        """Without a `box`, the object is searched for."""
        self.embedder, self.photo, self.searched = embedder, photo, box is None
        self._frame = box or Box(0, 0, *photo.size)
        self._pooled: dict[tuple[str, Box, int, bool], Tensor] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.embedder.recipe.views)

    def __len__(self) -> int:
        return len(self.embedder.recipe.views)

    def __getitem__(self, name: str) -> Tensor:
        views = self.embedder.recipe.views[name]
        used = [view for view in views if view.query_weight and (self.searched or not view.whole)]
        return F.normalize(torch.stack([view.query_weight * self._feature(name, view) for view in used]).sum(0)[None])

    @cached_property
    def box(self) -> Box:
        """Tight round the object."""
        if not self.searched:
            return self._frame
        finder = self.embedder.recipe.finder
        box, pooled = self.embedder.glance(self.photo, self._frame)
        self._pooled[finder.network, self._frame, finder.glance_px, False] = pooled
        for _ in range(finder.zooms if self._is_small(box) else 0):
            box = self.embedder.zoom(self.photo, box)
        return box

    def views(self, name: str) -> Tensor:
        """[V, D]"""
        return torch.stack([self._feature(name, view) for view in self.embedder.recipe.views[name]])

    def typicality(self) -> Tensor:
        """Positive if the object is of the teacher's kind."""
        assert self.embedder.domain
        view = next(view for view in self.embedder.recipe.views["teacher"] if not view.whole)
        return self.embedder.domain.typicality(self._pool("teacher", view)[None])[0]

    def _is_small(self, box: Box) -> bool:
        return box.area <= self.embedder.recipe.finder.crop_below * self._frame.area

    def _pool(self, name: str, view: View) -> Tensor:
        region = self._frame
        if self.searched and self._is_small(self.box) and not view.whole:
            region = self.box.widened(self.embedder.recipe.finder.margin).clip(*self.photo.size)
        key = (name, region, view.size_px, view.mirrored)
        if key not in self._pooled:
            image = crop(self.photo, region, view.size_px)
            self._pooled[key] = self.embedder.pool(name, image.flip(-1) if view.mirrored else image)
        return self._pooled[key]

    def _feature(self, name: str, view: View) -> Tensor:
        return self.embedder.compute.run(self.embedder.encoders[name].embed, self._pool(name, view)[None])[0]
