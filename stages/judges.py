"""Fit the class and view judges, and take real photos' features for FID. Only `score_synthesis` reads these."""

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.params import JUDGES_SIZE
from pipeline_lib.evaluation.references import References
from pipeline_lib.geometry.sfm import Structure
from pipeline_lib.training.loop import Trainer
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    trainer = Trainer(Compute.of(params), params[SEED], stage.checkpoints)
    path = stage.input("annotate") / "structure.safetensors"
    structure = None if stage.why_skipped("annotate") else Structure.load(path)
    References.fit(data, structure, params[JUDGES_SIZE], params[PRETRAINED], trainer, stage.out).save(stage.out)


if __name__ == "__main__":
    run("judges", main)
