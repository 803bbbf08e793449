"""A posed bird, built from tapered ellipsoids in the object frame (x to its left, y down, facing -z)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from pipeline_lib.birds.species import Species

LEFT, UP, FORWARD = np.array([1.0, 0, 0]), np.array([0, -1.0, 0]), np.array([0, 0, -1.0])


@dataclass(frozen=True)
class Part:
    """A unit sphere stretched from `start` to `end`. Its own axes are across, up and along."""

    kind: str
    start: np.ndarray
    end: np.ndarray
    half_width: float
    half_height: float
    taper: float = 0.0
    """From -1 to 1: negative narrows the far end, positive the near one."""
    across: np.ndarray | None = None

    def place(self, local: np.ndarray) -> np.ndarray:
        """Points [..., 3] of the unit sphere, in the object frame."""
        along = (self.end - self.start) / 2
        up = np.cross(LEFT if self.across is None else self.across, -along)
        up /= np.linalg.norm(up)
        across = np.cross(up, along) / np.linalg.norm(along)
        section = local[..., :1] * self.half_width * across + local[..., 1:2] * self.half_height * up
        return self.start + (1 + local[..., 2:]) * along + (1 + self.taper * local[..., 2:]) * section


@dataclass(frozen=True)
class Bird:
    parts: list[Part]
    keypoints: dict[str, np.ndarray]
    """CUB's fifteen points."""
    flying: bool


def _heading(pitch_deg: float, yaw_deg: float = 0) -> np.ndarray:
    """The rows are the left, up and forward of something that is tilted upwards and then turned."""
    return Rotation.from_euler("xy", [-pitch_deg, yaw_deg], degrees=True).apply([LEFT, UP, FORWARD])


def pose_bird(species: Species, rng: np.random.Generator) -> Bird:
    size = species.traits
    flying = bool(rng.random() < 0.12)
    posture_deg = rng.uniform(0, 20) if flying else rng.uniform(10, 45)
    _, up, forward = _heading(posture_deg)
    girth, radius = size["girth"], size["head"]
    body = Part("body", -forward, forward, 0.9 * girth, girth, taper=0.22)

    shoulder = 0.62 * forward + 0.12 * up
    skull = shoulder + (size["neck"] + 0.2) * _heading(posture_deg + rng.uniform(15, 45))[2]
    head_left, head_up, gaze = _heading(rng.normal(0, 12), rng.normal(0, 22))
    head = Part("head", skull - 1.1 * radius * gaze, skull + 1.1 * radius * gaze, 0.9 * radius, radius, 0, head_left)
    beak_tip = skull + (radius + size["beak_length"]) * gaze - 0.06 * head_up
    rump = -0.6 * forward + 0.08 * up
    tail_tip = rump - (0.4 + size["tail_length"]) * _heading(posture_deg + rng.normal(-8, 13), rng.normal(0, 6))[2]
    parts = [
        body,
        head,
        Part("neck", 1.6 * shoulder - 0.6 * skull, 1.2 * skull - 0.2 * shoulder, radius, 1.1 * radius, -0.2),
        Part(
            "beak",
            skull + 0.3 * radius * gaze,
            beak_tip,
            size["beak_depth"],
            size["beak_depth"],
            -0.9,
            head_left,
        ),
        Part("tail", rump + 0.3 * forward, tail_tip, size["tail_width"] * (1 + flying / 2), 0.1, taper=0.3),
    ]
    if size["crest"] > 0.05:
        crest_tip = skull + (radius + size["crest"]) * (0.85 * head_up - 0.55 * gaze)
        parts.append(Part("crest", skull + 0.3 * radius * gaze, crest_tip, 0.12, 0.24, -0.7, head_left))

    def on(part: Part, *direction: float) -> np.ndarray:
        return part.place(np.array(direction) / np.linalg.norm(direction))

    keypoints = {
        "back": on(body, 0, 1, 0),
        "beak": beak_tip,
        "belly": on(body, 0, -1, -0.1),
        "breast": on(body, 0, -1, 1),
        "crown": on(head, 0, 1, 0),
        "forehead": on(head, 0, 0.8, 1),
        "nape": on(head, 0, 0.1, -1),
        "tail": tail_tip,
        "throat": on(head, 0, -1, 0.7),
    }
    flap = np.radians(rng.uniform(-20, 60))
    for name, side in (("left", 1), ("right", -1)):
        if flying:
            root = 0.25 * forward + 0.3 * girth * up
            reach = side * np.cos(flap) * LEFT + np.sin(flap) * up - 0.25 * forward
            wing = Part("wing", root, root + 2.3 * size["wing_length"] * reach, 0.48, 0.06, -0.3, forward)
        else:
            root = 0.62 * forward + 0.1 * up + side * 0.8 * girth * LEFT
            tip = root - 2 * size["wing_length"] * forward + 0.08 * up - side * 0.42 * girth * LEFT
            wing = Part("wing", root, tip, 0.2, 0.58 * girth, taper=-0.45)
        hip = -0.1 * forward - 0.6 * girth * up + side * 0.2 * LEFT
        stride = -0.7 * forward - 0.4 * up if flying else rng.normal(0.15, 0.12) * FORWARD - UP
        foot = hip + (0.3 + size["leg_length"]) * stride
        eye = on(head, side, 0.3, 0.5)
        parts += [
            wing,
            Part("leg", hip, foot - 0.05 * UP, 0.045, 0.045, -0.2),
            Part("leg", foot - 0.14 * FORWARD, foot + 0.24 * FORWARD, 0.06, 0.035),
            Part("eye", eye - 0.06 * gaze, eye + 0.06 * gaze, 0.05, 0.06, 0, head_left),
        ]
        keypoints |= {f"{name} eye": eye, f"{name} leg": foot, f"{name} wing": (wing.start + wing.end) / 2}
    return Bird(parts, dict(sorted(keypoints.items())), flying)
