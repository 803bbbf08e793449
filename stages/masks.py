"""Give every photo a mask: a base training photo keeps the data set's own, and all others are estimated."""

import torch
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.pixels import to_bytes
from pipeline_lib.randomness import shuffled, stream
from pipeline_lib.reconstruction.segmenter import Segmenter
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run

PROBE_PHOTOS = 600


def main(stage: Stage) -> None:
    compute, rng = Compute.pick("float32"), stream(stage.params.seed, stage.name)
    data, tokens = Prepared(stage.input("prepare")), open_array(stage.input("trunk") / "tokens.npy")
    given = data.base_train[data.has_mask[data.base_train]]

    segmenter = Segmenter(tokens.shape[-1]).to(compute.device)
    rows = shuffled(given if len(given) else data.base_train, rng)[:PROBE_PHOTOS]
    if len(given):
        segmenter.fit_to_masks(tokens[rows].to(compute.device), data.masks[rows].to(compute.device))
    else:
        segmenter.fit_to_boxes(tokens[rows].to(compute.device))

    def choose(tokens: Tensor, photos: Tensor, own: Tensor, keep: Tensor) -> Tensor:
        return torch.where(keep[:, None, None, None], own, to_bytes(segmenter(tokens, photos)))

    keep = torch.isin(torch.arange(len(tokens)), given)
    compute.map(choose, tokens, data.low, data.masks, keep, label=stage.name, into=stage.out / "masks.npy")
    segmenter.save(stage.out / "segmenter.safetensors")


if __name__ == "__main__":
    run(main)
