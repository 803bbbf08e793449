"""Score everything on test photos, and draw the picture sheets."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.accuracy import Scoreboard, base_accuracy, estimates
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.judges import Judges
from pipeline_lib.evaluation.sheets import generated_turntables, mesh_overlays, sheet_picture, spread
from pipeline_lib.evaluation.summary import look_up, summarise
from pipeline_lib.evaluation.synthesis import obedience, realism
from pipeline_lib.geometry.views import Views
from pipeline_lib.randomness import stream
from pipeline_lib.reconstruction.fit import measure_fit
from pipeline_lib.reconstruction.network import MeshNetwork
from pipeline_lib.reconstruction.renders import Renders
from pipeline_lib.reconstruction.studio import Studio
from pipeline_lib.selection.classifier import Classifier
from pipeline_lib.selection.self_paced import NovelHeads
from pipeline_lib.storage import atomic, load_header, load_tensors, open_array, unnest
from pipeline_lib.synthesis.bowtie import Bowtie, draw_noise
from pipeline_lib.synthesis.enrolment import temper
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run

SHEET_ROWS, SHEET_COLUMNS = 16, 12


def main(stage: Stage) -> None:
    data, compute = Prepared(stage.input("prepare")), Compute.pick(stage.params.precision)
    skipped = stage.why_skipped("mesh")
    board = Scoreboard(data)
    (stage.out / "pictures").mkdir()

    details: dict[str, Any] = {"protocol": protocol(stage, data), "mesh_branch_skipped": skipped}
    details |= score_recognisers(stage, data, board, compute.exact())
    details |= score_generators(stage, data, compute)
    if not skipped:
        details["mesh"] = score_meshes(stage, data, compute)
        score_selection(stage, data, board, compute.exact())
    trials = board.table()
    details["accuracy"] = estimates(trials)

    trials.to_parquet(stage.out / "trials.parquet")
    trials.drop(columns="trial").groupby("k").mean().to_csv(stage.out / "accuracy.csv")
    sectors = look_up(details, "obedience.view.sectors")
    pd.DataFrame(sectors, columns=["azimuth_deg", "error_deg", "n"]).to_csv(stage.out / "view_error.csv", index=False)
    (stage.out / "details.json").write_text(json.dumps(details, indent=1) + "\n")
    with atomic(Path("metrics/summary.json")) as path:
        path.write_text(json.dumps(summarise(details), indent=2) + "\n")


def protocol(stage: Stage, data: Prepared) -> dict[str, object]:
    def named(source: str, file: str) -> str:
        config = load_header(stage.input(source) / f"{file}.safetensors")
        return f"{config['backbone']} at {config['input_px']} px"

    return {
        "dataset": data.dataset,
        "seed": stage.params.seed,
        "novel_class_ids": ", ".join(map(str, data.classes.class_id[data.classes.novel])),
        "novel_ways": int(data.classes.novel.sum()),
        "base_ways": int((~data.classes.novel).sum()),
        "shots": data.shot_counts,
        "novel_test_photos": len(data.novel_test),
        "base_test_photos": len(data.base_test),
        "full_resolution_px": data.high.shape[-1],
        "low_resolution_px": data.low.shape[-1],
        "initial_weights": "pretrained" if stage.params.sizes.pretrained else "random",
        "teacher": named("trunk", "encoder"),
        "student": named("student", "student"),
        "judges": named("judges", "judges"),
        "fid_network": load_header(stage.input("judges") / "fid_network.safetensors")["name"],
        "masks": "the data set's" if data.has_mask[data.novel_test].all() else "estimated",
    }


def score_recognisers(stage: Stage, data: Prepared, board: Scoreboard, compute: Compute) -> dict[str, Any]:
    student = open_array(stage.input("student") / "features.npy")
    cached = {
        "{}": open_array(stage.input("features") / "features.npy"),
        "frozen_{}": open_array(stage.input("trunk") / "frozen.npy"),
        "student_{}_64px": student,
        "frozen_{}_64px": open_array(stage.input("student") / "frozen.npy"),
    }
    for name, features in cached.items():
        board.add_features(name, features)

    strengths = json.loads((stage.input("weigh") / "strengths.json").read_text())
    for trial, k in data.trained_runs:
        bowtie = Bowtie.load(stage.input("finetune") / f"{run_name(trial, k)}.safetensors").to(compute.device)
        enrolled = load_tensors(stage.input("finetune") / f"{run_name(trial, k)}_prototypes.safetensors")
        for name, measure in (("head", "{}_64px"), ("control", "control_{}_64px")):
            queries = temper(getattr(bowtie, name), student[data.novel_test], strengths[name], compute)
            board.add(measure, trial, k, queries @ enrolled[name].T)

    base_bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
    cached["{}_64px"] = temper(base_bowtie.head, student, strengths["head"], compute)
    return {
        "base_accuracy": {name.format("top1"): base_accuracy(data, features) for name, features in cached.items()},
        "head_strengths": strengths,
        "synthetic_weights": json.loads((stage.input("weigh") / "weights.json").read_text()),
    }


def score_generators(stage: Stage, data: Prepared, compute: Compute) -> dict[str, Any]:
    folder, pictures, rng = (
        stage.input("judges"),
        stage.out / "pictures",
        stream(stage.params.seed, stage.name),
    )
    features, azimuths = (
        open_array(stage.input("student") / "features.npy"),
        stage.params.sizes.evaluate.azimuths,
    )
    reals = load_tensors(folder / "reals.safetensors")
    rows = reals["train/rows"]
    rotations = Views.load(stage.input("cameras") / "views.safetensors").own_or_typical(rows, rng)
    bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
    fakes = bowtie.paint(compute, features[rows], rotations, draw_noise(len(rows), rng))
    measured = FidNetwork.load(folder / "fid_network.safetensors").to(compute.device).measure(fakes, compute, "fakes")
    shown = torch.arange(SHEET_COLUMNS * 8).view(-1, SHEET_COLUMNS) % len(rows)
    sheet_picture(fakes[shown]).save(pictures / "samples.png")
    sheet_picture(data.low[rows[shown]]).save(pictures / "crops.png")

    runs = [
        (
            Bowtie.load(stage.input("finetune") / f"{run_name(trial, 1)}.safetensors").to(compute.device),
            features[data.shots(trial, 1)[:, 0]],
        )
        for trial in data.trained_trials
    ]
    shots = spread(data.shots(0, 1)[:, 0], SHEET_ROWS)
    turntables = generated_turntables(runs[0][0], data.low[shots], features[shots], azimuths, compute, rng)
    sheet_picture(turntables).save(pictures / "turntables.png")

    obeyed = obedience(runs, Judges.load(folder / "judges.safetensors").to(compute.device), azimuths, compute, rng)
    if stage.why_skipped("cameras"):
        obeyed["view"] = None  # without cameras the view judge learned nothing
    return {
        "realism": realism(measured, unnest("train", reals), unnest("test", reals), rng),
        "obedience": obeyed,
        "judges": json.loads((folder / "record.json").read_text()),
    }


def score_meshes(stage: Stage, data: Prepared, compute: Compute) -> dict[str, float | None]:
    network = MeshNetwork.load(stage.input("mesh") / "mesh.safetensors").to(compute.device)
    tokens, estimated = (
        open_array(stage.input("trunk") / "tokens.npy"),
        open_array(stage.input("masks") / "masks.npy"),
    )
    rows = data.novel_test
    sheet = mesh_overlays(Studio(network, 96), data, spread(rows, SHEET_ROWS), tokens, estimated, azimuths=6)
    sheet_picture(sheet).save(stage.out / "pictures" / "meshes.png")
    masks = data.masks if data.has_mask[rows].all() else estimated
    fit = measure_fit(network, compute, rows, tokens, data.extents, data.keypoints, masks)
    return {**fit, "pck10": fit["pck10"] if data.keypoints[rows].any() else None}


def score_selection(stage: Stage, data: Prepared, board: Scoreboard, compute: Compute) -> None:
    classifier = Classifier.load(stage.input("classifier") / "classifier.safetensors").to(compute.device)
    activations = compute.map(classifier.describe, data.low, rows=data.novel_test)
    for trial, k in data.trained_runs:
        heads = NovelHeads.load(stage.input("select") / f"{run_name(trial, k)}.safetensors").to(compute.device)
        board.add("selected_{}", trial, k, compute.run(heads.selected, activations))
        board.add("unselected_{}", trial, k, compute.run(heads.baseline, activations))

    shots = data.shots(0, 1)
    picks = pd.read_parquet(stage.input("select") / "picks.parquet").query("trial == 0 and k == 1")
    images = Renders.load(stage.input("hallucinate") / "renders.safetensors").images
    picked = images[torch.tensor(picks.render.tolist()).view(len(shots), -1)]
    sheet_picture(spread(torch.cat([data.low[shots], picked], dim=1), SHEET_ROWS)).save(
        stage.out / "pictures" / "picks.png"
    )


if __name__ == "__main__":
    run(main)
