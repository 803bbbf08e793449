"""Score the generator's pictures as `imagine` makes them, and as FBNet does, after fine-tuning on the shots."""

from pathlib import Path

from pipeline_lib.core.compute import Compute
from pipeline_lib.core.params import PRETRAINED, SEED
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
    azimuths = params[EVALUATE_SIZE].azimuths
    evaluation = SynthesisEvaluation(data, crops, references, views, azimuths, params[SEED], compute)
    student = compute.for_inference(Encoder.load(stage.input("student") / "student.safetensors"))
    reconstructor = Reconstructor.load(stage.input("mesh"), compute.device)

    def imaginer(path: Path) -> Imaginer:
        return Imaginer(student, Bowtie.load(path).to(compute.device), reconstructor, compute)

    def finetuned(trial: int, k: int) -> Imaginer:
        return imaginer(stage.input("finetune") / f"{run_name(trial, k)}.safetensors")

    shipped, trials = imaginer(stage.input("bowtie") / "bowtie.safetensors"), data.trained_trials
    fakes, turned = evaluation.base_fakes(shipped), evaluation.turned_shots([shipped] * len(trials))
    evaluation.save_samples(fakes[0], stage.out)
    evaluation.save_styles(shipped, stage.out / "styles.png")
    extras = {"diversity": evaluation.diversity(shipped), "turntables": evaluation.save_turntables(shipped, stage.out)}
    protocol = data.protocol(params[SEED], params[PRETRAINED]) | references.protocol()
    details = {
        "protocol": protocol | {"generator": shipped.bowtie.config["architecture"]},
        "realism": evaluation.base_realism(fakes[0]),
        "consistency": evaluation.consistency(turned[0]) | extras,
        "finetuned": {f"realism_k{k}": evaluation.novel_realism(finetuned(0, k), k) for k in data.shot_counts}
        | {"consistency": evaluation.consistency(evaluation.turned_shots([finetuned(x, 1) for x in trials])[0])},
        "judges": references.on_real_photos,
    }
    if shipped.bowtie.generator.is_guided:
        details["render"] = {
            "realism": evaluation.base_realism(fakes[1]),
            "consistency": evaluation.consistency(turned[1]),
        }
    write_details(stage.out, details)


if __name__ == "__main__":
    run("score_synthesis", main)
