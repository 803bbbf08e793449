"""The colour of each point on a bird."""

import numpy as np

from pipeline_lib.birds.species import Species


def paint(species: Species, kind: str, local: np.ndarray) -> np.ndarray:
    """RGB [P, 3] for points [P, 3] on the unit sphere of one kind of part."""
    across, up, along = local.T
    colours, traits = species.colours, species.traits
    around = np.arctan2(np.abs(across), up)

    def ramp(values: np.ndarray) -> np.ndarray:
        return np.clip(0.5 + 5 * values, 0, 1)

    def marking(trait: str) -> float:
        return float(np.clip(2 * traits[trait], 0, 1))

    layers: list[tuple[np.ndarray, np.ndarray]] = []
    match kind:
        case "body":
            ground = colours["back"]
            streaks = ramp(np.sin(22 * around) * np.sin(9 * along + 5 * around) - 0.4) * ramp(0.1 - up)
            layers = [
                (colours["belly"], ramp(0.1 - up)),
                (colours["breast"], ramp(0.2 - up) * ramp((along - 0.25) / 2)),
                (0.6 * colours["back"], marking("streaks") * streaks),
            ]
        case "neck":
            ground, layers = colours["back"], [(colours["breast"], ramp(0.15 - up))]
        case "head":
            ground = colours["face"]
            layers = [
                (colours["cap"], ramp(up - 0.5 * along - 0.35)),
                (colours["throat"], ramp(-0.3 - up) * ramp(along + 0.1)),
                (0.25 * colours["back"], marking("eye_stripe") * ramp(0.17 - np.abs(up - 0.22))),
            ]
        case "wing":
            ground = colours["wing"]
            layers = [
                (0.5 * ground, ramp(np.sin(24 * around) - 0.3) * ramp(along) * 0.7),
                (
                    colours["marking"],
                    marking("wing_bars") * ramp(np.cos(16 * along) - 0.4) * ramp(0.35 - abs(along + 0.2)),
                ),
            ]
        case "tail":
            ground = colours["tail"]
            layers = [(colours["marking"], marking("tail_bands") * ramp(np.sin(13 * along) - 0.4))]
        case "crest":
            ground = colours["cap"]
        case "eye":
            ground = np.full(3, 0.03)
        case _:
            ground = colours["beak"]

    result = np.tile(ground, (len(local), 1))
    for colour, opacity in layers:
        result += opacity[:, None] * (colour - result)
    feathers = np.sin(31 * around + 3 * np.sin(17 * along)) * np.sin(23 * along)
    return result * (1 + 0.07 * feathers[:, None])
