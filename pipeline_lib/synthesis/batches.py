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
class Batch:
    """Pictures for the generator to match: `n_real` photos, then renders."""

    n_real: int
    images: Tensor
    masks: Tensor
    rotations: Tensor
    view_known: Tensor
    features: Tensor
    """Of the photo itself, or of the photo that the render was made from."""
    labels: Tensor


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
    support_renders: dict[str, Tensor] = field(default_factory=dict)
    """The student's features [C, m, D] of each kind of render that joins the support set."""

    @cached_property
    def sampler(self) -> ClassSampler:
        return ClassSampler(self.labels)

    @cached_property
    def _render_sources(self) -> Tensor:
        order = self.rows.argsort()
        return order[torch.searchsorted(self.rows[order], self.renders.sources)]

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

    def batch(self, episode: Episode, n_real: int, n_renders: int, step: Step) -> Batch:
        """Support photos of as many different classes as there are, and random renders, half of them mirrored."""
        rng, renders = step.rng, self.renders
        classes = shuffled(episode.support[:, 0], rng)
        photos = classes[torch.arange(n_real) % len(classes)]
        chosen = torch.randint(len(renders), (n_renders,), generator=rng) if len(renders) else photos[:0]
        sources = torch.cat([photos, self._render_sources[chosen]])
        flips = coin_flips(len(sources), rng)

        def pictures(real: Tensor, rendered: Tensor) -> Tensor:
            return mirror(to_unit(torch.cat([step.take(real, self.rows[photos]), step.take(rendered, chosen)])), flips)

        rotations = torch.cat([self.views.own_or_typical(photos, rng), renders.rotations[chosen]])
        return Batch(
            n_real,
            pictures(self.images, renders.images),
            pictures(self.masks, renders.masks),
            step.put(torch.where(flips[:, None, None], mirror_rotations(rotations), rotations)),
            step.put(F.pad(self.views.known[photos], (0, len(chosen)), value=True)),
            step.take(self.features, sources),
            step.take(self.sampler.labels, sources),
        )
