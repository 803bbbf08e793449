"""Score the teacher, the student and the bowtie's recogniser on test photos, each beside its controls."""

import json

import torch
import torch.nn.functional as F

from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.accuracy import Scoreboard, base_accuracy
from pipeline_lib.evaluation.details import describe_network, describe_protocol, write_details
from pipeline_lib.recognition.enrolment import Enrolment
from pipeline_lib.recognition.prototypes import prototypes
from pipeline_lib.storage import load_tensors, open_array
from pipeline_lib.synthesis.bowtie import Bowtie
from stages._stage import Stage, run

MEASURES = {"bowtie": "{}_64px", "control": "control_{}_64px", "augmented": "augmented_{}_64px"}


def main(stage: Stage) -> None:
    data = Prepared(stage.input("prepare"))
    board, student = Scoreboard(data), open_array(stage.input("student") / "features.npy")
    frozen = F.normalize(open_array(stage.input("trunk") / "frozen.npy"))
    cached = {
        "{}": open_array(stage.input("features") / "features.npy"),
        "frozen_{}": frozen,
        "student_{}_64px": student,
        "frozen_{}_64px": F.normalize(open_array(stage.input("student") / "frozen.npy")),
    }
    for name, features in cached.items():
        board.add_features(name, features)
    base = {name.format("top1"): base_accuracy(data, features) for name, features in cached.items()}

    choices = json.loads((stage.input("weigh") / "enrolments.json").read_text())
    mirrored = load_tensors(stage.input("features") / "mirrored.safetensors")
    for trial, k in data.trained_runs:
        shots, run_files = data.shots(trial, k), stage.input("finetune") / run_name(trial, k)
        mirrors = F.normalize(mirrored["frozen"])[torch.searchsorted(mirrored["rows"], shots)]
        board.add("augmented_{}", trial, k, frozen[data.novel_test] @ prototypes(frozen[shots] + mirrors).T)

        bowtie = Bowtie.load(run_files.with_suffix(".safetensors"))
        synthetic = load_tensors(run_files.with_name(f"{run_files.name}_support.safetensors"))
        for name, measure in MEASURES.items():
            head, enrolment = bowtie.head if name == "bowtie" else bowtie.control, Enrolment(**choices[str(k)][name])
            board.add(measure, trial, k, enrolment.scores(head, student[data.novel_test], student[shots], synthetic))

    head = Bowtie.load(stage.input("bowtie") / "bowtie.safetensors").head
    enrolment = Enrolment(**choices[str(data.shot_counts[-1])]["bowtie"])
    base["top1_64px"] = base_accuracy(data, student, lambda queries, real: enrolment.scores(head, queries, real, {}))

    protocol = describe_protocol(data, stage.params.seed, stage.params.sizes.pretrained) | {
        "teacher": describe_network(stage.params.sizes.trunk),
        "student": describe_network(stage.params.sizes.student),
    }
    details = {"protocol": protocol, "base_accuracy": base, "enrolments": choices}
    write_details(stage.out, details | board.save(stage.out))


if __name__ == "__main__":
    run(main)
