"""A user's photos, decoded a little ahead of the network that looks at them."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from pipeline_lib.datasets.images import decode
from pipeline_lib.errors import BowtieError

PathLike = str | os.PathLike[str]

_ENOUGH_PX = 768
"""Leaves an object that fills under half of the frame as large as the networks' input."""
_AHEAD = 2


def open_photo(path: PathLike) -> Image.Image:
    return decode(Path(path), enough_px=_ENOUGH_PX)


def open_photos(paths: Iterable[Path], problems: list[str]) -> Iterator[tuple[Path, Image.Image]]:
    """The readable photos, in order and few at a time. What is wrong with the others goes to `problems`."""
    pending: deque[tuple[Path, Future[Image.Image]]] = deque()

    def finish(keep: int) -> Iterator[tuple[Path, Image.Image]]:
        while len(pending) > keep:
            path, decoded = pending.popleft()
            try:
                photo = decoded.result()
            except BowtieError as error:
                problems.append(str(error))
            else:
                yield path, photo

    with ThreadPoolExecutor(_AHEAD) as pool:
        for path in paths:
            pending.append((path, pool.submit(open_photo, path)))
            yield from finish(keep=_AHEAD)
        yield from finish(keep=0)
