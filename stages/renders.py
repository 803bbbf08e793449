"""Render base training photos from all round, to show the generator angles that photos lack."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.geometry.views import random_rotations
from pipeline_lib.randomness import stream
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.training.compute import batches
from stages._stage import Stage, run
from stages._studio import open_studio


def main(stage: Stage) -> None:
    data = Prepared(stage.input("prepare"))
    size_px = data.low.shape[-1]
    if reason := stage.why_skipped("mesh"):
        stage.skip(reason)
        Renders.none(size_px).save(stage.out)
        return
    studio, rng = open_studio(stage, data, size_px), stream(stage.params.seed, stage.name)

    with Renders.writer(stage.out) as append:
        for rows in batches(data.fit_classes, stage.name):
            subjects = studio.reconstruct(rows).repeated(stage.params.sizes.renders.views_per_photo)
            append(studio.render(subjects, random_rotations(len(subjects.rows), rng)))


if __name__ == "__main__":
    run(main)
