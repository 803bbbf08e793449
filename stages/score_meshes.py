"""Score the meshes of novel test photos, and draw them."""

from pipeline_lib.birds.params import SOURCE_SIZE
from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import DEVICE, SEED
from pipeline_lib.core.pictures import save_sheet
from pipeline_lib.core.randomness import spread
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.meshes import against_truth, mesh_overlays, score_meshes
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.reconstruction.network import MeshNetwork
from stages._stage import Stage, run

SHEET_ROWS, SHEET_PX = 32, 96


def main(stage: Stage) -> None:
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        return
    params, data = stage.params, Prepared(stage.input("prepare"))
    compute = Compute.pick("float32", stage.params[DEVICE])
    network = MeshNetwork.load(stage.input("mesh") / "mesh.safetensors").to(compute.device)
    inputs = MeshInputs.open(data, stage.input("trunk"), stage.input("annotate"))
    rows, reconstructor = data.novel_test, Reconstructor(network, inputs, SHEET_PX)
    save_sheet(mesh_overlays(reconstructor, spread(rows, SHEET_ROWS), azimuths=6), stage.out / "meshes.png")

    details = score_meshes(reconstructor, data, rows, compute)
    if data.true_rotations is not None:
        details["mesh"]["truth"] = against_truth(reconstructor, data, rows, params[SOURCE_SIZE], params[SEED])
    write_details(stage.out, details)


if __name__ == "__main__":
    run("score_meshes", main)
