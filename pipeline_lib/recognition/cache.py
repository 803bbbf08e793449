"""One pass of a frozen encoder over every photo."""

from pathlib import Path

import torch
from torch import Tensor

from pipeline_lib.pixels import to_unit
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.storage import create_array
from pipeline_lib.training.compute import Compute, batches


def cache_tokens(encoder: Encoder, photos: Tensor, path: Path, compute: Compute) -> Tensor:
    """The trunk's tokens [N, T, C] of 8-bit photos, in a .npy file."""
    lowered = compute.lower(encoder)
    shape = compute.run(lowered.trunk, to_unit(photos[:1])).shape[1:]
    tokens = create_array(path, (len(photos), *shape), "float16")
    for rows in batches(torch.arange(len(photos)), "trunk", size=16):
        tokens[rows] = compute.run(lowered.trunk, to_unit(photos[rows])).half()
    return tokens
