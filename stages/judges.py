"""Fit the class and view judges, and take real photos' features for FID. Only `score_synthesis` reads these."""

import json
from typing import Any

import torch
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.judges import Judges, ViewJudgeTraining, view_errors
from pipeline_lib.evaluation.synthesis import nearest_distance, pair_distance
from pipeline_lib.geometry.cameras import rotations_to_azimuths_deg
from pipeline_lib.geometry.sfm import Structure, fit_cameras, has_enough_points
from pipeline_lib.randomness import seeded, shuffled, stream
from pipeline_lib.recognition.prototypes import Roster, accuracy, dense
from pipeline_lib.storage import nest, save_tensors
from pipeline_lib.training.compute import Compute
from pipeline_lib.training.loop import Trainer
from stages._stage import Stage, run

DINO_PX = 112


def main(stage: Stage) -> None:
    params, data, scratch = stage.params, Prepared(stage.input("prepare")), stage.out / "evidence.npy"
    size, compute, rng = params.sizes.judges, Compute.pick(params.precision), stream(params.seed, stage.name)
    trainer = Trainer(compute, params.seed, stage.checkpoints)
    with seeded(params.seed, stage.name):
        judges = Judges(size.backbone, size.input_px, int(data.classes.novel.sum()), params.sizes.pretrained)
        inception = FidNetwork(size.fid_network, None, params.sizes.pretrained)
        dino = FidNetwork(size.dino_network, DINO_PX, params.sizes.pretrained)

    base, novel, unseen = data.base_train, data.novel_test, data.novel_train
    count = min(size.fid_images, len(data.base_test), len(base))
    pairs = unseen[Roster(data.labels[unseen]).shuffled(rng)[:, :2]]
    samples = {"train": shuffled(base, rng)[:count], "test": shuffled(data.base_test, rng)[:count]}

    seen = judges.examine(data.low, compute, "judges", into=scratch)
    training = seen.pooled[base]
    judges.learn_classes(training, data.labels[base], seen.pooled[novel], data.labels[novel])
    record = {
        "class_accuracy": accuracy(judges.class_scores(seen.pooled[unseen]), dense(data.labels[unseen])),
        "nearest_training_photo": nearest_distance(seen.pooled[samples["test"]], training),
        "diversity": pair_distance(*seen.pooled[pairs].unbind(1)),
        "view": None if stage.why_skipped("cameras") else teach_views(stage, data, judges, seen.layouts, trainer),
    }
    scratch.unlink()

    reals = {"train/rows": samples["train"], "training": training}
    for name, rows in samples.items():
        reals[f"dino/{name}"] = dino.measure(data.low[rows[: count // 2 + 1]], compute, name)["features"]
    for k in data.shot_counts:
        samples[f"shots_k{k}"] = data.shots(0, k).flatten()
        samples[f"others_k{k}"] = data.first_of_each_class(novel, k)
    for name, rows in samples.items():
        reals |= nest(name, inception.measure(data.low[rows], compute, name))

    save_tensors(stage.out / "reals.safetensors", reals)
    for name, network in {"judges": judges, "fid": inception, "dino": dino}.items():
        network.save(stage.out / f"{name}.safetensors")
    (stage.out / "record.json").write_text(json.dumps(record))


def teach_views(
    stage: Stage, data: Prepared, judges: Judges, layouts: Tensor, trainer: Trainer
) -> dict[str, Any] | None:
    """Train the view judge, and score it on test photos. Its angles are the true ones wherever those are known."""
    structure = Structure.load(stage.input("cameras") / "structure.safetensors")
    true, size = data.true_rotations, stage.params.sizes.judges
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


if __name__ == "__main__":
    run(main)
