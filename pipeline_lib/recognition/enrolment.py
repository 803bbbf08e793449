"""From labelled photos to a gallery, and from two galleries to one."""

import hashlib
from collections import defaultdict
from collections.abc import Callable

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.errors import BowtieError
from pipeline_lib.core.threads import thread_map
from pipeline_lib.datasets.catalog import Catalog, Example
from pipeline_lib.datasets.copies import THUMBNAIL_PX, components, find_copies
from pipeline_lib.datasets.images import decode_region
from pipeline_lib.recognition.embedder import Embedded, Embedder
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.photo import Photo

Imagine = Callable[[Image.Image, Box], Tensor]
"""From a photo and its object's box to the mean feature [D] of generated views."""


def unreadable(catalog: Catalog) -> list[str]:
    """Decoding twice is cheap beside the networks, and reports a bad photo in seconds instead of minutes."""

    def fault(example: Example) -> str | None:
        path = catalog.root / example.path
        try:
            Photo.of(path, *decode_region(path, None, enough_px=THUMBNAIL_PX), example.box, cropped=False)
        except BowtieError as error:
            return str(error)
        return None

    return list(dict.fromkeys(filter(None, thread_map(fault, catalog.examples))))


def embed_examples(catalog: Catalog, embedder: Embedder, cropped: bool, imagine: Imagine | None = None) -> Gallery:
    def embed(example: Example) -> tuple[str, dict[str, Tensor]]:
        image, box, _ = Photo.open(catalog.root / example.path, example.box, cropped, embedder.recipe)
        embedded = Embedded(embedder, image, box)
        row = {name: embedded.views(name) for name in embedded} | {"searched": torch.tensor(embedded.searched)}
        row |= {"thumbnails": crop(image, box, 16), "copies": crop(image, box, THUMBNAIL_PX)}
        if "teacher" in embedder.recipe.views:
            row["typicality"] = embedded.typicality()
        if embedder.recipe.generated_views:
            row["generated"] = imagine(image, embedded.box) if imagine else 0 * row["teacher"][0]
        return hashlib.sha256(repr((image.size, example.box)).encode() + image.tobytes()).hexdigest()[:24], row

    examples = catalog.examples
    progress = tqdm(embedder.compute.each(embed, examples), "reading photos", len(examples), delay=2, leave=False)
    digests, rows = zip(*progress, strict=True)
    classes = [catalog.class_names[example.class_id] for example in examples]
    tensors = {key: torch.stack([row[key] for row in rows]) for key in rows[0]}
    gallery = Gallery(classes, [example.id for example in examples], list(digests), tensors)
    return gallery.with_tensors(copies=find_copies(tensors["copies"], gallery.labels, digests))


def same_photos(old: Gallery, new: Gallery, embedding: str) -> tuple[Tensor, Tensor]:
    """Pairs [P, 2] of an old and a new row that are the very same photo, and pairs that are at least near-copies."""
    rows = defaultdict(list)
    for row, digest in enumerate(old.digests):
        rows[digest].append(row)
    same = [(twin, row) for row, digest in enumerate(new.digests) for twin in rows.get(digest, [])]
    twins = new.twins(old, embedding).flip(1)
    # Formats 1 and 2 have no digests.
    same += [
        (a, b)
        for a, b in twins.tolist()
        if not old.digests[a] and old.tensors["thumbnails"][a].equal(new.tensors["thumbnails"][b])
    ]
    exact = torch.tensor(same, dtype=torch.long).view(-1, 2)
    return exact, torch.cat([exact, twins])


def merge(old: Gallery, new: Gallery, embedding: str) -> tuple[Gallery, list[tuple[str, str]]]:
    """A photo that one class has twice is kept once, and one that comes again in another class has moved there.

    Also gives each moved photo's old name and new class.
    """
    first: dict[tuple[str, str], int] = {}
    for row, key in enumerate(zip(new.classes, new.digests, strict=True)):
        first.setdefault(key, row)
    new = new[list(first.values())]
    if not len(old):
        return new, []
    exact, near = same_photos(old, new, embedding)
    stayed = {a for a, b in exact.tolist() if old.classes[a] == new.classes[b]}
    moved = [(old.names[a], new.classes[b]) for a, b in exact.tolist() if a not in stayed]

    both = old + new
    numbers = both.tensors["copies"]
    joined = components(int(numbers.max()) + 1, numbers[near + torch.tensor([0, len(old)])])
    kept = ~torch.isin(torch.arange(len(both)), exact[:, 0])
    return both.with_tensors(copies=joined[numbers])[kept.nonzero()[:, 0]], moved
