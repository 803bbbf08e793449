"""The frozen backbone's feature of each photo, beside a plain timm loop. Ours also writes its tokens."""

import tempfile
from pathlib import Path

import torch

from benchmarks.peers.race import COMPUTE, Row, peer_autocast, race
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from stages._shared.stage import DATA

PHOTOS = 256


def main() -> list[Row]:
    photos, device = Prepared(DATA / "prepare").high[:PHOTOS].clone(), COMPUTE.device
    encoder, plain = (Encoder.load(DATA / "trunk/encoder.safetensors").to(device) for _ in range(2))
    COMPUTE.for_inference(encoder)

    def theirs() -> None:
        with torch.no_grad(), peer_autocast():
            for batch in photos.split(32):
                plain.backbone(batch.to(device) / 255).cpu()

    def ours() -> None:
        with tempfile.TemporaryDirectory() as out:
            tokens = COMPUTE.map(encoder.cacheable_tokens, photos, into=Path(out, "tokens.npy"))
            COMPUTE.map(encoder.pool, tokens if encoder.has_frozen_trunk else photos)

    return [race("Photos cached by `trunk`", len(photos), ours, "timm", theirs, rounds=1)]
