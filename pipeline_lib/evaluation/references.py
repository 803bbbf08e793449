"""What generated pictures are measured with and against: the fitted judges, and real photos' features."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from pipeline_lib.core.labels import accuracy, dense
from pipeline_lib.core.randomness import seeded, shuffled, stream
from pipeline_lib.core.storage import load_tensors, nest, save_tensors
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.judges import Judges, ViewJudgeTraining
from pipeline_lib.evaluation.metrics import nearest_distance, pair_distance, view_errors
from pipeline_lib.evaluation.params import JudgesSize
from pipeline_lib.geometry.cameras import rotations_to_azimuths_deg
from pipeline_lib.geometry.sfm import Structure, fit_cameras, has_enough_points
from pipeline_lib.training.loop import Trainer

_DINO_PX = 112


@dataclass(frozen=True)
class References:
    judges: Judges
    inception: FidNetwork
    dino: FidNetwork
    reals: dict[str, Tensor]
    on_real_photos: dict[str, Any]
    """The judges' own scores."""

    @classmethod
    def fit(
        cls,
        data: Prepared,
        structure: Structure | None,
        size: JudgesSize,
        pretrained: bool,
        trainer: Trainer,
        scratch: Path,
    ) -> Self:
        """Without a `structure` there are no angles, and the view judge learns nothing."""
        compute, rng = trainer.compute, stream(trainer.seed, "judges")
        with seeded(trainer.seed, "judges"):
            judges = Judges(size.backbone, size.input_px, int(data.classes.novel.sum()), pretrained)
            inception = FidNetwork(size.fid_network, None, pretrained)
            dino = FidNetwork(size.dino_network, _DINO_PX, pretrained)
        judges.backbone.require_usable()

        base, novel, unseen = data.base_train, data.novel_test, data.novel_train
        count = min(size.fid_images, len(data.base_test), len(base))
        pairs = data.first_of_each_class(shuffled(unseen, rng), 2)
        pairs = pairs[data.labels[pairs].argsort()].view(-1, 2)
        samples = {"train": shuffled(base, rng)[:count], "test": shuffled(data.base_test, rng)[:count]}

        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            seen = judges.encode(data.low, compute, "judges", into=Path(folder, "features.npy"))
            training = seen.pooled[base]
            judges.learn_classes(training, data.labels[base], seen.pooled[novel], data.labels[novel])
            scores = {
                "class_accuracy": accuracy(judges.class_scores(seen.pooled[unseen]), dense(data.labels[unseen])),
                "nearest_training_photo": nearest_distance(seen.pooled[samples["test"]], training),
                "diversity": pair_distance(*seen.pooled[pairs].unbind(1)),
                "view": structure and _teach_views(judges, seen.layouts, data, structure, size, trainer),
            }

        reals = {"train/rows": samples["train"], "training": training}
        for name, rows in samples.items():
            reals[f"dino/{name}"] = dino.measure(data.low[rows[: count // 2 + 1]], compute, name)["features"]
        for k in data.shot_counts:
            samples |= {f"shots_k{k}": data.shots(0, k).flatten(), f"others_k{k}": data.first_of_each_class(novel, k)}
        for name, rows in samples.items():
            reals |= nest(name, inception.measure(data.low[rows], compute, name))
        return cls(judges, inception, dino, reals, scores)

    def save(self, folder: Path) -> None:
        for name, network in {"judges": self.judges, "fid": self.inception, "dino": self.dino}.items():
            network.save(folder / f"{name}.safetensors")
        save_tensors(folder / "reals.safetensors", self.reals)
        (folder / "record.json").write_text(json.dumps(self.on_real_photos))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Judges.load(folder / "judges.safetensors"),
            FidNetwork.load(folder / "fid.safetensors"),
            FidNetwork.load(folder / "dino.safetensors"),
            load_tensors(folder / "reals.safetensors"),
            json.loads((folder / "record.json").read_text()),
        )

    def protocol(self) -> dict[str, str]:
        return {
            "judges": f"{self.judges.config['backbone']} at {self.judges.config['input_px']} px",
            "fid_network": self.inception.config["name"],
            "dino_network": self.dino.config["name"],
        }


def _teach_views(
    judges: Judges, layouts: Tensor, data: Prepared, structure: Structure, size: JudgesSize, trainer: Trainer
) -> dict[str, Any] | None:
    """Train the view judge, and score it on test photos. Its angles are the true ones wherever those are known."""
    true = data.true_rotations
    azimuths = rotations_to_azimuths_deg(structure.cameras.rotations if true is None else true[structure.rows])
    task = ViewJudgeTraining(judges, layouts, structure.rows, azimuths, size.batch_size)
    trainer.fit(task, "view judge", size.steps, size.learning_rate)

    rows = torch.cat([data.base_test, data.novel_test])
    rows = rows[has_enough_points(data.keypoints[rows])]
    if not len(rows):
        return None
    fitted = fit_cameras(structure.shape, data.keypoints[rows], data.keypoint_symmetry()[1]).cameras.rotations
    azimuths = rotations_to_azimuths_deg(fitted if true is None else true[rows])
    errors = view_errors(judges.azimuths_deg(layouts, trainer.compute, rows), azimuths)
    return errors | {"angles": "fitted to keypoints" if true is None else "true"}
