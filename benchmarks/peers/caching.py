"""The frozen backbone's feature of each photo, beside a plain timm loop. Ours also writes its tokens."""

import tempfile
from functools import partial
from pathlib import Path

import torch

from benchmarks.peers.race import COMPUTE, print_share, race
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.cache import cache_tokens, pool_all
from pipeline_lib.recognition.encoder import Encoder
from stages._stage import DATA

PHOTOS = 256


def main() -> None:
    photos, device = Prepared(DATA / "prepare").high[:PHOTOS].clone(), COMPUTE.device
    encoder = Encoder.load(DATA / "trunk/encoder.safetensors").to(device)

    def plain(autocast: bool) -> None:
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=autocast):
            for batch in photos.split(32):
                encoder.backbone(batch.to(device) / 255).cpu()

    def ours() -> None:
        with tempfile.TemporaryDirectory() as out:
            tokens = cache_tokens(encoder, photos, Path(out, "tokens.npy"), COMPUTE)
            pool_all(encoder, tokens if encoder.resumable else photos, COMPUTE)

    rivals = {"Bowtie": ours, "timm": partial(plain, False), "timm with autocast": partial(plain, True)}
    print_share(ours, race(rivals, len(photos), "photos", rounds=1))
