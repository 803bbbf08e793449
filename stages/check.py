"""Check the whole of params.yaml, and `data_root` before DVC reads that folder."""

from importlib import import_module
from pathlib import Path

from pipeline_lib.core.params import Key
from pipeline_lib.datasets.params import DATA_ROOT, DATASET
from pipeline_lib.datasets.root import check_root
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    schemas = sorted(Path().glob("pipeline_lib/*/params.py"))
    modules = [import_module(".".join(path.with_suffix("").parts)) for path in schemas]
    stage.params.validate({key.path: key for x in modules for key in vars(x).values() if isinstance(key, Key)}.values())
    check_root(Path(stage.params[DATA_ROOT]), stage.params[DATASET])
    (stage.out / "dataset.txt").write_text(stage.params[DATASET])


if __name__ == "__main__":
    run("check", main)
