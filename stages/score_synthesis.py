"""Score the generator's pictures, and draw them."""

import json
from typing import Any

import torch
from torch import Tensor

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.details import describe_protocol, write_details
from pipeline_lib.evaluation.distributions import frechet_distance
from pipeline_lib.evaluation.inception import FidNetwork
from pipeline_lib.evaluation.judges import Judges
from pipeline_lib.evaluation.sheets import spread, style_mixing
from pipeline_lib.evaluation.synthesis import diversity, nearest_distance, obedience, realism
from pipeline_lib.geometry.views import Views
from pipeline_lib.pictures import save_sheet
from pipeline_lib.randomness import stream
from pipeline_lib.storage import load_tensors, open_array, unnest
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run

SHEET_SHAPE, TURNTABLE_ROWS, STYLE_ROWS = (8, 12), 50, 8


def main(stage: Stage) -> None:
    params, data, folder = stage.params, Prepared(stage.input("prepare")), stage.input("judges")
    if not params.bowtie.generator:
        stage.skip("bowtie.generator is false")
        return
    compute, rng, azimuths = (
        Compute.pick(params.precision),
        stream(params.seed, stage.name),
        params.sizes.evaluate.azimuths,
    )
    features, reals = open_array(stage.input("student") / "features.npy"), load_tensors(folder / "reals.safetensors")
    judges = Judges.load(folder / "judges.safetensors").to(compute.device)
    inception, dino = (FidNetwork.load(folder / f"{x}.safetensors").to(compute.device) for x in ("fid", "dino"))
    # A generator that never saw a camera is asked for the angles that it trained on.
    trained_views = Views.load(stage.input("bowtie") / "views.safetensors")
    calibrated, views = bool(trained_views.known.any()), Views.load(stage.input("cameras") / "views.safetensors")

    def finetuned(trial: int, k: int) -> Bowtie:
        return Bowtie.load(stage.input("finetune") / f"{run_name(trial, k)}.safetensors").to(compute.device)

    def novel_fakes(k: int) -> Tensor:
        shots = data.shots(0, k).flatten()
        return finetuned(0, k).paint(compute, features[shots], trained_views.typical(len(shots), rng), rng)

    rows, base = reals["train/rows"], Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
    rotations = views.own_or_typical(rows, rng) if calibrated else trained_views.typical(len(rows), rng)
    fakes = base.paint(compute, features[rows], rotations, rng)
    scores: dict[str, Any] = realism(
        inception.measure(fakes, compute, "fakes"), unnest("train", reals), unnest("test", reals), rng
    )
    some = fakes[: len(reals["dino/test"])]
    scores["dino_fd"] = frechet_distance(dino.measure(some, compute, "fakes")["features"], reals["dino/test"])
    scores["dino_fd_floor"] = frechet_distance(reals["dino/train"], reals["dino/test"])
    scores["nearest_training_photo"] = nearest_distance(
        judges.examine(some, compute, "fakes").pooled, reals["training"]
    )
    for k in data.shot_counts:
        others, own = unnest(f"others_k{k}", reals), unnest(f"shots_k{k}", reals)
        scores[f"novel_k{k}"] = realism(inception.measure(novel_fakes(k), compute, "novel fakes"), others, own, rng)

    runs = [(finetuned(trial, 1), features[data.shots(trial, 1)[:, 0]]) for trial in data.trained_trials]
    obeyed = obedience(runs, judges, azimuths, compute, rng)
    obeyed["diversity"] = diversity(*runs[0], trained_views, judges, compute, rng)
    if stage.why_skipped("cameras"):
        obeyed["view"] = None  # without cameras the view judge learned nothing

    shown = torch.arange(SHEET_SHAPE[0] * SHEET_SHAPE[1]).view(SHEET_SHAPE) % len(rows)
    save_sheet(fakes[shown], stage.out / "samples.png")
    save_sheet(data.low[rows[shown]], stage.out / "crops.png")
    bowtie, shots = runs[0][0], spread(data.shots(0, 1)[:, 0], TURNTABLE_ROWS)
    turntables = torch.cat([data.low[shots, None], bowtie.turn(compute, features[shots], azimuths, rng)], dim=1)
    obeyed["turntables"] = data.classes.name[data.labels[shots].numpy()].tolist()
    save_sheet(turntables, stage.out / "turntables.png")
    shots = spread(shots, STYLE_ROWS)
    save_sheet(style_mixing(bowtie, data.low[shots], features[shots], compute, rng), stage.out / "styles.png")

    protocol = describe_protocol(data, params.seed, params.sizes.pretrained) | {
        "judges": f"{judges.config['backbone']} at {judges.config['input_px']} px",
        "fid_network": inception.config["name"],
        "dino_network": dino.config["name"],
    }
    record = json.loads((folder / "record.json").read_text())
    write_details(stage.out, {"protocol": protocol, "realism": scores, "obedience": obeyed, "judges": record})


if __name__ == "__main__":
    run(main)
