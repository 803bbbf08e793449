"""Score the generator's pictures, and draw them."""

import json
import math
from typing import Any

import torch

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
    exam = Exam(stage, data)
    scores = exam.base_realism() | {f"novel_k{k}": exam.novel_realism(k) for k in data.shot_counts}
    obeyed = exam.obedience() | {"turntables": exam.draw_turntables()}

    protocol = describe_protocol(data, params.seed, params.sizes.pretrained) | {
        "judges": f"{exam.judges.config['backbone']} at {exam.judges.config['input_px']} px",
        "fid_network": exam.inception.config["name"],
        "dino_network": exam.dino.config["name"],
    }
    record = json.loads((folder / "record.json").read_text())
    write_details(stage.out, {"protocol": protocol, "realism": scores, "obedience": obeyed, "judges": record})


class Exam:
    def __init__(self, stage: Stage, data: Prepared) -> None:
        self.stage, self.data, self.rng = stage, data, stream(stage.params.seed, stage.name)
        self.compute, self.azimuths = Compute.pick(stage.params.precision), stage.params.sizes.evaluate.azimuths
        folder = stage.input("judges")
        self.reals = load_tensors(folder / "reals.safetensors")
        self.judges = Judges.load(folder / "judges.safetensors")
        self.inception, self.dino = (FidNetwork.load(folder / f"{x}.safetensors") for x in ("fid", "dino"))
        self.features = open_array(stage.input("student") / "features.npy")
        self.trained_views = Views.load(stage.input("bowtie") / "views.safetensors")

    def finetuned(self, trial: int, k: int) -> Bowtie:
        return Bowtie.load(self.stage.input("finetune") / f"{run_name(trial, k)}.safetensors").to(self.compute.device)

    def base_realism(self) -> dict[str, Any]:
        """A generator that never saw a camera is asked for the angles that it trained on."""
        stage, compute, reals, rows = self.stage, self.compute, self.reals, self.reals["train/rows"]
        views = Views.load(stage.input("cameras") / "views.safetensors")
        views = views if self.trained_views.known.any() else Views.unknown(len(self.data.photos))
        bowtie = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").to(compute.device)
        fakes = bowtie.paint(compute, self.features[rows], views.own_or_typical(rows, self.rng), self.rng)

        shown = torch.arange(math.prod(SHEET_SHAPE)).view(SHEET_SHAPE) % len(rows)
        save_sheet(fakes[shown], stage.out / "samples.png")
        save_sheet(self.data.low[rows[shown]], stage.out / "crops.png")

        measured, some = self.inception.measure(fakes, compute, "fakes"), fakes[: len(reals["dino/test"])]
        pooled = self.judges.examine(some, compute, "fakes").pooled
        return realism(measured, unnest("train", reals), unnest("test", reals), self.rng) | {
            "dino_fd": frechet_distance(self.dino.measure(some, compute, "fakes")["features"], reals["dino/test"]),
            "dino_fd_floor": frechet_distance(reals["dino/train"], reals["dino/test"]),
            "nearest_training_photo": nearest_distance(pooled, reals["training"]),
        }

    def novel_realism(self, k: int) -> dict[str, float]:
        """As in FBNet's table 2: one fake for each shot of the first trial, against those shots."""
        shots, rng = self.data.shots(0, k).flatten(), self.rng
        rotations = self.trained_views.typical(len(shots), rng)
        fakes = self.finetuned(0, k).paint(self.compute, self.features[shots], rotations, rng)
        measured = self.inception.measure(fakes, self.compute, "novel fakes")
        return realism(measured, unnest(f"others_k{k}", self.reals), unnest(f"shots_k{k}", self.reals), rng)

    def obedience(self) -> dict[str, Any]:
        data = self.data
        runs = [(self.finetuned(trial, 1), self.features[data.shots(trial, 1)[:, 0]]) for trial in data.trained_trials]
        obeyed = obedience(runs, self.judges, self.azimuths, self.compute, self.rng)
        if self.stage.why_skipped("cameras"):
            obeyed["view"] = None  # without cameras the view judge learned nothing
        return obeyed | {"diversity": diversity(*runs[0], self.trained_views, self.judges, self.compute, self.rng)}

    def draw_turntables(self) -> list[str]:
        """And the sheet of mixed styles. Returns the class of each turntable."""
        data, bowtie, out = self.data, self.finetuned(0, 1), self.stage.out
        shots = spread(data.shots(0, 1)[:, 0], TURNTABLE_ROWS)
        turned = bowtie.turn(self.compute, self.features[shots], self.azimuths, self.rng)
        save_sheet(torch.cat([data.low[shots, None], turned], dim=1), out / "turntables.png")
        few = spread(shots, STYLE_ROWS)
        save_sheet(style_mixing(bowtie, data.low[few], self.features[few], self.compute, self.rng), out / "styles.png")
        return data.classes.name[data.labels[shots].numpy()].tolist()


if __name__ == "__main__":
    run(main)
