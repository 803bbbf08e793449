"""Photos that the tests draw for themselves."""

import numpy as np
from PIL import Image

from pipeline_lib.core.randomness import derive_seed

COLOURS = {"red robin": (200, 30, 30), "émeu": (30, 160, 40), "blue": (30, 40, 200)}


def picture(name, number):
    """Classes differ in colour, which even random networks can tell."""
    noise = np.random.default_rng(derive_seed(name, number)).normal(0, 25, (6, 8, 3))
    return Image.fromarray((COLOURS[name] + noise).clip(0, 255).astype(np.uint8)).resize((120, 90))


def scene(seed, size=(200, 150)):
    """With detail at several scales, as a real photo has."""
    rng = np.random.default_rng(derive_seed("scene", seed))
    layers = [Image.fromarray(rng.integers(256, size=(cells, cells, 3), dtype=np.uint8)) for cells in (4, 9, 22)]
    mixed = sum(weight * np.asarray(x.resize(size), float) for weight, x in zip((0.45, 0.35, 0.2), layers, strict=True))
    return Image.fromarray(mixed.astype(np.uint8))


def save(image, path, *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, *arguments, **options)
    return path


def write_photos(folder, counts, start=0):
    for name, count in counts.items():
        for number in range(start, start + count):
            save(picture(name, number), folder / name / f"{number}.png")
    return folder


def write_files(root, files):
    """Each name gets its text, or a photo of 200 x 150 px where that is None."""
    for name, text in (files if isinstance(files, dict) else dict.fromkeys(files)).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("RGB", (200, 150)).save(root / name, "PNG")
        else:
            (root / name).write_bytes(text.encode())
    return root
