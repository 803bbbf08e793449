"""Crop and resize every photo, split classes and photos, and draw every trial's shots."""

import shutil
from pathlib import Path

from pipeline_lib.core.params import SEED
from pipeline_lib.datasets.cub import read_cub
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.params import DATA_ROOT, DATASET, PREPARE_SIZE, SPLIT
from pipeline_lib.datasets.preparation import prepare
from pipeline_lib.datasets.root import holds_data
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    root = Path(params[DATA_ROOT]) if holds_data(Path(params[DATA_ROOT])) else stage.input("source")
    catalog = read_folder(root) if params[DATASET] == "folder" else read_cub(root)
    prepare(catalog, params[DATASET], params[SPLIT], params[PREPARE_SIZE], params[SEED], stage.out)
    if params[DATASET] == "builtin":
        shutil.copy(root / "cameras.txt", stage.out)


if __name__ == "__main__":
    run("prepare", main)
