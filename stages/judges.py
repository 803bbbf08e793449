"""Fit the class and view judges, and take real photos' features for FID. Only `evaluate` reads these."""

import json
from typing import Any

import torch

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.judges import Judges, ViewJudgeTraining, view_errors
from pipeline_lib.geometry.cameras import rotations_to_azimuths_deg
from pipeline_lib.geometry.sfm import Structure, fit_cameras, has_enough_points
from pipeline_lib.randomness import seeded, shuffled, stream
from pipeline_lib.recognition.prototypes import accuracy, dense
from pipeline_lib.storage import nest, save_tensors
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    size, compute, rng = params.sizes.judges, Compute.pick(params.precision), stream(params.seed, stage.name)
    with seeded(params.seed, stage.name):
        judges = Judges(size.backbone, size.input_px, int(data.classes.novel.sum()), params.sizes.pretrained)
        fid_network = FidNetwork(size.fid_network, params.sizes.pretrained).to(compute.device)
    judges.to(compute.device)

    seen = judges.examine(data.low, compute, "judges")
    base, novel = data.base_train, data.novel_test
    judges.learn_classes(seen[base], data.labels[base], seen[novel], data.labels[novel])
    scores = judges.class_scores(seen[data.novel_train])
    record: dict[str, Any] = {
        "class_accuracy": accuracy(scores, dense(data.labels[data.novel_train])),
        "view": None,
    }

    if not stage.why_skipped("cameras"):
        structure = Structure.load(stage.input("cameras") / "structure.safetensors")
        azimuths = rotations_to_azimuths_deg(structure.cameras.rotations)
        task = ViewJudgeTraining(judges, seen[structure.rows], azimuths, size.batch_size)
        Trainer(compute, params.seed, stage.checkpoints).fit(task, "view judge", size.steps, size.learning_rate)
        rows = torch.cat([data.base_test, data.novel_test])
        rows = rows[has_enough_points(data.keypoints[rows])]
        if len(rows):
            cameras = fit_cameras(structure.shape, data.keypoints[rows], data.keypoint_symmetry()[1]).cameras
            record["view"] = view_errors(judges.azimuths_deg(seen[rows]), rotations_to_azimuths_deg(cameras.rotations))

    count = min(size.fid_images, len(data.base_test), len(data.base_train))
    train, test = (shuffled(rows, rng)[:count] for rows in (data.base_train, data.base_test))
    reals = nest("train", fid_network.measure(data.low[train], compute, "training photos") | {"rows": train})
    reals |= nest("test", fid_network.measure(data.low[test], compute, "test photos"))

    save_tensors(stage.out / "reals.safetensors", reals)
    judges.save(stage.out / "judges.safetensors")
    fid_network.save(stage.out / "fid_network.safetensors")
    (stage.out / "record.json").write_text(json.dumps(record))


if __name__ == "__main__":
    run(main)
