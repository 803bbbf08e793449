"""What makes a species: proportions and plumage, as small departures from those of its genus."""

import colorsys
from dataclasses import dataclass

import numpy as np

from pipeline_lib.core.randomness import derive_seed

SPECIES_PER_GENUS = 10

# Lengths are in halves of the body's length. Markings have a strength from 0 to 1.
_TRAITS = {
    "girth": (0.5, 0.72),
    "head": (0.32, 0.44),
    "neck": (0.25, 0.7),
    "beak_length": (0.2, 0.6),
    "beak_depth": (0.07, 0.14),
    "tail_length": (0.6, 1.4),
    "tail_width": (0.14, 0.3),
    "wing_length": (0.75, 1.05),
    "leg_length": (0.35, 0.8),
    "crest": (-0.4, 0.45),
    "wing_bars": (-0.6, 1.0),
    "streaks": (-0.8, 1.0),
    "eye_stripe": (-0.6, 1.0),
    "tail_bands": (-0.8, 1.0),
}
_PATCHES = ("back", "belly", "breast", "face", "cap", "throat", "wing", "tail", "marking")


@dataclass(frozen=True)
class Species:
    traits: dict[str, float]
    colours: dict[str, np.ndarray]

    @classmethod
    def invent(cls, seed: int, class_id: int) -> "Species":
        genus_rng = np.random.default_rng(derive_seed(seed, "genus", (class_id - 1) // SPECIES_PER_GENUS))
        dark, pale, bright = (
            _colour(genus_rng, 0.5, 0.4),
            _colour(genus_rng, 0.2, 0.9),
            _colour(genus_rng, 0.8, 0.85),
        )
        palette = [dark, pale, bright, (dark + pale) / 2, dark, pale, 0.7 * dark, 0.6 * dark, pale]
        genus = cls(
            {name: genus_rng.uniform(*span) for name, span in _TRAITS.items()},
            dict(zip(_PATCHES, palette, strict=True)) | {"beak": _colour(genus_rng, 0.7, 0.5, hue=0.1)},
        )
        rng = np.random.default_rng(derive_seed(seed, "species", class_id))
        species = genus.relative(rng, 0.2)
        for patch in rng.choice(_PATCHES, 2, replace=False):
            species.colours[patch] = _colour(rng, rng.uniform(0.3, 0.9), rng.uniform(0.25, 0.95))
        return species

    def relative(self, rng: np.random.Generator, amount: float) -> "Species":
        """A relative, whose traits differ by about `amount` of their range."""
        traits = {
            name: float(np.clip(self.traits[name] + amount * (high - low) * rng.normal(), low, high))
            for name, (low, high) in _TRAITS.items()
        }
        colours = {name: np.clip(rgb + 0.25 * amount * rng.normal(size=3), 0, 1) for name, rgb in self.colours.items()}
        return Species(traits, colours)


def _colour(rng: np.random.Generator, saturation: float, value: float, hue: float | None = None) -> np.ndarray:
    """Mostly reds, browns and yellows, as in nature; sometimes blues."""
    if hue is None:
        hue = rng.uniform(0.52, 0.66) if rng.random() < 0.25 else rng.uniform(0, 0.2)
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value))
