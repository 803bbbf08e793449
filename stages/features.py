"""Cache the teacher's feature of every photo."""

import numpy as np

from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.storage import open_array
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    compute = Compute.pick(stage.params.precision)
    teacher = Encoder.load(stage.input("teacher") / "teacher.safetensors").to(compute.device)
    features = compute.map(teacher.top, open_array(stage.input("trunk") / "tokens.npy"), label=stage.name)
    np.save(stage.out / "features.npy", features.numpy())


if __name__ == "__main__":
    run(main)
