"""Pack the networks that base classes trained into one portable model. No trial is in it."""

from pipeline_lib.datasets.prepared import Prepared
from pipeline_lib.model import Model
from pipeline_lib.randomness import shuffled, stream
from pipeline_lib.recognition.domain import Domain
from pipeline_lib.recognition.encoder import Encoder
from pipeline_lib.storage import load_header, load_tensors, open_array
from pipeline_lib.training.compute import Compute
from stages._stage import Stage, run

DOMAIN_PHOTOS = 1000


def main(stage: Stage) -> None:
    files = {
        "teacher": stage.input("teacher") / "teacher.safetensors",
        "student": stage.input("student") / "student.safetensors",
        "segmenter": stage.input("masks") / "segmenter.safetensors",
        "bowtie": stage.input("bowtie") / "bowtie.safetensors",
    }
    if not stage.why_skipped("mesh"):
        files["mesh"] = stage.input("mesh") / "mesh.safetensors"
    model = Model()
    for name, path in files.items():
        model.put(name, load_header(path), load_tensors(path))

    compute, rng = Compute.pick(stage.params.precision), stream(stage.params.seed, stage.name)
    data, tokens = Prepared(stage.input("prepare")), open_array(stage.input("trunk") / "tokens.npy")
    teacher = model.get_network("teacher", Encoder).to(compute.device)
    base, held = (shuffled(rows, rng)[:DOMAIN_PHOTOS] for rows in (data.fit_classes, data.held_classes))
    pooled_base, pooled_held = (compute.map(teacher.pool, tokens, rows=rows) for rows in (base, held))
    model.put("domain", {}, vars(Domain.fit(pooled_base, data.labels[base], pooled_held)))
    model.save(stage.out / "model.bowtie")


if __name__ == "__main__":
    run(main)
