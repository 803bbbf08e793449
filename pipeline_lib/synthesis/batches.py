"""The photos that a bowtie may learn from, and the episodes and batches drawn from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.randomness import shuffled
from pipeline_lib.fewshot.episodes import ClassSampler
from pipeline_lib.geometry.cameras import mirror_rotations
from pipeline_lib.geometry.views import Views
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.training.augment import coin_flips, mirror
from pipeline_lib.training.loop import Step


@dataclass(frozen=True)
class Episode:
    """One query and a support set for every class, as indices into the training set."""

    queries: Tensor
    """[C]"""
    support: Tensor
    """[C, n], with -1 where a class has too few photos."""


@dataclass(frozen=True)
class Pictures:
    images: Tensor
    masks: Tensor
    rotations: Tensor
    view_known: Tensor
    features: Tensor
    """Of the photo itself, or of the photo that the render was made from."""
    labels: Tensor


@dataclass(frozen=True)
class Batch:
    n_photos: int
    targets: Pictures
    """What the generator is to match: that many photos, then renders."""
    guides: Tensor | None
    reals: Pictures
    """What the discriminator learns from: the same photos, then others from views like the renders'."""


@dataclass(frozen=True)
class TrainingSet:
    """Either the base training photos, or one trial's shots."""

    rows: Tensor
    """Where the photos are in the whole data set."""
    labels: Tensor
    images: Tensor
    masks: Tensor
    """This and `images` are the whole data set's, which may not fit in memory. Only `rows` are read."""
    views: Views
    features: Tensor
    """The student's."""
    query_features: Tensor
    """What stands for each photo when it is the query. For shots, the features of their mirror images."""
    renders: Renders
    """From new views."""
    own_views: Renders
    """One of each photo, from its own view."""
    support_renders: dict[str, Tensor] = field(default_factory=dict)
    """The student's features [C, m, D] of each kind of render that joins the support set."""

    @cached_property
    def sampler(self) -> ClassSampler:
        return ClassSampler(self.labels)

    @cached_property
    def _render_sources(self) -> Tensor:
        return places_in(self.rows, self.renders.sources)

    @cached_property
    def _own_view_of(self) -> Tensor:
        return places_in(self.own_views.sources, self.rows)

    def restricted(self, cameras: bool, renders: bool) -> Self:
        """Without what FBNet, as published, does not have."""
        kept = self if cameras else replace(self, views=Views.unknown(len(self.rows)))
        return kept if renders else replace(kept, renders=Renders.none(self.images.shape[-1]), support_renders={})

    def episode(self, n_support: int, rng: torch.Generator) -> Episode:
        """The query is left out of the support, unless it is its class's only photo.

        So at k = 1 the shot is the support and its mirror image is the query: no second photo is borrowed.
        """
        order = F.pad(self.sampler.shuffled(rng), (0, 1), value=-1)
        queries, support = order[:, 0], order[:, 1 : 1 + n_support].clone()
        support[:, 0] = torch.where(self.sampler.counts == 1, queries, support[:, 0])
        return Episode(queries, support)

    def batch(self, episode: Episode, n_photos: int, n_renders: int, guided: bool, step: Step) -> Batch:
        """Support photos of as many different classes as there are, and random renders, half of them mirrored."""
        rng, renders = step.rng, self.renders
        classes = shuffled(episode.support[:, 0], rng)
        photos = classes[torch.arange(n_photos) % len(classes)]
        chosen = torch.randint(len(renders), (n_renders,), generator=rng) if len(renders) else photos[:0]
        rare = self.views.draw_all_round(n_renders + 1, rng)[: len(chosen)]  # torch refuses to draw none
        shown, flips = torch.cat([photos, rare]), coin_flips(n_photos + len(chosen), rng)

        def pictures(sources: Tensor, images: Tensor, masks: Tensor, rotations: Tensor, known: Tensor) -> Pictures:
            return Pictures(
                mirror(to_unit(images), flips),
                mirror(to_unit(masks), flips),
                step.put(torch.where(flips[:, None, None], mirror_rotations(rotations), rotations)),
                step.put(known),
                step.take(self.features, sources),
                step.take(self.sampler.labels, sources),
            )

        images, masks = (step.take(x, self.rows[shown]) for x in (self.images, self.masks))
        rotations, known = self.views.own_or_typical(shown, rng), self.views.known[shown]
        rendered = step.take(renders.guides, chosen)
        targets = pictures(
            torch.cat([photos, self._render_sources[chosen]]),
            torch.cat([images[:n_photos], rendered[:, :3]]),
            torch.cat([masks[:n_photos], rendered[:, 3:4]]),
            torch.cat([rotations[:n_photos], renders.rotations[chosen]]),
            F.pad(known[:n_photos], (0, len(chosen)), value=True),
        )
        guides = None
        if guided:
            own_views = step.take(self.own_views.guides, self._own_view_of[photos])
            guides = mirror(to_unit(torch.cat([own_views, rendered])), flips)
        return Batch(n_photos, targets, guides, pictures(shown, images, masks, rotations, known))


def places_in(rows: Tensor, wanted: Tensor) -> Tensor:
    """Where each of `wanted` is in `rows`."""
    order = rows.argsort()
    return order[torch.searchsorted(rows[order], wanted)]
