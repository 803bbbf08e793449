"""What is scored is what ships."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image

import bowtie
from pipeline_lib.datasets.cub import read_cub
from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.evaluation.accuracy import TrialScores
from pipeline_lib.synthesis import weighing
from tests.photos import save
from tests.project import project_before, run_stages


def cut_out(finished, rows, folder):
    """Each photo, cut to its box, in its class's folder. Their order decides which are left out together."""
    catalog, paths = read_cub(finished.data / "source"), []
    for example in (catalog.examples[row] for row in rows.flatten().tolist()):
        path = folder / catalog.class_names[example.class_id] / f"{len(paths):03}.png"
        paths.append(save(Image.open(catalog.root / example.path).crop(example.box), path))
    return paths


@pytest.mark.parametrize("k", [1, 5])
def test_the_api_gives_the_predictions_behind_top1(finished, exported, tmp_path, k):
    data = Prepared(finished.data / "prepare")
    scored = pd.read_parquet(finished.data / "evaluate/predictions.parquet").query("measure == 'top1' and k == @k")
    photos, right = cut_out(finished, data.novel_test, tmp_path / "test"), []
    for trial in data.trials:
        cut_out(finished, data.shots(trial, k), tmp_path / str(trial))
        bowtie.enroll(tmp_path / str(trial), tmp_path / f"{trial}.bowtie", base=exported, cropped=True, names=False)
        answers = list(bowtie.Predictor(tmp_path / f"{trial}.bowtie").predict(photos, cropped=True))
        assert [answer.label for answer in answers] == scored[scored.trial == trial].predicted.tolist()
        right += [answer.label == photo.parent.name for answer, photo in zip(answers, photos, strict=True)]
    summary = json.loads((finished.folder / "metrics/summary.json").read_text())
    assert summary[f"top1_k{k}"] == pytest.approx(100 * sum(right) / len(right), abs=1e-3)


def test_the_scores_agree_too_and_with_generated_views(finished, tmp_path, monkeypatch):
    project, scored, add = project_before("finetune", finished, tmp_path / "project"), {}, TrialScores.add
    for name in ("score_recognition", "export"):
        (project / "data" / name).unlink()

    def keep_views(accuracies, metric, kinds):
        return replace(metric, weight=0.8, synthetic={"generated": 2.0}), 0

    def watched(self, name, trial, k, scores):
        scored[name, trial, k] = scores
        add(self, name, trial, k, scores)

    monkeypatch.setattr(weighing, "choose_synthetic_weights", keep_views)
    monkeypatch.setattr(TrialScores, "add", watched)
    run_stages(project, ["finetune", "score_recognition", "export"])
    data = Prepared(finished.data / "prepare")
    photos = cut_out(finished, data.novel_test, tmp_path / "test")
    for k in (1, 5):
        cut_out(finished, data.shots(0, k), tmp_path / str(k))
        report = bowtie.enroll(
            tmp_path / str(k), tmp_path / f"{k}.bowtie", base=project / "data/export/model.bowtie", cropped=True
        )
        answers = bowtie.Predictor(tmp_path / f"{k}.bowtie").predict(photos, cropped=True)
        assert report.uses_synthetic
        assert [x.score for x in answers] == pytest.approx(scored["{}", 0, k].softmax(1).amax(1).tolist(), abs=0.01), k
