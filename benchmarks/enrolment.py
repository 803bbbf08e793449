"""How the learner's share of `enroll` grows with the number of classes. Reading photos takes the same time for each.

python -m benchmarks.enrolment

The features are stand-ins of the default networks' widths, and every class has a name that fits its photos.
"""

import time
from dataclasses import replace

import torch
import torch.nn.functional as F

from benchmarks.records import record
from pipeline_lib.core.model import Model
from pipeline_lib.core.randomness import stream
from pipeline_lib.datasets.copies import THUMBNAIL_PX, find_copies
from pipeline_lib.recognition.gallery import Gallery
from pipeline_lib.recognition.recogniser import DEFAULT_BACKBONES, Recogniser

CLASSES, SHOTS = (1250, 2500, 5000, 10_000), 2
WIDTHS = {"backbone0": 384, "backbone1": 768}


def measure(recogniser: Recogniser, classes: int) -> dict[str, object]:
    rng, labels = stream(classes), torch.arange(classes).repeat_interleave(SHOTS)
    centres = {name: torch.randn(classes, width, generator=rng) for name, width in WIDTHS.items()}
    tensors = {
        name: F.normalize(x[labels] + torch.randn(len(labels), x.shape[1], generator=rng))[:, None].expand(-1, 2, -1)
        for name, x in centres.items()
    }
    thumbnails = torch.randint(256, (len(labels), 3, THUMBNAIL_PX, THUMBNAIL_PX), generator=rng, dtype=torch.uint8)
    phrases = {f"bird {label:05}": x for label, x in enumerate(F.normalize(centres["backbone1"]))}
    names = [f"bird {label:05}" for label in labels.tolist()]
    digests = list(map(str, range(len(labels))))

    start = time.perf_counter()
    tensors |= {"searched": torch.zeros(len(labels), dtype=torch.bool)}
    tensors |= {"copies": find_copies(thumbnails, labels, digests)}
    replace(recogniser, phrases=phrases).enrolled(Gallery(names, digests, digests, tensors)).classifier()
    return {"Classes": classes, "Photos": len(labels), "Seconds": f"{time.perf_counter() - start:.1f}"}


if __name__ == "__main__":
    empty = Recogniser.create(Model(), DEFAULT_BACKBONES, pretrained=False)
    record("enrolment", [measure(empty, count) for count in CLASSES])
