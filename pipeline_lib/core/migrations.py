"""From each format of the model file to the next, in place. What an old format left to the code becomes data here."""

from typing import Any

import torch
from torch import Tensor

Parts = dict[str, Any]
Tensors = dict[str, Tensor]


def _from_format_1(parts: Parts, tensors: Tensors) -> None:
    for key in [key for key in tensors if key.startswith("mesh/flow_correction.")]:
        del tensors[key]  # layers for a learned texture flow, which nothing reads


def _from_format_2(parts: Parts, tensors: Tensors) -> None:
    views: Parts = {}
    metrics: Parts = {}
    finder: Parts = {"seed_share": 0.0, "margin": 0.08, "zooms": 0, "crop_below": 1.0, "decode_px": 768}
    if teacher := parts.get("teacher"):
        views["teacher"] = [_view(teacher["input_px"], 1, 1), _view(teacher["input_px"], 1, 0, mirrored=True)]
        metrics["teacher"] = {"weight": 0.8, "specialist": True}
        finder |= {"network": "teacher", "glance_px": teacher["input_px"]}
        # The threshold was on the cosine to the nearest class. This line meets the new one on CUB and built-in birds.
        tensors["domain/threshold"] = 0.52 + tensors["domain/threshold"] / 4
    if observer := parts.pop("observer", None):
        glance_px, look_px = observer["glance_px"], observer["look_px"]
        parts["backbone0"] = {"backbone": observer["backbone"], "input_px": look_px, "any_size": True}
        for key in [key for key in tensors if key.startswith("observer/")]:
            tensors[key.replace("observer", "backbone0", 1)] = tensors.pop(key)
        views["backbone0"] = [
            _view(glance_px, 1, 1, whole=True),
            _view(look_px, 1, 2),
            _view(look_px, 1, 0, mirrored=True),
        ]
        metrics["backbone0"] = {"whitening": 0.3}
        finder |= {"network": "backbone0", "glance_px": glance_px}
        parts["learner"] = {"metrics": metrics, "temperature": 13.0, "unknown_below": 0.38, "likeness": 0.6}
    parts["recipe"] = {"views": views, "finder": finder, "decode_px": 768}
    if "gallery" in parts:
        _gallery_from_format_2(parts, tensors)


def _view(size_px: int, shot: float, query: float, whole: bool = False, mirrored: bool = False) -> dict[str, Any]:
    return {"size_px": size_px, "shot_weight": shot, "query_weight": query, "whole": whole, "mirrored": mirrored}


def _gallery_from_format_2(parts: Parts, tensors: Tensors) -> None:
    gallery, learner = parts["gallery"], parts["learner"]
    old, count = gallery["settings"], len(gallery["names"])
    tensors["gallery/backbone0"] = tensors.pop("gallery/general")
    generated = tensors.pop("gallery/generated", None)
    metrics = dict(learner["metrics"])
    if "teacher" in parts:
        del tensors["gallery/pooled"]
        tensors["gallery/teacher"] = tensors.pop("gallery/expert")
        tensors["gallery/typicality"] = torch.full((count,), 1.0 if old["teacher_weight"] else -1.0)
        metrics["teacher"] = metrics["teacher"] | {"weight": old["teacher_weight"]}
    if generated is not None and old["synthetic_weight"]:
        tensors["gallery/generated"], parts["recipe"]["generated_views"] = generated.mean(1), generated.shape[1]
        for holder in (metrics, learner["metrics"]):
            holder["teacher"] = holder["teacher"] | {"synthetic": {"generated": old["synthetic_weight"]}}
    tensors |= {"gallery/searched": torch.ones(count, dtype=torch.bool), "gallery/copies": torch.arange(count)}
    gallery["settings"] = learner | {"metrics": metrics} | {key: old[key] for key in ("temperature", "unknown_below")}
    gallery["digests"] = [""] * count


MIGRATIONS = {1: _from_format_1, 2: _from_format_2}
