"""Run the frozen backbone over every photo, once."""

import numpy as np

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.randomness import seeded
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.params import TRUNK_SIZE
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params, photos = stage.params, Prepared(stage.input("prepare")).high
    size, compute = params[TRUNK_SIZE], Compute.of(params)
    with seeded(params[SEED], stage.name):
        encoder = Encoder.create(size, size.feature_width, params[PRETRAINED])
    encoder.save(stage.out / "encoder.safetensors")

    compute.for_inference(encoder)
    tokens = compute.map(encoder.cacheable_tokens, photos, label="tokens", into=stage.out / "tokens.npy")
    pooled = compute.map(encoder.pool, tokens if encoder.has_frozen_trunk else photos, label="features")
    np.save(stage.out / "frozen.npy", pooled.numpy())


if __name__ == "__main__":
    run("trunk", main)
