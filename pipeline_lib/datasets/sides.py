"""Keypoints' names, and which of them are each other's mirror images."""

import re
from collections.abc import Iterable

from pipeline_lib.datasets.files import plain_name

_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_OTHER = {"left": "right", "right": "left"}


def canonical_names(names: Iterable[str]) -> dict[str, str]:
    """Each name in lower-case words. A left and a right point that are a pair start with those words."""
    spaced = {name: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain_name(name)) for name in names}
    words = {name: " ".join(re.findall(r"[^\W_]+", text.casefold())) for name, text in spaced.items()}
    readings = {name: _readings(text) for name, text in words.items()}
    known = {reading for found in readings.values() for reading in found}
    return {
        name: next((f"{side} {part}".strip() for side, part in readings[name] if (_OTHER[side], part) in known), text)
        for name, text in words.items()
    }


def _readings(text: str) -> list[tuple[str, str]]:
    """Each way to take the name as a side and a part: "l wing", "eye left", "leftear", "lwing"."""
    words = text.split()
    found = [(_SIDES[word], " ".join(words[:n] + words[n + 1 :])) for n, word in enumerate(words) if word in _SIDES]
    for mark, side in _SIDES.items():
        found += [(side, part.strip()) for part in (text.removeprefix(mark), text.removesuffix(mark)) if part != text]
    return found


def mirror_partners(names: list[str]) -> tuple[list[int], list[float]]:
    """Each point's partner, and its side: 1 left, -1 right, else 0."""
    canonical = list(canonical_names(names).values())
    partners, sides = [], []
    for index, name in enumerate(canonical):
        side, _, part = name.partition(" ")
        partner = f"{_OTHER.get(side)} {part}".strip()
        paired = side in _OTHER and partner in canonical
        partners.append(canonical.index(partner) if paired else index)
        sides.append(paired * (1.0 if side == "left" else -1.0))
    return partners, sides
