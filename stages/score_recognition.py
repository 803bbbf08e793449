"""Score the exported recogniser and the bowtie's low-resolution one on test photos, each beside its controls."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pipeline_lib.core.model import Model
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.storage import load_tensors, open_array
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.accuracy import TrialScores, base_accuracy
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.recognition import score_recogniser
from pipeline_lib.evaluation.sheets import save_confusions
from pipeline_lib.fewshot.learner import classify
from pipeline_lib.fewshot.support import Features
from pipeline_lib.recognition.params import FEATURES_SIZE, STUDENT_SIZE, TRUNK_SIZE
from pipeline_lib.recognition.recogniser import Recogniser
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.head import HeadSettings
from stages._shared.stage import Stage, run

MEASURES = {"bowtie": "{}_64px", "control": "control_{}_64px", "augmented": "augmented_{}_64px"}


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    scores, bowtie = TrialScores(data), Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").requires_grad_(False)
    recogniser = Recogniser.read(Model.load(stage.input("finetune") / "recogniser.bowtie"))
    tensors = load_tensors(stage.input("features") / "gallery.safetensors")
    if recogniser.recipe.generated_views:
        generated = load_tensors(stage.input("finetune") / "generated.safetensors")["shots"]
        places = torch.searchsorted(tensors["rows"], data.all_shots)
        tensors["generated"] = generated.new_zeros(len(tensors["rows"]), generated.shape[1]).index_copy(
            0, places, generated
        )
    score_recogniser(scores, recogniser, tensors, load_tensors(stage.input("features") / "phrases.safetensors"))

    student = open_array(stage.input("student") / "features.npy")
    frozen = F.normalize(open_array(stage.input("trunk") / "frozen.npy"))
    cached = {
        "teacher_{}": open_array(stage.input("teacher") / "features.npy"),
        "frozen_{}": frozen,
        "student_{}_64px": student,
        "frozen_{}_64px": F.normalize(open_array(stage.input("student") / "frozen.npy")),
    }
    base: dict[str, float] = {}
    for name, features in cached.items():
        scores.add_features(name, features)
        base |= base_accuracy(name.format("top1"), data, features)

    choices = json.loads((stage.input("finetune") / "enrolments.json").read_text())

    def logits(kind: str, trained: Bowtie, k: int, synthetic: Features) -> Callable[[Tensor, Tensor], Tensor]:
        head = trained.head if kind == "bowtie" else trained.control
        return partial(head.logits, synthetic=synthetic, settings=HeadSettings(**choices[str(k)][kind]))

    mirrored = load_tensors(stage.input("features") / "mirrored.safetensors")
    for trial, k in data.trained_runs:
        shots, name = data.shots(trial, k), run_name(trial, k)
        mirrors = F.normalize(mirrored["frozen"])[torch.searchsorted(mirrored["rows"], shots)]
        scores.add("augmented_{}", trial, k, classify(frozen[data.novel_test], torch.cat([frozen[shots], mirrors], 1)))

        tuned = Bowtie.load(stage.input("finetune") / f"{name}.safetensors").requires_grad_(False)
        synthetic = load_tensors(stage.input("finetune") / f"{name}_support.safetensors")
        for kind, measure in MEASURES.items():
            scores.add(measure, trial, k, logits(kind, tuned, k, synthetic)(student[data.novel_test], student[shots]))

    for kind, measure in MEASURES.items():
        base |= base_accuracy(measure.format("top1"), data, student, logits(kind, bowtie, data.shot_counts[-1], {}))
    protocol = data.protocol(params[SEED], params[PRETRAINED]) | {
        "teacher": str(params[TRUNK_SIZE]),
        "frozen_backbones": ", ".join(params[FEATURES_SIZE].backbones) or "none",
        "student": str(params[STUDENT_SIZE]),
    }
    details = {
        "protocol": protocol,
        "base_accuracy": base,
        "enrolments": choices,
        "recogniser": asdict(recogniser.defaults),
    }
    save_confusions(data, scores.predictions(), stage.out / "confusions.png")
    write_details(stage.out, details | scores.save(stage.out))


if __name__ == "__main__":
    run("score_recognition", main)
