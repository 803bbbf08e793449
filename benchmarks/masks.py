"""Estimated masks against Oxford-IIIT Pet's trimaps. The probe is fitted as `annotate` fits it, without any mask.

python -m benchmarks.masks FOLDER

FOLDER holds images/CLASS/NAME.* and trimaps/CLASS/NAME.png, with 1 on the animal and 3 on its border, which is ignored.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.pages import ROOT
from benchmarks.records import record
from pipeline_lib.core.boxes import Box, crop
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import Params
from pipeline_lib.core.pixels import to_bytes, to_unit
from pipeline_lib.datasets.images import decode
from pipeline_lib.datasets.params import PREPARE_SIZE
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.recognition.params import TRUNK_SIZE
from pipeline_lib.reconstruction.segmenter import Segmenter

ANIMAL, BACKGROUND, BORDER = 1, 2, 3


def iou(mask: torch.Tensor, trimap: np.ndarray) -> float:
    found = np.array(Image.fromarray(mask[0].numpy()).resize(trimap.shape[::-1], Image.Resampling.BILINEAR)) > 127
    found &= trimap != BORDER
    return (found & (trimap == ANIMAL)).sum() / (found | (trimap == ANIMAL)).sum()


if __name__ == "__main__":
    folder, compute = Path(sys.argv[1]), Compute.pick("auto")
    params = Params(Params.load(ROOT / "params.yaml").values | {"budget": "cpu"})
    trunk, sizes = params[TRUNK_SIZE], params[PREPARE_SIZE]
    encoder = compute.for_inference(Encoder.create(trunk, trunk.feature_width, pretrained=True))
    pairs = [
        (decode(path, upright=False), np.array(Image.open(folder / "trimaps" / path.parent.name / f"{path.stem}.png")))
        for path in sorted(folder.glob("images/*/*"))
    ]
    photos, trimaps = zip(*(pair for pair in pairs if (pair[1] == ANIMAL).any()), strict=True)

    rows = []
    for label, boxes in {
        "Cut to the animal's box": [Box(*Image.fromarray(x != BACKGROUND).getbbox()) for x in trimaps],
        "Whole": [Box(0, 0, *photo.size) for photo in photos],
    }.items():
        high, low = (
            torch.stack([crop(photo, box, size_px) for photo, box in zip(photos, boxes, strict=True)])
            for size_px in (sizes.high_px, sizes.low_px)
        )
        tokens = compute.map(encoder.trunk, to_unit(high))
        segmenter = Segmenter(tokens.shape[-1]).requires_grad_(False)
        segmenter.fit_to_boxes(tokens)
        cut = [x[box.top : box.bottom, box.left : box.right] for x, box in zip(trimaps, boxes, strict=True)]
        mean = np.mean(list(map(iou, to_bytes(segmenter(tokens, low)), cut)))
        rows.append({"Photos": label, "n": len(cut), "Mean IoU": f"{mean:.2f}"})
    record("masks", rows)
