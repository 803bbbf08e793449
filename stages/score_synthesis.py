"""Score the generator's pictures as `imagine` makes them, and as FBNet does, after fine-tuning on the shots."""

from pathlib import Path

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.pictures import save_sheet
from pipeline_lib.core.randomness import stream
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.params import EVALUATE_SIZE
from pipeline_lib.evaluation.references import References
from pipeline_lib.evaluation.synthesis import SynthesisEvaluation
from pipeline_lib.geometry.views import Views
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.imagination import Imaginer
from pipeline_lib.synthesis.params import METHOD
from stages._stage import Stage, run


def main(stage: Stage) -> None:
    params, data = stage.params, Prepared(stage.input("prepare"))
    compute = Compute.of(params)
    if not params[METHOD].generator:
        stage.skip("bowtie.generator is false")
        return
    references, views = References.load(stage.input("judges")), Views.load(stage.input("bowtie") / "views.safetensors")
    evaluation = SynthesisEvaluation(
        data, references, views, params[EVALUATE_SIZE].azimuths, stream(params[SEED], stage.name)
    )
    student = compute.for_inference(Encoder.load(stage.input("student") / "student.safetensors"))

    def imaginer(path: Path) -> Imaginer:
        return Imaginer(student, Bowtie.load(path).to(compute.device), compute)

    def finetuned(trial: int, k: int) -> Imaginer:
        return imaginer(stage.input("finetune") / f"{run_name(trial, k)}.safetensors")

    shipped = imaginer(stage.input("bowtie") / "bowtie.safetensors")
    (realism, samples), (names, turntables) = evaluation.base_realism(shipped), evaluation.turntables(shipped)
    for name, sheet in (samples | turntables).items():
        save_sheet(sheet, stage.out / f"{name}.png")
    consistency = evaluation.consistency([shipped] * len(data.trained_trials))
    details = {
        "protocol": data.protocol(params[SEED], params[PRETRAINED]) | references.protocol(),
        "realism": realism,
        "consistency": consistency | {"diversity": evaluation.diversity(shipped), "turntables": names},
        "finetuned": {f"realism_k{k}": evaluation.novel_realism(finetuned(0, k), k) for k in data.shot_counts}
        | {"consistency": evaluation.consistency([finetuned(trial, 1) for trial in data.trained_trials])},
        "judges": references.on_real_photos,
    }
    write_details(stage.out, details)


if __name__ == "__main__":
    run("score_synthesis", main)
