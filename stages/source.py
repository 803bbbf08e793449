"""Draw the built-in birds or download CUB, unless `data_root` holds the data."""

from pathlib import Path

from pipeline_lib.birds.dataset import draw_dataset
from pipeline_lib.birds.params import SOURCE_SIZE
from pipeline_lib.core.params import SEED
from pipeline_lib.datasets.download import CUB_ARCHIVES, unpack
from pipeline_lib.datasets.params import DATA_ROOT, DATASET
from pipeline_lib.datasets.root import check_root, holds_data
from stages._shared.stage import Stage, lasting, run


def main(stage: Stage) -> None:
    params = stage.params
    stage.input("check")  # nothing is read from it, but it must have passed
    root = Path(params[DATA_ROOT])
    check_root(root, params[DATASET])  # again, because `check` does not rerun when the folder's content changes
    if holds_data(root):
        (stage.out / "elsewhere.txt").write_text("The data is read in place, from data_root.\n")
    elif params[DATASET] == "cub":
        for archive in CUB_ARCHIVES:
            unpack(archive, lasting("downloads"), stage.out)
    else:
        draw_dataset(stage.out, params[SOURCE_SIZE], params[SEED])


if __name__ == "__main__":
    run("source", main)
