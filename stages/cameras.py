"""Recover a shape, and a camera for each base training photo, from keypoints."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.sfm import (
    MIN_PHOTOS,
    MIN_VISIBLE,
    Structure,
    fit_cameras,
    has_enough_points,
    recover_shape,
)
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    device, data = Compute.pick("float32").device, Prepared(stage.input("prepare"))
    views = Views.unknown(len(data.photos))
    rows = data.base_train[has_enough_points(data.keypoints[data.base_train])]
    mirror, sides = (tensor.to(device) for tensor in data.keypoint_symmetry())

    if not data.keypoint_names:
        stage.skip("the data has no keypoints, so no camera and no mesh can be learned")
    elif not sides.any():
        stage.skip("no two keypoints are named as a left and right pair, so the object's sides cannot be told apart")
    elif len(rows) < MIN_PHOTOS:
        stage.skip(f"{len(rows)} base training photos show {MIN_VISIBLE} keypoints, and cameras need {MIN_PHOTOS}")
    else:
        keypoints = data.keypoints[rows].to(device)
        shape = recover_shape(keypoints, mirror, sides, stream(stage.params.seed, stage.name))
        cameras = fit_cameras(shape, keypoints, sides).cameras.to("cpu")
        views.record(rows, cameras.rotations)
        Structure(shape, rows, cameras).save(stage.out / "structure.safetensors")
    views.save(stage.out / "views.safetensors")


if __name__ == "__main__":
    run(main)
