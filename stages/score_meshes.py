"""Score the meshes of novel test photos, and draw them."""

from pipeline_lib.birds.params import SOURCE_SIZE
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.meshes import against_truth, save_overlays, score_meshes, view_gaps
from pipeline_lib.reconstruction.hallucination import Renderer
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    reconstructor = Reconstructor.load(stage.input("mesh"), Compute.pick("float32", stage.params[DEVICE]).device)
    if not reconstructor:
        stage.skip(stage.why_skipped("mesh") or "")
        return
    params, data = stage.params, Prepared(stage.input("prepare"))
    inputs = MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
    rows, renderer = data.novel_test, Renderer(reconstructor, inputs, data.low.shape[-1])
    save_overlays(renderer, data, rows, stage.out / "meshes.png")
    view_gaps(renderer, data).to_parquet(stage.out / "view_gaps.parquet")

    details = score_meshes(renderer, data, rows)
    if data.true_rotations is not None:
        details["mesh"]["truth"] = against_truth(renderer, data, rows, params[SOURCE_SIZE], params[SEED])
    write_details(stage.out, details)


if __name__ == "__main__":
    run("score_meshes", main)
