"""The frozen backbone's feature of each photo, beside a plain timm loop. Ours also writes its tokens.

Each precision is a race of its own. timm has no 8-bit products, so there it runs in the best precision that it has,
and both sides' one-shot accuracy on the photos shows what the rounding costs.
"""

import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F

from benchmarks.peers.race import COMPUTE, Row, peer_autocast, race
from benchmarks.timm_peer import plain_timm
from pipeline_lib.core.compute import Compute
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.fewshot.validation import one_shot_accuracy
from pipeline_lib.recognition.encoder import Encoder
from stages._shared.stage import DATA

PHOTOS_PER_CLASS = {"float32": 2, "bfloat16": 5, "int8": 15}


def compare(precision: str, compute: Compute) -> Row:
    data, encoder = Prepared(DATA / "prepare"), Encoder.load(DATA / "trunk/encoder.safetensors")
    rows, backbone = data.first_of_each_class(data.meta_val, PHOTOS_PER_CLASS[precision]), encoder.backbone
    plain = plain_timm(backbone).to(compute.device)
    compute.for_inference(encoder)
    photos = data.high[rows]

    def scored(pooled: torch.Tensor) -> str:
        return f"Top-1 {one_shot_accuracy(F.normalize(pooled), data.labels[rows]):.1f}"

    def theirs() -> torch.Tensor:
        with torch.no_grad(), peer_autocast(compute):
            return torch.cat([plain(backbone.preprocess(x.to(compute.device) / 255)).cpu() for x in photos.split(32)])

    def ours() -> torch.Tensor:
        with tempfile.TemporaryDirectory() as out:
            tokens = compute.map(encoder.cacheable_tokens, photos, into=Path(out, "tokens.npy"))
            return compute.map(encoder.pool, tokens if encoder.has_frozen_trunk else photos)

    peer = "timm, without int8" if compute.int8 else "timm"
    return race(f"Photos cached by `trunk`, {precision}", len(rows), ours, peer, theirs, rounds=2, describe=scored)


def main() -> list[Row]:
    computes = {name: Compute.pick(name, COMPUTE.device.type) for name in ("float32", "bfloat16")}
    return [compare(*pair) for pair in (computes | ({"int8": COMPUTE} if COMPUTE.int8 else {})).items()]
