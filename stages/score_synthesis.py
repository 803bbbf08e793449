"""Score the generator's pictures as `imagine` makes them, and as FBNet does, after fine-tuning on the shots."""

from dataclasses import replace
from pathlib import Path

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
from pipeline_lib.core.pictures import save_sheet
from pipeline_lib.datasets.prepared import Prepared, run_name
from pipeline_lib.evaluation.details import write_details
from pipeline_lib.evaluation.params import EVALUATE_SIZE
from pipeline_lib.evaluation.references import References
from pipeline_lib.evaluation.synthesis import SynthesisEvaluation
from pipeline_lib.geometry.views import Views
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.reconstruction.meshes import MeshInputs, Reconstructor
from pipeline_lib.synthesis.bowtie import Bowtie
from pipeline_lib.synthesis.imagination import Crops, Imaginer
from pipeline_lib.synthesis.params import METHOD
from stages._shared.stage import Stage, run


def main(stage: Stage) -> None:
    params, data, compute = stage.params, Prepared(stage.input("prepare")), Compute.of(stage.params)
    if not params[METHOD].generator:
        stage.skip("bowtie.generator is false")
        return
    references, views = References.load(stage.input("judges")), Views.load(stage.input("bowtie") / "views.safetensors")
    crops = Crops(data.low, MeshInputs.open(data, stage.input("trunk"), stage.input("annotate")))
    evaluation = SynthesisEvaluation(data, crops, references, views, params[EVALUATE_SIZE].azimuths, params[SEED])
    student = compute.for_inference(Encoder.load(stage.input("student") / "student.safetensors"))
    reconstructor = Reconstructor.load(stage.input("mesh"), compute.device)

    def imaginer(path: Path) -> Imaginer:
        return Imaginer(student, Bowtie.load(path).to(compute.device), reconstructor, compute)

    def finetuned(trial: int, k: int) -> Imaginer:
        return imaginer(stage.input("finetune") / f"{run_name(trial, k)}.safetensors")

    shipped, trials = imaginer(stage.input("bowtie") / "bowtie.safetensors"), data.trained_trials
    realism, samples = evaluation.base_realism(shipped)
    for name, sheet in samples.items():
        save_sheet(sheet, stage.out / f"{name}.png")
    evaluation.save_styles(shipped, stage.out / "styles.png")
    extras = {"diversity": evaluation.diversity(shipped), "turntables": evaluation.save_turntables(shipped, stage.out)}
    protocol = data.protocol(params[SEED], params[PRETRAINED]) | references.protocol()
    details = {
        "protocol": protocol | {"generator": shipped.bowtie.config["architecture"]},
        "realism": realism,
        "consistency": evaluation.consistency([shipped] * len(trials)) | extras,
        "finetuned": {f"realism_k{k}": evaluation.novel_realism(finetuned(0, k), k) for k in data.shot_counts}
        | {"consistency": evaluation.consistency([finetuned(trial, 1) for trial in trials])},
        "judges": references.on_real_photos,
    }
    if shipped.bowtie.generator.is_guided:
        bare = replace(shipped, retouches=False)
        details["render"] = {
            "realism": evaluation.base_realism(bare)[0],
            "consistency": evaluation.consistency([bare] * len(trials)),
        }
    write_details(stage.out, details)


if __name__ == "__main__":
    run("score_synthesis", main)
