"""Estimate the annotations that the data lacks: a mask for every photo, and a camera for base training photos."""

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.randomness import shuffled, stream
from pipeline_lib.core.storage import open_array
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.sfm import Structure, why_unrecoverable
from pipeline_lib.geometry.views import Views
from pipeline_lib.reconstruction.segmenter import Segmenter, write_masks
from stages._shared.stage import Stage, run

PROBE_PHOTOS = 600


def main(stage: Stage) -> None:
    compute, seed = Compute.pick("float32", stage.params[DEVICE]), stage.params[SEED]
    data, tokens = Prepared(stage.input("prepare")), open_array(stage.input("trunk") / "tokens.npy")

    given = data.base_train[data.has_mask[data.base_train]]
    rows = shuffled(given if len(given) else data.base_train, stream(seed, "masks"))[:PROBE_PHOTOS]
    segmenter = Segmenter(tokens.shape[-1]).to(compute.device)
    if len(given):
        segmenter.fit_to_masks(tokens[rows].to(compute.device), data.masks[rows].to(compute.device))
    else:
        segmenter.fit_to_boxes(tokens[rows].to(compute.device))
    segmenter.save(stage.out / "segmenter.safetensors")
    write_masks(segmenter, tokens, data, given, compute, stage.out / "masks.npy")

    views, symmetry = Views.unknown(len(data.photos)), data.keypoint_symmetry()
    if reason := why_unrecoverable(data.keypoints[data.base_train], symmetry[1]):
        stage.skip(reason)
    else:
        structure = Structure.recover(
            data.keypoints, data.base_train, symmetry, compute.device, stream(seed, "cameras")
        )
        structure.save(stage.out / "structure.safetensors")
        views.record(structure.rows, structure.cameras.rotations)
    views.save(stage.out / "views.safetensors")


if __name__ == "__main__":
    run("annotate", main)
