"""A trial depends on base training photos and on its own shots, and on nothing else."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.reconstruction.renders import Renders
from tests.project import GRAPH, make_project, run_stages

TRAINING = [name for name in GRAPH if not name.startswith(("judges", "score", "evaluate", "report"))]
SHARED = [
    "trunk/encoder.safetensors",
    "annotate/s*",
    "annotate/views.safetensors",
    "features/recogniser.bowtie",
    "finetune/recogniser.bowtie",
    "finetune/enrolments.json",
    "describe/validation.safetensors",
    *(f"{stage}/**/*" for stage in ("mesh", "classifier", "bowtie", "export")),
    *(f"{stage}/{file}" for stage in ("teacher", "student") for file in (f"{stage}.safetensors", "curves.csv")),
]


def rerun(birds, folder):
    run_stages(make_project(folder, dataset="cub", data_root=str(birds)), TRAINING)
    return folder / "data"


def shared_by_all_trials(data):
    assert all(any(data.glob(pattern)) for pattern in SHARED)
    paths = (path for pattern in SHARED for path in data.glob(pattern) if path.is_file())
    return {path.relative_to(data): path.read_bytes() for path in paths}


def used_by_trial(data, trial, k):
    name, shots = run_name(trial, k), Prepared(data / "prepare").shots(trial, k).flatten().numpy()
    renders = Renders.load(data / "hallucinate/candidates")
    return {
        "masks": np.load(data / "annotate/masks.npy")[shots].tobytes(),
        "renders": renders.images[np.isin(renders.sources, shots)].numpy().tobytes(),
        "picks": pd.read_parquet(data / "select/picks.parquet").query("trial == @trial and k == @k").to_csv(),
        "classifier": (data / f"select/{name}.safetensors").read_bytes(),
        "bowtie": (data / f"finetune/{name}.safetensors").read_bytes(),
        "support": (data / f"finetune/{name}_support.safetensors").read_bytes(),
    }


def change_pictures(paths):
    for path in paths:
        picture = ImageOps.flip(Image.open(path))
        (ImageOps.invert(picture) if picture.mode == "RGB" else picture).save(path)


def change_numbers(path, ids, columns):
    table = pd.read_csv(path, sep=" ", header=None)
    table.loc[table[0].astype(str).isin(ids), columns] -= 3
    table.to_csv(path, sep=" ", header=False, index=False)


@pytest.mark.parametrize("k", [1, 5])
def test_nothing_outside_a_trial_reaches_it(finished, birds, tmp_path, k):
    data = Prepared(finished.data / "prepare")
    photos = data.photos
    unannotated = photos[photos.test | photos.novel]
    unseen = unannotated.drop(data.shots(0, k).flatten().tolist())
    change_pictures(birds / path for path in unseen.path)
    change_pictures((birds / path.replace("images", "segmentations")).with_suffix(".png") for path in unannotated.path)
    change_numbers(birds / "bounding_boxes.txt", unseen.photo_id, [3, 4])
    change_numbers(birds / "parts/part_locs.txt", unannotated.photo_id, [2, 3])

    changed = rerun(birds, tmp_path / "project")
    assert shared_by_all_trials(changed) == shared_by_all_trials(finished.data)
    assert used_by_trial(changed, 0, k) == used_by_trial(finished.data, 0, k)
    other, before = used_by_trial(changed, 1, 5), used_by_trial(finished.data, 1, 5)
    assert all(other[part] != before[part] for part in before), "the other trial's shots were among those changed"


def test_a_shot_reaches_its_trial(finished, birds, tmp_path):
    data = Prepared(finished.data / "prepare")
    change_pictures([birds / data.photos.path[int(data.shots(0, 1)[0])]])

    changed = rerun(birds, tmp_path / "project")
    assert shared_by_all_trials(changed) == shared_by_all_trials(finished.data)
    after, before = used_by_trial(changed, 0, 1), used_by_trial(finished.data, 0, 1)
    assert [part for part in before if after[part] == before[part]] == []
