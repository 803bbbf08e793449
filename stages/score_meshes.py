"""Score the meshes of novel test photos, and draw them."""

from typing import Any

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.sheets import mesh_overlays, spread
from pipeline_lib.evaluation.truth import against_truth
from pipeline_lib.pictures import save_sheet
from pipeline_lib.reconstruction.fit import measure_fit
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run
from stages._studio import open_studio

SHEET_ROWS, SHEET_PX = 32, 96


def main(stage: Stage) -> None:
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        return
    data, compute = Prepared(stage.input("prepare")), Compute.pick("float32")
    rows, studio = data.novel_test, open_studio(stage, data, SHEET_PX)
    save_sheet(mesh_overlays(studio, spread(rows, SHEET_ROWS), azimuths=6), stage.out / "meshes.png")

    given, sitters = bool(data.has_mask[rows].all()), studio.sitters
    masks = data.masks if given else sitters.masks
    inputs = studio.network, compute, rows, sitters.tokens, data.extents, data.keypoints, masks
    fit: dict[str, Any] = measure_fit(*inputs)
    fit["refined"] = measure_fit(*inputs, refine_to=sitters.masks)
    if not data.keypoints[rows].any():
        fit["pck10"] = fit["refined"]["pck10"] = None
    if data.true_rotations is not None:
        fit["truth"] = against_truth(studio, data, rows, stage.params.sizes.source, stage.params.seed)
    write_details(stage.out, {"protocol": {"masks": "the data set's" if given else "estimated"}, "mesh": fit})


if __name__ == "__main__":
    run(main)
