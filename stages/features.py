"""Cache the teacher's feature of every photo, and the frozen backbone's of mirrored shots for the 2D control."""

import numpy as np

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.storage import open_array, save_tensors
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    data, compute = Prepared(stage.input("prepare")), Compute.pick(stage.params.precision)
    teacher = Encoder.load(stage.input("teacher") / "teacher.safetensors").requires_grad_(False)
    np.save(stage.out / "features.npy", teacher.embed(open_array(stage.input("teacher") / "pooled.npy")).numpy())

    frozen, rows = compute.lower(Encoder.load(stage.input("trunk") / "encoder.safetensors")), data.trained_shots
    mirrored = compute.map(lambda photos: frozen.pool_cached(photos.flip(-1)), data.high, rows=rows, label="mirrors")
    save_tensors(stage.out / "mirrored.safetensors", {"rows": rows, "frozen": mirrored})


if __name__ == "__main__":
    run(main)
