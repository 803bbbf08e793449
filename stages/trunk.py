"""Run the frozen backbone over every photo, once."""

import torch

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.pixels import to_unit
from pipeline_lib.randomness import seeded
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.storage import create_array
from pipeline_lib.training.compute import Compute, batches
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    size, compute = params.sizes.trunk, Compute.pick(params.precision)
    photos = Prepared(stage.input("prepare")).high
    with seeded(params.seed, stage.name):
        encoder = Encoder.create(size, size.feature_width, params.sizes.pretrained).to(compute.device)

    length, width = encoder.token_shape
    tokens = create_array(stage.out / "tokens.npy", (len(photos), length, width), "float16")
    frozen = create_array(stage.out / "frozen.npy", (len(photos), width), "float32")
    for rows in batches(torch.arange(len(photos)), stage.name, size=16):
        tokens[rows] = compute.run(encoder.trunk, to_unit(photos[rows])).half()
        frozen[rows] = compute.run(encoder.pool, tokens[rows])
    encoder.save(stage.out / "encoder.safetensors")


if __name__ == "__main__":
    run(main)
