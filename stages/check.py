"""Check the parameters and `data_root` before DVC reads that folder."""

from pathlib import Path

from pipeline_lib.datasets.root import check_root
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    check_root(Path(stage.params.data_root), stage.params.dataset)
    (stage.out / "dataset.txt").write_text(stage.params.dataset)


if __name__ == "__main__":
    run(main)
