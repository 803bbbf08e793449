"""The ranking classifier D: StackGAN's discriminator with a class layer (Imaginary 3D section 3.3)."""

import math
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn

from pipeline_lib.core.compute import LIGHT_BATCH, Compute
from pipeline_lib.core.labels import accuracy
from pipeline_lib.core.pixels import to_unit
from pipeline_lib.core.randomness import sample
from pipeline_lib.core.storage import Network
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.selection.losses import class_loss
from pipeline_lib.training.augment import random_affine
from pipeline_lib.training.loop import Losses, Step, Task


class Classifier(Network):
    """D, or the ResNet-18 of the paper's table 2, without the last layer that each set of classes has its own of."""

    def __init__(self, kind: str, width: int, image_px: int) -> None:
        super().__init__(kind=kind, width=width, image_px=image_px)
        self.layers: nn.Module
        if kind == "resnet":
            channels = tuple(width * 2**level for level in range(4))
            self.layers = timm.create_model("resnet18", num_classes=0, channels=channels)
            self.out_features = channels[-1]
            return
        widths = [width * 2**level for level in range(int(math.log2(image_px / 4)))]
        layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)]
        for inputs, outputs in pairwise(widths):
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.out_features = 16 * widths[-1]

    def forward(self, images: Tensor) -> Tensor:
        return self.layers((2 * images - 1).contiguous(memory_format=torch.channels_last))

    def encode(self, photos: Tensor) -> Tensor:
        """The activations of 8-bit images."""
        return self(to_unit(photos))


class ClassifierTraining(Task):
    """L_class on base classes, less the validation classes, on which picks are tried out."""

    def __init__(self, classifier: Classifier, data: Prepared, batch_size: int) -> None:
        super().__init__()
        self.classifier, self.data, self.batch_size = classifier, data, batch_size
        self.classes = data.labels[data.meta_train].unique()
        self.head = nn.Linear(classifier.out_features, len(self.classes))

    def _targets(self, rows: Tensor) -> Tensor:
        return torch.searchsorted(self.classes, self.data.labels[rows])

    def forward(self, step: Step) -> Losses:
        rows = sample(self.data.supervised_train, self.batch_size, step.rng)
        logits = self.head(self.classifier(random_affine(to_unit(step.take(self.data.low, rows)), step.rng)))
        return {"classification": class_loss(logits, step.put(self._targets(rows)), smoothing=0.1)}

    def validate(self, compute: Compute) -> float:
        rows = self.data.supervised_val
        seen = compute.map(self.classifier.encode, self.data.low, rows=rows, cpu_batch=LIGHT_BATCH)
        logits = compute.run(self.head, seen)
        return accuracy(logits, self._targets(rows), top=5) + accuracy(logits, self._targets(rows))
