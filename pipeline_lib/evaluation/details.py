"""Everything that was measured, as JSON, and the few figures of it that `dvc exp show` lists."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Details = Mapping[str, Any]

_PATHS = {
    "top1_k1": "accuracy.top1_k1.mean",
    "top1_k5": "accuracy.top1_k5.mean",
    "top1_64px_k1": "accuracy.top1_64px_k1.mean",
    "top1_64px_k5": "accuracy.top1_64px_k5.mean",
    "top1_64px_base": "base_accuracy.top1_64px",
    "synthetic_gain_k1": "accuracy.synthetic_gain_k1.mean",
    "selection_gain_top5_k1": "accuracy.selection_gain_top5_k1.mean",
    "selection_gain_over_copies_k1": "accuracy.hardest_gain_over_copied_top5_k1.mean",
    "pck10": "mesh.pck10",
    "mask_iou": "mesh.mask_iou",
    "mesh_width_ratio": "mesh.width.ratio",
    "fid_base": "realism.fid",
    "fid_base_floor": "realism.fid_floor",
    "is_base": "realism.is",
    "fd_dino_base": "realism.dino_fd",
    "class_consistency_k1": "consistency.class_consistency",
    "view_error_deg": "consistency.view.error_deg",
}


def write_details(folder: Path, details: Details) -> None:
    (folder / "details.json").write_text(json.dumps(details, indent=1) + "\n")


def read_details(folder: Path) -> Details:
    return json.loads((folder / "details.json").read_text())


def merge_details(parts: Iterable[Details]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for part in parts:
        for section, values in part.items():
            merged[section] = merged.get(section, {}) | values
    return merged


def look_up(details: Details, path: str) -> Any:
    """The value at a dotted path, or None if it was not measured."""
    value: Any = details
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


def with_interval(details: Details, path: str) -> Any:
    """`look_up`, with a number and the `_ci95` beside it as one estimate."""
    value, half_width = look_up(details, path), look_up(details, f"{path}_ci95")
    return value if half_width is None else {"mean": value, "ci95": half_width}


def summarise(details: Details) -> dict[str, float | None]:
    """Every key is always there. One that the data cannot give is None."""
    found = {key: look_up(details, path) for key, path in _PATHS.items()}
    return {key: None if value is None else round(value, 3) for key, value in found.items()}
