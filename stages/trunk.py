"""Run the frozen backbone over every photo, once."""

import numpy as np

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.randomness import seeded
from pipeline_lib.recognition.cache import cache_tokens, pool_all
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    size, compute = params.sizes.trunk, Compute.pick(params.precision)
    photos = Prepared(stage.input("prepare")).high
    with seeded(params.seed, stage.name):
        encoder = Encoder.create(size, size.feature_width, params.sizes.pretrained)

    tokens = cache_tokens(encoder, photos, stage.out / "tokens.npy", compute)
    np.save(stage.out / "frozen.npy", pool_all(encoder, tokens if encoder.resumable else photos, compute).numpy())
    encoder.save(stage.out / "encoder.safetensors")


if __name__ == "__main__":
    run(main)
