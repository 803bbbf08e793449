"""One pass of a frozen encoder over every photo."""

import copy
from pathlib import Path

from torch import Tensor

from pipeline_lib.pixels import to_unit
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.training.compute import Compute


def cache_tokens(encoder: Encoder, photos: Tensor, path: Path, compute: Compute) -> Tensor:
    """The trunk's tokens [N, T, C] of 8-bit photos, in float16, in a .npy file."""
    lowered = compute.lower(copy.deepcopy(encoder))
    return compute.map(lambda batch: lowered.trunk(to_unit(batch)).half(), photos, label="trunk", into=path)


def pool_all(encoder: Encoder, inputs: Tensor, compute: Compute) -> Tensor:
    """The backbone's feature [N, C] of each photo's cached tokens, or of the 8-bit photo itself."""
    return compute.map(compute.lower(copy.deepcopy(encoder)).pool_cached, inputs, label="features")
