"""Crop and resize every photo, split classes and photos, and draw every trial's shots."""

import shutil
from pathlib import Path

from pipeline_lib.datasets.cub import read_cub
from pipeline_lib.datasets.folder import read_folder
from pipeline_lib.datasets.preparation import prepare
from pipeline_lib.datasets.root import holds_data
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params = stage.params
    root = Path(params.data_root) if holds_data(Path(params.data_root)) else stage.input("source")
    catalog = read_folder(root) if params.dataset == "folder" else read_cub(root)
    prepare(catalog, params.dataset, params.split, params.sizes.prepare, params.seed, stage.out)
    if params.dataset == "builtin":
        shutil.copy(root / "cameras.txt", stage.out)


if __name__ == "__main__":
    run(main)
